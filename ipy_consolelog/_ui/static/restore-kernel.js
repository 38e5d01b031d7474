// Listens to a notebook's kernel: what this page sends, what comes back, and when that breaks.

import { OUTPUT_MESSAGES, SentRequest } from "./restore-request.js";
import { SocketWatch } from "./restore-socket.js";

/** @import { TrackedCell } from "./restore-cell.js" */
/** @import { NoteQueue } from "./restore-notes.js" */
/** @import { Pace } from "./restore-pace.js" */
/** @import { Review } from "./restore-protocol.js" */

const RECONNECT_PAUSE_MS = 10_000;

export class KernelWatch {
  #isRecorded = false;
  #reconnectedAt = 0;
  #session;
  #cells;
  #notes;
  #pace;
  #socket = new SocketWatch();
  /** @type {Map<string, SentRequest>} The latest of each cell, by its id. */
  #requests = new Map();

  /**
   * @param {any} sessionContext
   * @param {Map<string, TrackedCell>} cells By id.
   * @param {NoteQueue} notes
   * @param {Pace} pace
   */
  constructor(sessionContext, cells, notes, pace) {
    this.#session = sessionContext;
    this.#cells = cells;
    this.#notes = notes;
    this.#pace = pace;
    sessionContext.kernelChanged.connect(this.#kernelChanged, this);
    if (this.kernel) this.#kernelChanged();
  }

  get kernel() {
    return this.#session.session?.kernel;
  }

  /** @returns {string | null} */
  get id() {
    return this.kernel?.id ?? null;
  }

  /**
   * Mends a socket that the review shows to be dead. An unrecorded kernel's is left to Jupyter.
   * @param {Review} review
   * @param {number} askedAt
   */
  check(review, askedAt) {
    const { kernel } = this;
    this.#isRecorded ||= review.busy || review.cells.length > 0;
    if (!kernel || !this.#isRecorded) return;
    const cells = review.cells.map((verdict) => ({
      verdict,
      sent: this.#requests.get(verdict.request),
    }));
    const isDead = this.#socket.isDead(
      kernel.connectionStatus === "connected" ? cells : [],
      askedAt,
    );
    // Jupyter gives up after two minutes. A server that hangs up at once must not make us spin.
    const isGivenUp = kernel.connectionStatus === "disconnected";
    if (isDead || (isGivenUp && Date.now() - this.#reconnectedAt > RECONNECT_PAUSE_MS)) {
      this.#reconnectedAt = Date.now();
      kernel.reconnect().catch(() => {}); // Its status tells, and brings another review.
    } else if (isGivenUp || this.#socket.isSuspect) this.#pace.watch();
  }

  #kernelChanged() {
    const { kernel } = this;
    this.#isRecorded = false;
    this.#broke();
    this.#notes.add(this.id, []);
    this.#pace.start();
    kernel?.anyMessage.connect(this.#message, this);
    kernel?.iopubMessage.connect(this.#handled, this);
    kernel?.connectionStatusChanged.connect(this.#connectionChanged, this);
  }

  /** @param {unknown} _ @param {string} status */
  #connectionChanged(_, status) {
    if (status === "connected") this.#socket.connected();
    else this.#broke();
    this.#pace.now();
  }

  /** Finished requests too, since a later cell may have updated their displays. */
  #broke() {
    for (const request of this.#requests.values()) request.isBroken = true;
  }

  /** @param {any} kernel @param {{msg: any, direction: string}} message */
  #message(kernel, { msg, direction }) {
    if (direction === "recv") this.#received(msg);
    else if (msg.header.msg_type === "execute_request") this.#sent(kernel, msg);
  }

  /** @param {any} kernel @param {any} message */
  #sent(kernel, { header, metadata, content }) {
    const cell = this.#cells.get(metadata?.cellId);
    if (!cell) return;
    const request = new SentRequest(header.msg_id);
    this.#requests.delete(cell.sent?.id ?? "");
    this.#requests.set(request.id, request);
    cell.run(request);
    const note = { cell: cell.model.id, request: request.id, source: content.code };
    this.#notes.add(kernel.id, [{ ...note, state: "queued" }]);
    this.#pace.watch();
    const cancelled = () => cell.sent === request && this.#pace.stir();
    // Its future is made just after this signal.
    queueMicrotask(() => request.adopt(cell.widgets, cancelled));
  }

  /** @param {any} message */
  #received({ header, parent_header: parent, content }) {
    this.#socket.heard(header.date);
    const request = this.#requests.get(parent?.msg_id);
    if (request) request.heardAt = Date.now();
    if (parent?.msg_type !== "execute_request") return;
    const type = header.msg_type;
    const isEnd = type === "status" && content.execution_state === "idle";
    const isMissed = !request || request.isBroken;
    // Any cell may update a display or a bar in one that is followed.
    const mayReachOthers = isEnd || content.transient?.display_id;
    if (
      (isMissed && (OUTPUT_MESSAGES.has(type) || type === "execute_input")) ||
      (mayReachOthers && [...this.#cells.values()].some((cell) => cell.painter))
    )
      this.#pace.stir();
  }

  /** @param {unknown} _ @param {any} message */
  #handled(_, { parent_header: parent }) {
    const request = this.#requests.get(parent?.msg_id);
    if (request) request.isDelivering = false;
  }
}
