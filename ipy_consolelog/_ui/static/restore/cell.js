// Runs the state machine of states.js for one code cell, and carries out what each event means
// for the cell's Jupyter model.

import { CellPatcher } from "./cell-patcher.js";
import { applySnapshot, showRunning, snapshotOf } from "./jupyter.js";
import { isQueuedOrRunning } from "./protocol.js";
import { INITIAL_STATE, nextState, STATES } from "./states.js";

/** @import { CellSnapshot } from "./jupyter.js" */
/** @import { Decision, Note, OutputPatch } from "./protocol.js" */
/** @import { SentRequest } from "./request.js" */
/** @import { CellEvent, CellState, ServerEvent, StateTraits } from "./states.js" */

/**
 * @typedef {object} CellHost What a cell needs from its notebook.
 * @property {any} notebook The notebook's model.
 * @property {(model: any) => any[]} widgetsOf Gives a cell's widget in each view of the notebook.
 * @property {(note: Note) => void} note Sends a note to the server.
 * @property {() => void} redraw Redraws the notice and the remarks soon.
 */

/** One code cell, by its id: its restoring state, and the data that goes with that state. */
export class TrackedCell {
  /** Jupyter's model of the cell. @type {any} */
  model;
  /** The latest request that this page sent for the cell. @type {SentRequest | undefined} */
  sentRequest;
  /** The server's latest decision, without its patch. @type {Decision | undefined} */
  decision;
  /** Set only in a state that `follows`. @type {CellPatcher | undefined} */
  patcher;
  /** Set only in a state that `showsPreview`. @type {OutputPatch | undefined} */
  preview;
  /** The cell as it was before it was restored, for Undo. @type {CellSnapshot | undefined} */
  undoSnapshot;

  // These two counters are no part of the state. CellReview uses them to tell whether an answer
  // is about an earlier version of the cell.
  /** Goes up when the cell is run, cleared, dismissed, undone or given a new model. */
  generation = 0;
  /** Goes up when anything but restoring changes the cell's outputs. */
  outputsVersion = 0;

  /** @type {CellState} */
  #state = INITIAL_STATE;
  /** Identifies the comparison for which the server last asked for the cell's outputs. */
  #askedComparison = "";
  /** Identifies the comparison for which it last got them. */
  #answeredComparison = "";
  /** The model that got the outputs of `sentRequest`, until they are removed. @type {any} */
  #modelWithSentOutputs;
  #isChangingOutputs = false;
  #isShownAsRunning = false;
  #host;

  /** @param {CellHost} host */
  constructor(host) {
    this.#host = host;
  }

  get state() {
    return this.#state;
  }

