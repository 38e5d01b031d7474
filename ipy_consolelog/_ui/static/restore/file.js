// What the page knows of its notebook's file, and the reports that tell the server so. The server
// writes a file only after such a report, and only over the version that was reported.

import { hasRecordTiming, versionOf } from "./jupyter.js";

/** @import { ReportQueue } from "./reports.js" */
/** @import { FileReport, FileVersion, CellReport } from "./protocol.js" */

/**
 * What a load read, or what a save writes, apart from outputs.
 *
 * @typedef {object} FileContents
 * @property {Map<string, string>} sources By cell id.
 * @property {string} editable All that the user can edit, as one text to compare.
 * @property {number} userActions How many of the user's other changes it includes.
 * @property {number} restorings How many changes by restoring it includes.
 */

/** The version of the file that this page last read or wrote, and what has changed since. */
export class NotebookFile {
  /** Undefined if the contents manager gives no hash. @type {FileVersion | undefined} */
  version;
  /** Goes up each time that the file is read again. */
  timesReverted = 0;
  #userActions = 0;
  #restorings = 0;
  #contents;
  #reportedSettings = "";
  #context;
  #documents;
  #panels;
  #reports;

  /**
   * @param {any} context
   * @param {any} documents Jupyter's document manager.
   * @param {any[]} panels
   * @param {ReportQueue} reports
   */
  constructor(context, documents, panels, reports) {
    this.#context = context;
    this.#documents = documents;
    this.#panels = panels;
    this.#reports = reports;
    this.version = versionOf(context.contentsModel);
    this.#contents = this.presentContents();
  }

  get settings() {
    return {
      autosave: Boolean(this.#documents.autosave),
      timing: this.#panels.some(hasRecordTiming),
    };
  }

  get isChangedByUser() {
    const { editable, userActions } = this.presentContents();
    return editable !== this.#contents.editable || userActions !== this.#contents.userActions;
  }

  get isChangedOnlyByRestoring() {
    return this.#restorings !== this.#contents.restorings && !this.isChangedByUser;
  }

  /** The source that the file has for a cell, if it has that cell. @param {string} id */
  sourceOf(id) {
    return this.#contents.sources.get(id);
  }

  /** The user has run or cleared a cell, accepted an offer, or pressed Undo or Redo. */
  onUserAction() {
    this.#userActions++;
  }

  onRestored() {
    this.#restorings++;
  }

  onReverted() {
    this.timesReverted++;
    this.version = versionOf(this.#context.contentsModel);
    this.#contents = this.presentContents();
    this.report("loaded");
  }

  /**
   * @param {FileContents} contents What the save wrote.
   * @param {FileVersion | undefined} version
   * @param {CellReport[]} reports What the save holds of each cell.
   * @param {boolean} isOutputsOnly
   */
  onSaved(contents, version, reports, isOutputsOnly) {
    const previous = this.version;
    this.version = version;
    this.#contents = contents;
    this.report("saved", reports, { previous, outputs_only: isOutputsOnly });
  }

  /** Tells the server if the user has turned autosave or `recordTiming` on or off. */
  checkSettings() {
    if (JSON.stringify(this.settings) !== this.#reportedSettings) this.report("settings");
  }

  /**
   * @param {FileReport["event"]} event
   * @param {CellReport[]} reports
   * @param {Pick<FileReport, "previous" | "outputs_only">} aboutSave
   */
  report(event, reports = [], aboutSave = {}) {
    const { version, settings } = this;
    const kernel = this.#context.sessionContext.session?.kernel?.id ?? null;
    this.#reportedSettings = JSON.stringify(settings);
    this.#reports.add(kernel, reports, version && { event, ...version, ...settings, ...aboutSave });
  }

  /** Resolves once the server has every report, or the attempt to send them has failed. */
  reportsSent() {
    return this.#reports.deliver().catch(() => {});
  }

  /** @returns {FileContents} */
  presentContents() {
    const { model } = this.#context;
    const cells = [...model.cells].map((cell) => {
      // Restoring sets these two keys.
      const { trusted: _trusted, execution: _times, ...metadata } = cell.metadata;
      return { id: cell.id, type: cell.type, source: cell.sharedModel.getSource(), metadata };
    });
    // Jupyter fills these in by itself, as it connects to a kernel and as it saves.
    const { language_info: _language, widgets: _widgets, kernelspec, ...metadata } = model.metadata;
    return {
      sources: new Map(cells.map(({ id, source }) => [id, source])),
      editable: JSON.stringify([cells, metadata, kernelspec?.name]),
      userActions: this.#userActions,
      restorings: this.#restorings,
    };
  }
}
