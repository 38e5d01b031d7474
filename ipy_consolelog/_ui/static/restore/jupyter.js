// What restoring needs of Jupyter that is private, surprising, or differs between its versions.

/** @import { ExecutionState } from "./protocol.js" */

/**
 * A cell's outputs, count and trust at one moment.
 *
 * @typedef {{outputs: object[], count: number | null, trusted: boolean, trustedMetadata: unknown}}
 *   CellSnapshot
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
  outputs: model.sharedModel.getOutputs(),
  count: model.executionCount,
  trusted: model.trusted,
  trustedMetadata: model.getMetadata("trusted"),
});

/** @param {any} model @param {CellSnapshot} contents */
export function applySnapshot(model, { outputs, count, trusted, trustedMetadata }) {
  emptyCell(model, trusted);
  model.setMetadata("trusted", trustedMetadata);
  model.sharedModel.setOutputs(outputs);
  model.executionCount = count;
}

/**
 * Gives a future the reply and the idle status that it lost, so that whatever awaits it, such as
 * Run All, can go on.
 * @param {any} future
 * @param {ExecutionState} state
 * @param {number | null} count
 * @param {any} error The cell's error output, if it has one.
 */
export async function finishFuture(future, state, count, error) {
  const { ename = "", evalue = "", traceback = [] } = error ?? {};
  const outcome =
    state === "ok"
      ? { status: "ok", payload: [], user_expressions: {} }
      : { status: state === "error" ? "error" : "aborted", ename, evalue, traceback };
  const { header } = future.msg;
  /** @type {(channel: string, msg_type: string, content: object) => unknown} */
  const deliver = (channel, msg_type, content) =>
    future.handleMsg({
      channel,
      header: { ...header, msg_type, date: new Date().toISOString() },
      parent_header: header,
      metadata: {},
      content,
    });
  try {
    await deliver("iopub", "status", { execution_state: "idle" });
    await deliver("shell", "execute_reply", { ...outcome, execution_count: count });
  } catch {
    future.dispose(); // Disposing of the future also ends the wait, as a cancellation.
  }
}

/**
 * Identifies the notebook's file as Jupyter last read or wrote it. `contentsModel` gives a new
 * copy each time, so it can be compared only by its fields.
 * @param {any} context
 */
const fileVersionOf = ({ contentsModel }) =>
  `${contentsModel?.last_modified} ${contentsModel?.hash}`;

/**
 * Calls `onStart` as each save starts. If that save then reaches the notebook's own file, calls
 * the function that `onStart` returned. "Save As" emits the same signals, but writes another file.
 * @param {any} context
 * @param {() => () => void} onStart
 * @param {object} receiver Disconnecting this receiver ends the watch.
 */
export function watchSaves(context, onStart, receiver) {
  /** @type {{fileVersion: string, onSuccess: () => void}[]} */
  let saves = [];
  /** @type {(_: unknown, state: string) => void} */
  const onSaveState = (_, state) => {
    const fileVersion = fileVersionOf(context);
    if (state === "started") {
      // A save that the user cancels emits no end. Forget it once the file has been read again.
      saves = saves.filter((save) => save.fileVersion === fileVersion);
      saves.push({ fileVersion, onSuccess: onStart() });
      return;
    }
    // The signal does not say which of several overlapping saves has ended. Assume the first,
    // since it holds the fewest outputs.
    const [first] = saves;
    saves = [];
    if (state === "completed" && first && first.fileVersion !== fileVersion) first.onSuccess();
  };
  context.saveState.connect(onSaveState, receiver);
}
