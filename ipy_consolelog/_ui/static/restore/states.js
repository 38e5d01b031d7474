// The states that a cell goes through while its outputs are restored, and the table of transitions
// between them. This file uses neither the DOM nor Jupyter, and imports nothing.
//
// Invariants:
// - A cell is in exactly one state, and only `nextState` chooses the next one.
// - An event that the table lacks for a state is ignored: the state stays, and the event has no
//   effect. Clicks, the kernel and the server's answers race, so a late event is no mistake.
// - The page writes the server's outputs into a cell only in a state that `follows`.
//
// docs/restoring-states.md has both tables in words. A test keeps it equal to this file.

/**
 * @typedef {object} StateTraits What the rest of the code does with a cell in some state.
 * @property {boolean} [showsOffer] The cell has an offer under it, with its buttons.
 * @property {boolean} [showsPreview] The offered outputs are drawn under the offer.
 * @property {boolean} [answersServer] The server has asked for the cell's outputs. The next review
 *   sends them, and starts at once.
 * @property {boolean} [takesOffer] The next review sends the cell's outputs, and asks for the
 *   offered ones.
 * @property {boolean} [follows] The page writes what the server sends into the cell.
 */

export const STATES = /** @satisfies {Record<string, StateTraits>} */ ({
  idle: {},
  comparing: { answersServer: true },
  offered: { showsOffer: true },
  comparingOffer: { showsOffer: true, answersServer: true },
  fetchingPreview: { showsOffer: true, takesOffer: true },
  previewing: { showsOffer: true, showsPreview: true },
  comparingPreview: { showsOffer: true, showsPreview: true, answersServer: true },
  accepted: { showsOffer: true, takesOffer: true },
  catchingUp: { follows: true },
  upToDate: { follows: true },
});

/** @typedef {keyof typeof STATES} CellState */

/**
 * @typedef {"compare" | "noNews" | "leaveAlone" | "restore" | "alreadyCurrent" | "update"
 *   | "newOffer" | "sameOffer" | "offeredOutputs"} ServerEvent What a review's answer means for a cell.
 * @typedef {"previewClicked" | "restoreClicked" | "dismissClicked" | "undoClicked"
 *   | "redoClicked"} ClickEvent
 * @typedef {"executed" | "cleared" | "outputsReplaced"} NotebookEvent
 * @typedef {ServerEvent | ClickEvent | NotebookEvent | "caughtUp"} CellEvent
 */

/** @type {CellState} */
export const INITIAL_STATE = "idle";

/** @type {{event: CellEvent, from: CellState[] | "any", to: CellState}[]} */
export const TRANSITIONS = [
  // The server needs the cell's outputs before it can decide.
  { event: "compare", from: ["idle", "catchingUp", "upToDate"], to: "comparing" },
  { event: "compare", from: ["offered"], to: "comparingOffer" },
  { event: "compare", from: ["previewing"], to: "comparingPreview" },
  { event: "noNews", from: ["comparing"], to: "idle" },
  { event: "noNews", from: ["comparingOffer"], to: "offered" },
  { event: "noNews", from: ["comparingPreview"], to: "previewing" },

  // The server has decided.
  { event: "leaveAlone", from: "any", to: "idle" },
  { event: "restore", from: "any", to: "catchingUp" },
  { event: "alreadyCurrent", from: "any", to: "catchingUp" },
  { event: "update", from: ["catchingUp", "upToDate"], to: "catchingUp" },
  { event: "caughtUp", from: ["catchingUp"], to: "upToDate" },

  // The server leaves the choice to the user.
  { event: "newOffer", from: "any", to: "offered" },
  { event: "sameOffer", from: ["comparingOffer"], to: "offered" },
  { event: "sameOffer", from: ["comparingPreview"], to: "previewing" },
  { event: "previewClicked", from: ["offered", "comparingOffer"], to: "fetchingPreview" },
  { event: "previewClicked", from: ["previewing"], to: "offered" },
  { event: "previewClicked", from: ["comparingPreview"], to: "comparingOffer" },
  {
    event: "restoreClicked",
    from: ["offered", "comparingOffer", "fetchingPreview", "previewing", "comparingPreview"],
    to: "accepted",
  },
  { event: "offeredOutputs", from: ["fetchingPreview"], to: "previewing" },
  { event: "offeredOutputs", from: ["accepted"], to: "catchingUp" },

  // What the user or Jupyter does to the cell always wins over restoring.
  { event: "dismissClicked", from: "any", to: "idle" },
  { event: "undoClicked", from: "any", to: "idle" },
  { event: "redoClicked", from: ["idle"], to: "catchingUp" },
  { event: "executed", from: "any", to: "idle" },
  { event: "cleared", from: "any", to: "idle" },
  { event: "outputsReplaced", from: ["catchingUp", "upToDate"], to: "idle" },
];

/**
 * Returns the state that an event leads to, or undefined if this state ignores the event.
 * @param {CellState} state
 * @param {CellEvent} event
 */
export function nextState(state, event) {
  return TRANSITIONS.find(
    (row) => row.event === event && (row.from === "any" || row.from.includes(state)),
  )?.to;
}
