// What restoring needs of Jupyter that is private, surprising, or differs between its versions.

/** @import { Decision, FileVersion } from "./protocol.js" */

/**
 * All that restoring can change in a cell, at one moment.
 *
 * @typedef {object} CellSnapshot
 * @property {string} source
 * @property {boolean} isEdited Whether Jupyter marks the cell as edited since it ran.
 * @property {object[]} outputs
 * @property {number | null} count
 * @property {unknown} times
 * @property {boolean} trusted
 * @property {unknown} trustedMetadata
 */

/** @param {any} cell A cell's widget. */
export const futureOf = (cell) => cell.outputArea?.future;

/** @param {any} cell A cell's widget. */
export const hasOwnInputBox = (cell) => Boolean(cell.outputArea?.node.querySelector(".jp-Stdin"));

/** Returns a cell's last output, as JSON, if that is an error. @param {any} model */
export function finalErrorOf({ outputs }) {
  const last = outputs.length ? outputs.get(outputs.length - 1) : undefined;
  return last?.type === "error" ? last.toJSON() : undefined;
}

/**
 * Shows `[*]` or the count. The file does not store this, so the notebook is not marked as
 * modified.
 * @param {any} notebook The notebook's model.
 * @param {any[]} cells The widgets of one cell.
 * @param {boolean} isRunning
 */
export function showRunning(notebook, cells, isRunning) {
  const { dirty } = notebook;
  for (const cell of cells) {
    const { model } = cell;
    if ("executionState" in model) model.executionState = isRunning ? "running" : "idle";
    // Lab 4.2 has no `executionState`.
    else cell.setPrompt?.(isRunning ? "*" : String(model.executionCount ?? ""));
  }
  notebook.dirty = dirty;
}

/**
 * Clears a cell and sets its trust. Trust is only ever changed on an empty cell, because trusting a
 * cell runs the scripts in the outputs that it already has.
 * @param {any} model
 * @param {boolean} trusted
 */
export function emptyCell(model, trusted) {
  model.outputs.clear();
  // Jupyter shows adjacent streams as one output, and so `clear` can leave some in the shared
  // model, which is what gets saved.
  if (model.sharedModel.getOutputs().length) model.sharedModel.setOutputs([]);
  model.trusted = trusted;
  // The server signs a notebook by this metadata, and `trusted = false` does not remove it.
  if (!trusted) model.deleteMetadata("trusted");
}

/** @param {any} model @returns {CellSnapshot} */
export const snapshotOf = (model) => ({
  source: model.sharedModel.getSource(),
  isEdited: model.isDirty,
  outputs: model.sharedModel.getOutputs(),
  times: model.getMetadata("execution"),
  count: model.executionCount,
  trusted: model.trusted,
  trustedMetadata: model.getMetadata("trusted"),
});

/**
 * Sets a cell's source, and whether its prompt is marked as edited since the cell ran.
 * @param {any} model
 * @param {string} source
 * @param {boolean} isEdited
 */
export function replaceSource(model, source, isEdited) {
  if (source === model.sharedModel.getSource()) return;
  model.sharedModel.setSource(source);
  // Lab 4.2 has no setter for this, and removes the mark itself when the cell gets a count.
  Reflect.set(model, "isDirty", isEdited);
}

/** @param {any} model @param {CellSnapshot} snapshot */
export function applySnapshot(model, snapshot) {
  const { source, isEdited, outputs, count, times, trusted, trustedMetadata } = snapshot;
  replaceSource(model, source, isEdited);
  emptyCell(model, trusted);
  model.setMetadata("execution", times);
  model.setMetadata("trusted", trustedMetadata);
  model.sharedModel.setOutputs(outputs);
  model.executionCount = count;
}

/**
 * Gives a future the reply and the idle status that it lost, so that whatever awaits it, such as
 * Run All, can go on.
 * @param {any} future
 * @param {Pick<Decision, "state" | "count" | "times">} outcome
 * @param {any} error The cell's error output, if it has one.
 */