  /** @returns {StateTraits} */
  get traits() {
    return STATES[this.#state];
  }

  get widgets() {
    return this.#host.widgetsOf(this.model);
  }

  /** The id of the request that Jupyter itself is delivering to this cell, with nothing missed. */
  get ownedRequest() {
    return this.sentRequest?.isOwnedBy(this.widgets) ? this.sentRequest.id : undefined;
  }

  /** The id of the request whose outputs, or some of them, Jupyter itself put into this cell. */
  get deliveredRequest() {
    return this.#modelWithSentOutputs === this.model ? this.sentRequest?.id : undefined;
  }

  /**
   * Attaches to a model. Moving a cell, or reverting the file, gives the same id a new one.
   * @param {any} model
   */
  bind(model) {
    if (model === this.model) return;
    this.model = model;
    this.generation++;
    this.transition("outputsReplaced");
    model.outputs.changed.connect(() => this.#onOutputsChanged(), this.#host);
  }

  /**
   * Moves to the state that the table gives, and drops the data that the new state does not have.
   * Nothing else changes the state. An event that has further effects has a method below.
   * @param {CellEvent} event
   * @returns {boolean} False if the present state ignores the event.
   */
  transition(event) {
    const next = nextState(this.#state, event);
    if (!next) return false;
    this.#state = next;
    if (!this.traits.follows) this.patcher = undefined;
    if (!this.traits.showsPreview) this.preview = undefined;
    return true;
  }

  /** This page has sent the cell to the kernel. @param {SentRequest} request */
  onExecuted(request) {
    if (!this.transition("executed")) return;
    this.#isShownAsRunning = false; // The prompt is now Jupyter's to set and to clear.
    this.#forgetExecution();
    this.sentRequest = request;
    this.#modelWithSentOutputs = this.model;
  }

  /**
   * The server has asked for the cell's outputs. It asks again in every review for as long as an
   * offer stands, and outputs can be large, so the page sends them once for each comparison.
   * @param {string} comparison Differs whenever the server might decide differently.
   * @param {boolean} wereSent Whether the review that is being answered had the outputs.
   */
  onAsked(comparison, wereSent) {
    this.#askedComparison = comparison;
    this.transition(wereSent || comparison === this.#answeredComparison ? "noNews" : "ask");
  }

  /**
   * The server has decided what belongs in the cell.
   * @param {ServerEvent} event
   * @param {Decision | undefined} decision Undefined if the server has nothing for this cell.
   * @param {boolean} wereSent Whether the review that is being answered had the cell's outputs.
   */
  onDecided(event, decision, wereSent) {
    if (wereSent) this.#answeredComparison = this.#askedComparison;
    this.decision = decision && { ...decision, paint: undefined };
    if (!this.transition(event) || !decision) return;
    // Outputs that are restored unasked are trusted, because the user ran this very cell here.
    // Outputs from an offer are not, because they may have come from other code.
    if (event === "restore") this.#startFollowing(decision, true);
    if (event === "alreadyCurrent") this.#startFollowing(decision, this.model.trusted);
    if (event === "offeredOutputs" && this.traits.follows) this.#startFollowing(decision, false);
    if (event === "offeredOutputs" && this.traits.showsPreview)
      this.preview = decision.paint ?? undefined;
  }

  undo() {
    const snapshot = this.undoSnapshot;
    if (snapshot && this.#abandon("undoClicked", "dismissed"))
      this.#changeOutputs(() => applySnapshot(this.model, snapshot));
  }

  dismiss() {
    this.#abandon("dismissClicked", "dismissed");
  }

  /**
   * Shows `[*]` in the prompt, or removes it. A `[*]` that Jupyter put there is left alone.
   * @param {boolean} isRunning
   */
  showAsRunning(isRunning) {
    if (isRunning || this.#isShownAsRunning)
      showRunning(this.#host.notebook, this.widgets, isRunning);
    this.#isShownAsRunning = isRunning;
  }

  /**
   * Returns the note that tells the server what a save that starts now holds of this cell.
   * @returns {Note | undefined}
   */
  noteForSave() {
    const request = this.patcher?.request ?? this.ownedRequest ?? this.deliveredRequest;
    if (!request) return undefined;
    const isWhole = this.traits.follows
      ? this.#state === "upToDate" && !isQueuedOrRunning(this.decision?.state)
      : this.ownedRequest && this.sentRequest?.isFinished;
    return { cell: this.model.id, state: isWhole ? "saved" : "partly saved", request };
  }

  /** @param {Decision} decision @param {boolean} trusted */
  #startFollowing({ request, paint, displays }, trusted) {
    if (this.sentRequest) this.sentRequest.dropsOutputs = true;
    if (this.sentRequest?.id !== request) this.#modelWithSentOutputs = undefined;
    if (paint) this.undoSnapshot ??= snapshotOf(this.model);
    this.#answeredComparison = "";
    this.patcher = new CellPatcher(this.model, request, trusted, this.#changeOutputs, displays);
  }

  /**
   * The user does not want this execution's outputs. Tells the server, so that they stay away.
   * @param {CellEvent} event
   * @param {"cleared" | "dismissed"} noteState
   * @returns {boolean} False if the present state ignores the event.
   */
  #abandon(event, noteState) {
    const request = this.patcher?.request ?? this.decision?.request ?? this.sentRequest?.id;
    if (!this.transition(event)) return false;
    this.#host.note({ cell: this.model.id, state: noteState, request });
    this.#forgetExecution();
    return true;
  }

  #forgetExecution() {
    this.generation++;
    this.decision = this.undoSnapshot = this.#modelWithSentOutputs = undefined;
    if (this.sentRequest) this.sentRequest.dropsOutputs = false;
    this.showAsRunning(false);
    this.#host.redraw();
  }

  #onOutputsChanged() {
    if (this.#isChangingOutputs) return;
    const { model, sentRequest } = this;
    this.outputsVersion++;
    this.transition("outputsReplaced");
    if (model.outputs.length || sentRequest?.isChangingCell) return;
    // Running a cell empties it too, and sends the request in the same task. So the user has
    // cleared the cell only if no request has been sent by the time that this microtask runs.
    const generation = ++this.generation;
    queueMicrotask(() => {
      if (generation === this.generation && !model.isDisposed && !model.outputs.length)
        this.#abandon("cleared", "cleared");
    });
  }

  /**
   * Makes a change to the outputs that `#onOutputsChanged` must not take for someone else's.
   * @param {() => void} change
   */
  #changeOutputs = (change) => {
    this.#isChangingOutputs = true;
    try {
      change();
    } finally {
      this.#isChangingOutputs = false;
    }
  };
}
