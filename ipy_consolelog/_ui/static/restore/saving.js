// Stands between Jupyter's saves and its "File Changed" dialog.
//
// Invariants:
// - A save that finds the file unchanged is Jupyter's own, and needs nothing of our server.
// - A save goes over a changed file without the dialog only if the server says that our own writes
//   made the change, and only after the page has restored what they wrote.
// - Every wait here has a time limit, after which Jupyter's own behaviour follows.

import {
  adoptVersion,
  cancelledSaveError,
  endSaveStatus,
  interceptConflictDialog,
  versionOf,
} from "./jupyter.js";
import { withinTime } from "./scheduler.js";

/** @import { NotebookFile } from "./file.js" */
/** @import { CellReport } from "./protocol.js" */

// This outlasts the time-out of a review that was on its way when the laptop went to sleep.
const LONGEST_SAVE_WAIT_MS = 25_000;
// Another tab reports its save a moment after the file has changed.
const OTHER_TABS_REPORT_MS = 500;
const LONGEST_REPORT_WAIT_MS = 2000;
const MOST_SAVE_ATTEMPTS = 4;

/**
 * @typedef {object} SaveHost What saving needs from its notebook.
 * @property {() => Promise<string | null>} catchUp Restores all that the page has missed. Gives the
 *   hash that our own writes have given the file, or null if there is none or restoring failed.
 * @property {() => {reports: CellReport[], onSaved: () => void}} describeSave Says what a save
 *   that starts now holds of each cell, and what to do once it has reached the file.
 * @property {() => void} onReverted
 * @property {() => void} redraw
 */

/** Takes over one notebook's `save` and `revert`, which autosave and every command go through. */
export class SaveGuard {
  /**
   * Whether a save was skipped, because someone else has changed the file and this tab had nothing
   * of the user's to save.
   */
  hasSkippedSave = false;
  /** @type {Promise<unknown>} */
  #previousSave = Promise.resolve();
  #savesWithoutDialog = 0;
  #savesWithDialog = 0;
  #canInterceptDialog;
  #jupyterSave;
  #context;
  #contents;
  #file;
  #host;

  /**
   * @param {any} context
   * @param {any} contents Jupyter's contents manager.
   * @param {NotebookFile} file
   * @param {SaveHost} host
   * @param {AbortSignal} lifetime After this ends, saves are Jupyter's own again.
   */
  constructor(context, contents, file, host, lifetime) {
    this.#context = context;
    this.#contents = contents;
    this.#file = file;
    this.#host = host;
    this.#canInterceptDialog = interceptConflictDialog(
      context,
      () => this.#savesWithoutDialog > 0 && !this.#savesWithDialog,
    );
    this.#jupyterSave = context.save.bind(context);
    context.save = () => (lifetime.aborted ? this.#jupyterSave() : this.#save());
    const revert = context.revert.bind(context);
    context.revert = async () => {
      await revert();
      if (lifetime.aborted) return;
      this.hasSkippedSave = false;
      file.onReverted();
      host.onReverted();
    };
  }