export async function finishFuture(future, { state, count = null, times }, error) {
  const { ename = "", evalue = "", traceback = [] } = error ?? {};
  const reply =
    state === "ok"
      ? { status: "ok", payload: [], user_expressions: {} }
      : { status: state === "error" ? "error" : "aborted", ename, evalue, traceback };
  const { header } = future.msg;
  // With `recordTiming` on, Jupyter copies these two into the cell's metadata.
  const date = times?.["shell.execute_reply"] ?? new Date().toISOString();
  const started = times?.["shell.execute_reply.started"];
  /** @type {(channel: string, msg_type: string, content: object) => unknown} */
  const deliver = (channel, msg_type, content) =>
    future.handleMsg({
      channel,
      header: { ...header, msg_type, date },
      parent_header: header,
      metadata: { started },
      content,
    });
  try {
    await deliver("iopub", "status", { execution_state: "idle" });
    await deliver("shell", "execute_reply", { ...reply, execution_count: count });
  } catch {
    future.dispose(); // Disposing of the future also ends the wait, as a cancellation.
  }
}

/** @param {any} panel */
export const hasRecordTiming = (panel) => Boolean(panel.content.notebookConfig?.recordTiming);

/**
 * @param {any} contentsModel
 * @returns {FileVersion | undefined} Undefined if the model has no hash.
 */
export const versionOf = (contentsModel) =>
  contentsModel?.hash
    ? { hash: contentsModel.hash, modified: contentsModel.last_modified }
    : undefined;

/** Jupyter's callers take an error of this name for a cancelled save, and show no message. */
export const cancelledSaveError = () =>
  Object.assign(new Error("The save was cancelled."), { name: "ModalCancelError" });

/**
 * Makes a save that finds the file changed fail instead of showing the "File Changed" dialog,
 * whenever `shouldIntercept` says so. The error's `onDisk` is the contents model of the file.
 * @param {any} context
 * @param {() => boolean} shouldIntercept
 * @returns {boolean} False if this Jupyter lacks the private methods that this and `adoptVersion`
 *   need. Its dialog then comes for every change, ours included.
 */
export function interceptConflictDialog(context, shouldIntercept) {
  const { _raiseConflict: showDialog, _updateContentsModel: update } = context;
  if (typeof showDialog !== "function" || typeof update !== "function") return false;
  context._raiseConflict = (/** @type {any} */ onDisk, /** @type {any[]} */ ...rest) =>
    shouldIntercept()
      ? Promise.reject(Object.assign(cancelledSaveError(), { onDisk }))
      : showDialog.call(context, onDisk, ...rest);
  return true;
}

/**
 * Has Jupyter take this version for the one that it last read, so that a save may replace it.
 * @param {any} context
 * @param {any} onDisk The contents model of the file.
 */
export function adoptVersion(context, { hash, hash_algorithm, last_modified }) {
  context._updateContentsModel({ ...context.contentsModel, hash, hash_algorithm, last_modified });
}

/**
 * Jupyter signals no end for a cancelled save, and its status bar would go on saying that saving
 * has started.
 * @param {any} context
 */
export const endSaveStatus = (context) => context.saveState.emit?.("failed");

/**
 * Calls `onDiscard` when the user closes a modified document's widget and declines to save it.
 * Jupyter has no signal for that, so this wraps the private method that shows the dialog.
 * @param {any} documents Jupyter's document manager.
 * @param {(context: any, widget: any) => void} onDiscard
 * @returns {boolean} False if this Jupyter lacks that method.
 */
export function watchDiscards(documents, onDiscard) {
  const manager = documents._widgetManager;
  const askToClose = manager?._maybeClose;
  if (typeof askToClose !== "function") return false;
  manager._maybeClose = async (/** @type {any} */ widget, /** @type {any[]} */ ...rest) => {
    const context = documents.contextForWidget(widget);
    const wasModified = context?.model.dirty;
    const answer = await askToClose.call(manager, widget, ...rest);
    const [closes, skipsSave] = Array.isArray(answer) ? answer : [];
    if (wasModified && closes && skipsSave) onDiscard(context, widget);
    return answer;
  };
  return true;
}
