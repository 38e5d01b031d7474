// Runs the state machine of states.js for one code cell, and carries out what each event means
// for the cell's Jupyter model.

import { CellPatcher, otherCodeLabel } from "./cell-patcher.js";
import { applySnapshot, replaceSource, showRunning, snapshotOf } from "./jupyter.js";
import { isQueuedOrRunning } from "./protocol.js";
import { INITIAL_STATE, nextState, STATES } from "./states.js";

/** @import { CellSnapshot } from "./jupyter.js" */
/** @import { Decision, CellReport, OutputPatch } from "./protocol.js" */
/** @import { SentRequest } from "./request.js" */
/** @import { CellEvent, CellState, ServerEvent, StateTraits } from "./states.js" */

/**
 * @typedef {object} CellHost What a cell needs from its notebook.
 * @property {any} notebook The notebook's model.
 * @property {(model: any) => any[]} widgetsOf Gives a cell's widget in each view of the notebook.
 * @property {(report: CellReport) => void} report Sends a report to the server.
 * @property {() => void} redraw Redraws the notice and the remarks soon.
 * @property {() => void} onUserAction Called when the user changes a cell's outputs.
 * @property {() => void} onRestored Called when restoring does.
 */

/**
 * @typedef {object} UndoStep What Undo or Redo does to one cell.
 * @property {CellSnapshot} snapshot What it puts into the cell.
 * @property {string} expectedSource A cell with any other source has been edited, and is spared.
 * @property {{patcher: CellPatcher, decision?: Decision, model: any}} [following] Lets Redo go on
 *   following the execution from where Undo stopped.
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
  /** Whether the cell has outputs that were restored. The notice counts such cells. */
  isRestored = false;
  /** Whether restoring also put back the code that ran. */
  hasRestoredSource = false;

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
  /** @type {UndoStep | undefined} */
  #undoStep;
  /** @type {UndoStep | undefined} */
  #redoStep;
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

  get canUndo() {
    return this.#undoStep?.expectedSource === this.model.sharedModel.getSource();
  }

  get canRedo() {
    return this.#redoStep?.expectedSource === this.model.sharedModel.getSource();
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
    /** @type {(_: unknown, change: {type: string}) => void} */
    const onOutputsChanged = (_, { type }) => this.#onOutputsChanged(type);
    model.outputs.changed.connect(onOutputsChanged, this.#host);
    /** @type {(_: unknown, change: {sourceChange?: unknown}) => void} */
    const onChanged = (_, { sourceChange }) => {
      if (sourceChange && (this.#undoStep || this.#redoStep)) this.#host.redraw();
    };
    model.sharedModel.changed.connect(onChanged, this.#host);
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
    this.#host.onUserAction();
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
    this.transition(wereSent || comparison === this.#answeredComparison ? "noNews" : "compare");
  }

  /**
   * The server has decided what belongs in the cell.
   * @param {ServerEvent} event
   * @param {Decision | undefined} decision Undefined if the server has nothing for this cell.
   * @param {boolean} wereSent Whether the review that is being answered had the cell's outputs.
   */
  onDecided(event, decision, wereSent) {
    if (wereSent) this.#answeredComparison = this.#askedComparison;
    const hasShownSource = Boolean(this.decision?.is_source_exact);
    this.decision = decision && { ...decision, patch: undefined };
    if (!this.transition(event) || !decision) return;
    // Outputs that are restored unasked are trusted, because the user ran this very cell here.
    // Outputs from an offer are not, because they may have come from other code.
    if (event === "restore") this.#startFollowing(decision, true);
    if (event === "alreadyCurrent") this.#startFollowing(decision, this.model.trusted);
    if (event === "offeredOutputs" && this.traits.follows)
      this.#acceptOffer(decision, hasShownSource);
    if (event === "offeredOutputs" && this.traits.showsPreview)
      this.preview = decision.patch ?? undefined;
  }

  /** Restoring has changed the cell's outputs or its count. */
  onWritten() {
    this.#host.onRestored();
  }

  /** Puts the cell back as it was before it was restored, unless the user has changed it since. */
  undo() {
    const step = this.#undoStep;
    if (!step || !this.canUndo) return;
    const { model, patcher, decision } = this;
    const restored = snapshotOf(model);
    // In the middle of a patch, the cursor is behind the cell's outputs.
    const following =
      patcher && this.#state === "upToDate" ? { patcher, decision, model } : undefined;
    if (!this.#abandon("undoClicked", "dismissed")) return;
    this.#applySnapshot(step.snapshot);
    this.#redoStep = { snapshot: restored, expectedSource: step.snapshot.source, following };
  }

  /** Takes an Undo back, unless the user has changed the cell since. */
  redo() {
    const step = this.#redoStep;
    if (!step || !this.canRedo) return;
    const { snapshot, following } = step;
    this.generation++;
    this.#host.report({ cell: this.model.id, state: "undismissed" });
    this.#rememberForUndo(snapshot.source);
    this.#applySnapshot(snapshot);
    // Without following, the next review compares the cell with its execution, and goes on there.
    if (!following || following.model !== this.model || !this.transition("redoClicked")) return;
    this.patcher = following.patcher;
    this.decision = following.decision;
    if (this.sentRequest) this.sentRequest.dropsOutputs = true;
  }

  /**
   * Call this as a save starts. Returns the function to call once the save has reached the file,
   * which ends Undo for what that save holds.
   */
  onSaveStart() {
    const step = this.#undoStep;
    return () => {
      if (this.#undoStep === step) this.#undoStep = undefined;
    };
  }

  /** The cell no longer holds what restoring, Undo or Redo last put there. */
  forgetRestoring() {
    this.#undoStep = this.#redoStep = undefined;
    this.isRestored = this.hasRestoredSource = false;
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
   * Returns the report that tells the server what a save that starts now holds of this cell.
   * @returns {CellReport | undefined}
   */
  reportForSave() {
    const request = this.patcher?.request ?? this.ownedRequest ?? this.deliveredRequest;
    if (!request) return undefined;
    const isWhole = this.traits.follows
      ? this.#state === "upToDate" && !isQueuedOrRunning(this.decision?.state)
      : this.ownedRequest && this.sentRequest?.isFinished;
    return { cell: this.model.id, state: isWhole ? "saved" : "partly saved", request };
  }

  /**
   * Starts to restore an offer. A result must not stand under other code without saying so, so an
   * edited cell either gets the code that ran, or a label among its outputs.
   * @param {Decision} decision
   * @param {boolean} hasShownSource Whether the offer said that it would replace the cell's code.
   */
  #acceptOffer(decision, hasShownSource) {
    const { source } = decision;
    this.#host.onUserAction();
    this.#startFollowing(decision, false);
    if (source === undefined || !this.patcher) return;
    if (source !== null && decision.is_source_exact && hasShownSource) {
      this.#rememberForUndo(source);
      replaceSource(this.model, source, false);
    } else this.patcher.label = otherCodeLabel(source);
  }

  /** Call this before restoring changes the cell. @param {string} source What it will then have. */
  #rememberForUndo(source) {
    const snapshot =
      this.#undoStep && this.canUndo ? this.#undoStep.snapshot : snapshotOf(this.model);
    this.#undoStep = { snapshot, expectedSource: source };
    this.#redoStep = undefined;
    this.isRestored = true;
    this.hasRestoredSource = source !== snapshot.source;
  }

  /** @param {CellSnapshot} snapshot */
  #applySnapshot(snapshot) {
    this.#changeOutputs(() => applySnapshot(this.model, snapshot));
    this.#host.onUserAction();
    this.#host.redraw();
  }

  /** @param {Decision} decision @param {boolean} trusted */
  #startFollowing({ request, patch, displays }, trusted) {
    if (this.sentRequest) this.sentRequest.dropsOutputs = true;
    if (this.sentRequest?.id !== request) this.#modelWithSentOutputs = undefined;
    if (patch) this.#rememberForUndo(this.model.sharedModel.getSource());
    this.#answeredComparison = "";
    this.patcher = new CellPatcher(this.model, request, trusted, this.#changeOutputs, displays);
  }

  /**
   * The user does not want this execution's outputs. Tells the server, so that they stay away.
   * @param {CellEvent} event
   * @param {"cleared" | "dismissed"} reportState
   * @returns {boolean} False if the present state ignores the event.
   */
  #abandon(event, reportState) {
    const request = this.patcher?.request ?? this.decision?.request ?? this.sentRequest?.id;
    if (!this.transition(event)) return false;
    this.#host.report({ cell: this.model.id, state: reportState, request });
    this.#forgetExecution();
    return true;
  }

  #forgetExecution() {
    this.generation++;
    this.decision = this.#modelWithSentOutputs = undefined;
    this.forgetRestoring();
    if (this.sentRequest) this.sentRequest.dropsOutputs = false;
    this.showAsRunning(false);
    this.#host.redraw();
  }

  /** @param {string} changeType */
  #onOutputsChanged(changeType) {
    if (this.#isChangingOutputs) return;
    const { model, sentRequest } = this;
    this.outputsVersion++;
    this.transition("outputsReplaced");
    // Some renderers, such as plotly's, rewrite their own output as they draw it.
    if (changeType !== "set" || sentRequest?.isChangingCell) {
      if (this.isRestored || this.#redoStep) this.#host.redraw();
      this.forgetRestoring();
      this.#host.onUserAction();
    }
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