  /**
   * Saves without being asked. Does nothing if that would need a dialog or create the file.
   * @param {() => boolean} isStillNeeded It is asked once any earlier save has ended.
   */
  async saveEarly(isStillNeeded) {
    if (!this.#canInterceptDialog) return;
    const { writable } = await this.#contents.get(this.#context.path, { content: false });
    await this.#inTurn(async () => {
      if (!writable || this.#savesWithDialog || this.#context.isDisposed) return;
      if (isStillNeeded() && !(await this.#saveOverOurWrites())) endSaveStatus(this.#context);
    });
  }

  /**
   * After a skipped save, restoring no longer marks the notebook as modified. Autosave then leaves
   * it alone, so any further save is a deliberate one, and gets Jupyter's dialog.
   */
  keepUnmodified() {
    const { model } = this.#context;
    if (this.hasSkippedSave && model.dirty && !this.#file.isChangedByUser) model.dirty = false;
  }

  async #save() {
    const wasModified = this.#context.model.dirty;
    if (this.#canInterceptDialog && !this.#savesWithDialog) {
      if (await this.#inTurn(() => this.#saveOverOurWrites())) return;
      if (wasModified && this.#file.isChangedOnlyByRestoring) {
        this.hasSkippedSave = true;
        this.keepUnmodified();
        this.#host.redraw();
        endSaveStatus(this.#context);
        throw cancelledSaveError();
      }
    }
    this.#savesWithDialog++;
    try {
      await this.#saveAndReport(false);
    } finally {
      this.#savesWithDialog--;
    }
  }

  /**
   * Runs one save after another. Jupyter takes an overlapping save's write for someone else's.
   * @template T
   * @param {() => Promise<T>} save
   */
  #inTurn(save) {
    const result = withinTime(this.#previousSave, LONGEST_SAVE_WAIT_MS).then(save);
    this.#previousSave = result.catch(() => {});
    return result;
  }

  /** @returns {Promise<boolean>} False if nothing was saved, because the file has changed. */
  async #saveOverOurWrites() {
    const deadline = performance.now() + LONGEST_SAVE_WAIT_MS;
    /** @type {string | null | undefined} */
    let writtenHash;
    let hasWaited = false;
    for (let attempt = 0; attempt < MOST_SAVE_ATTEMPTS; attempt++) {
      const onDisk = await this.#saveUnlessChanged();
      if (!onDisk) return true;
      const isKnown = () => [writtenHash, this.#file.version?.hash].includes(onDisk.hash);
      if (!onDisk.hash) break;
      if (!isKnown())
        writtenHash = await withinTime(this.#host.catchUp(), deadline - performance.now());
      if (this.#context.isDisposed) throw cancelledSaveError();
      if (isKnown()) adoptVersion(this.#context, onDisk);
      else if (hasWaited || performance.now() > deadline) break;
      else {
        hasWaited = true;
        await new Promise((resolve) => setTimeout(resolve, OTHER_TABS_REPORT_MS));
      }
    }
    return false;
  }

  /** @returns {Promise<any>} The contents model of the file if it has changed, else undefined. */
  async #saveUnlessChanged() {
    this.#savesWithoutDialog++;
    try {
      await this.#saveAndReport(true);
      return undefined;
    } catch (error) {
      const onDisk = /** @type {any} */ (error)?.onDisk;
      if (onDisk) return onDisk;
      throw error;
    } finally {
      this.#savesWithoutDialog--;
    }
  }

  /** @param {boolean} sparesOthersChanges False if the user may choose Overwrite. */
  async #saveAndReport(sparesOthersChanges) {
    const file = this.#file;
    if (this.#context.isDisposed) throw cancelledSaveError();
    const { timesReverted } = file;
    const contents = file.presentContents();
    const isOutputsOnly = sparesOthersChanges && !file.isChangedByUser;
    const { reports, onSaved } = this.#host.describeSave();
    await this.#jupyterSave();
    // The dialog's other choice, Revert, also ends the save as if it had succeeded.
    if (this.#context.isDisposed || file.timesReverted !== timesReverted) return;
    const version = versionOf(this.#context.contentsModel) ?? (await this.#versionOfOverwrite());
    if (this.#context.isDisposed) return;
    this.hasSkippedSave = false;
    file.onSaved(contents, version, reports, isOutputsOnly);
    onSaved();
    // Lab 4.2 calls a notebook saved even if the user went on typing during the save.
    if (file.isChangedByUser) this.#context.model.dirty = true;
    // The page may be closed as soon as the save ends. Without the report, the server would take
    // this save for someone else's change, and stop writing the file.
    await withinTime(file.reportsSent(), LONGEST_REPORT_WAIT_MS);
  }

  /** After Overwrite, Jupyter does not ask for the new file's hash, so this does. */
  async #versionOfOverwrite() {
    const { path, contentsModel } = this.#context;
    const request = this.#contents.get(path, { content: false, hash: true }).catch(() => {});
    const onDisk = await withinTime(request, LONGEST_SAVE_WAIT_MS);
    return onDisk?.last_modified === contentsModel?.last_modified ? versionOf(onDisk) : undefined;
  }
}
