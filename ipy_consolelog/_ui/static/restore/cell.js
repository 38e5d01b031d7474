// What this page knows of one code cell: whose outputs it holds, and what the user has done to it.

import { applySnapshot, showRunning, snapshotOf } from "./jupyter.js";
import { OutputPatcher } from "./output-patcher.js";
import { isQueuedOrRunning } from "./protocol.js";

/** @import { CellSnapshot } from "./jupyter.js" */
/** @import { Note, OutputPatch, Decision } from "./protocol.js" */
/** @import { SentRequest } from "./request.js" */

/**
 * @typedef {object} CellHost
 * @property {any} notebook Its model.
 * @property {(model: any) => any[]} widgetsOf One for each view of the notebook.
 * @property {(note: Note) => void} note
 * @property {() => void} changed
 */

export class TrackedCell {
  /** @type {any} */
  model;
  /** Counts runs, clears and new models. */
  generation = 0;
  /** Counts the changes to its outputs that were not ours. */
  outputsVersion = 0;
  /** @type {SentRequest | undefined} */
  sentRequest;
  /** @type {OutputPatcher | undefined} While it is followed. */
  patcher;
  /** @type {Decision | undefined} The latest. */
  decision;
  /** @type {CellSnapshot | undefined} What Undo puts back. */
  undoSnapshot;
  /** @type {"preview" | "accept" | undefined} What the user has asked of an offer. */
  wish;
  /** @type {OutputPatch | undefined} */
  preview;
  /** The server has asked for its outputs. */
  isAsked = false;
  /** What it last asked about and what it was last sent, since outputs are too large to repeat. */
  question = "";
  answered = "";
  /** @type {any} The model that the sent request's outputs went to, unless they were removed. */
  #holder;
  #host;
  #isOurChange = false;
  #isMarked = false;

  /** @param {CellHost} host */
  constructor(host) {
    this.#host = host;
  }

  get widgets() {
    return this.#host.widgetsOf(this.model);
  }

  get owned() {
    return this.sentRequest?.isOwnedBy(this.widgets) ? this.sentRequest.id : undefined;
  }

  get holds() {
    return this.#holder === this.model ? this.sentRequest?.id : undefined;
  }

  /** Moving a cell, or reverting the file, gives the same id a new model. @param {any} model */
  bind(model) {
    if (model === this.model) return;
    this.model = model;
    this.generation++;
    this.patcher = undefined;
    model.outputs.changed.connect(() => this.#outputsChanged(), this.#host);
  }

  /** @param {SentRequest} request */
  run(request) {
    this.#isMarked = false;
    this.#forget();
    this.sentRequest = request;
    this.#holder = this.model;
  }

  /** @param {Decision} decision @param {boolean} trusted */
  follow({ request, paint, displays }, trusted) {
    if (this.sentRequest) this.sentRequest.dropsOutputs = true;
    if (this.sentRequest?.id !== request) this.#holder = undefined;
    if (paint) this.undoSnapshot ??= snapshotOf(this.model);
    this.preview = undefined;
    this.answered = "";
    this.patcher = new OutputPatcher(this.model, request, trusted, this.#changeOutputs, displays);
  }

  /** @param {boolean} isRunning */
  mark(isRunning) {
    if (isRunning || this.#isMarked) showRunning(this.#host.notebook, this.widgets, isRunning);
    this.#isMarked = isRunning;
  }

  /** What a save that began now would hold. @returns {Note | undefined} */
  noteForSave() {
    const { patcher, sentRequest, decision } = this;
    const request = patcher?.request ?? this.owned ?? this.holds;
    const isWhole = patcher
      ? patcher.isCaughtUp && !isQueuedOrRunning(decision?.state)
      : this.owned && sentRequest?.isFinished;
    if (!request) return undefined;
    return { cell: this.model.id, state: isWhole ? "saved" : "partly saved", request };
  }

  undo() {
    const { undoSnapshot } = this;
    if (!undoSnapshot) return;
    this.#changeOutputs(() => applySnapshot(this.model, undoSnapshot));
    this.dismiss();
  }

  dismiss() {
    this.#giveUp("dismissed");
  }

  /** @param {"cleared" | "dismissed"} state */
  #giveUp(state) {
    const request = this.patcher?.request ?? this.decision?.request ?? this.sentRequest?.id;
    this.#host.note({ cell: this.model.id, state, request });
    this.#forget();
  }

  #forget() {
    this.generation++;
    this.patcher = this.decision = this.undoSnapshot = this.wish = this.preview = undefined;
    this.#holder = undefined;
    this.isAsked = false;
    if (this.sentRequest) this.sentRequest.dropsOutputs = false;
    this.mark(false);
    this.#host.changed();
  }

  #outputsChanged() {
    if (this.#isOurChange) return;
    const { model, sentRequest } = this;
    this.outputsVersion++;
    this.patcher = undefined;
    if (model.outputs.length || sentRequest?.isChangingCell) return;
    const generation = ++this.generation;
    // Running a cell empties it too, and then sends the request before anything else can happen.
    queueMicrotask(() => {
      if (generation === this.generation && !model.isDisposed && !model.outputs.length)
        this.#giveUp("cleared");
    });
  }

  /** @param {() => void} change */
  #changeOutputs = (change) => {
    this.#isOurChange = true;
    try {
      change();
    } finally {
      this.#isOurChange = false;
    }
  };
}
