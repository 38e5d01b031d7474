// What this page knows of one code cell: whose outputs it holds, and what the user has done to it.

import { contentsOf, putBack, showRunning } from "./jupyter.js";
import { Painter } from "./output-patcher.js";
import { isUnderWay } from "./protocol.js";

/** @import { Contents } from "./jupyter.js" */
/** @import { Note, Paint, Verdict } from "./protocol.js" */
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
  era = 0;
  /** Counts the changes to its outputs that were not ours. */
  edition = 0;
  /** @type {SentRequest | undefined} */
  sent;
  /** @type {Painter | undefined} While it is followed. */
  painter;
  /** @type {Verdict | undefined} The latest. */
  verdict;
  /** @type {Contents | undefined} What Undo puts back. */
  before;
  /** @type {"preview" | "accept" | undefined} What the user has asked of an offer. */
  wish;
  /** @type {Paint | undefined} */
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
    return this.sent?.isOwnedBy(this.widgets) ? this.sent.id : undefined;
  }

  get holds() {
    return this.#holder === this.model ? this.sent?.id : undefined;
  }

  /** Moving a cell, or reverting the file, gives the same id a new model. @param {any} model */
  bind(model) {
    if (model === this.model) return;
    this.model = model;
    this.era++;
    this.painter = undefined;
    model.outputs.changed.connect(() => this.#outputsChanged(), this.#host);
  }

  /** @param {SentRequest} request */
  run(request) {
    this.#isMarked = false;
    this.#forget();
    this.sent = request;
    this.#holder = this.model;
  }

  /** @param {Verdict} verdict @param {boolean} trusted */
  follow({ request, paint, displays }, trusted) {
    if (this.sent) this.sent.isSilenced = true;
    if (this.sent?.id !== request) this.#holder = undefined;
    if (paint) this.before ??= contentsOf(this.model);
    this.preview = undefined;
    this.answered = "";
    this.painter = new Painter(this.model, request, trusted, this.#quietly, displays);
  }

  /** @param {boolean} isRunning */
  mark(isRunning) {
    if (isRunning || this.#isMarked) showRunning(this.#host.notebook, this.widgets, isRunning);
    this.#isMarked = isRunning;
  }

  /** What a save that began now would hold. @returns {Note | undefined} */
  noteOfSave() {
    const { painter, sent, verdict } = this;
    const request = painter?.request ?? this.owned ?? this.holds;
    const isWhole = painter
      ? painter.isCaughtUp && !isUnderWay(verdict?.state)
      : this.owned && sent?.isOver;
    if (!request) return undefined;
    return { cell: this.model.id, state: isWhole ? "saved" : "partly saved", request };
  }

  undo() {
    const { before } = this;
    if (!before) return;
    this.#quietly(() => putBack(this.model, before));
    this.dismiss();
  }

  dismiss() {
    this.#giveUp("dismissed");
  }

  /** @param {"cleared" | "dismissed"} state */
  #giveUp(state) {
    const request = this.painter?.request ?? this.verdict?.request ?? this.sent?.id;
    this.#host.note({ cell: this.model.id, state, request });
    this.#forget();
  }

  #forget() {
    this.era++;
    this.painter = this.verdict = this.before = this.wish = this.preview = undefined;
    this.#holder = undefined;
    this.isAsked = false;
    if (this.sent) this.sent.isSilenced = false;
    this.mark(false);
    this.#host.changed();
  }

  #outputsChanged() {
    if (this.#isOurChange) return;
    const { model, sent } = this;
    this.edition++;
    this.painter = undefined;
    if (model.outputs.length || sent?.isDelivering) return;
    const era = ++this.era;
    // Running a cell empties it too, and then sends the request before anything else can happen.
    queueMicrotask(() => {
      if (era === this.era && !model.isDisposed && !model.outputs.length) this.#giveUp("cleared");
    });
  }

  /** @param {() => void} change */
  #quietly = (change) => {
    this.#isOurChange = true;
    try {
      change();
    } finally {
      this.#isOurChange = false;
    }
  };
}
