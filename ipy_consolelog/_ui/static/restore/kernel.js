// Listens to a notebook's kernel: what this page sends, what comes back, and when that breaks.

import { isUnderWay } from "./protocol.js";
import { OUTPUT_MESSAGES, SentRequest } from "./request.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { NoteQueue } from "./notes.js" */
/** @import { Pace } from "./scheduler.js" */
/** @import { Review, Verdict } from "./protocol.js" */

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

// Notices that the kernel's socket has died without a word, as it does when a laptop sleeps.
// Times are by the wall clock, since the page's own stands still during a sleep.

// On a loaded machine the store can write a message well after the socket has delivered it.
const WRITING_MS = 2000;
const DELIVERY_MS = 4000;
// A message that took longer may have waited out a sleep in the browser's queue.
const LONGEST_DELIVERY_MS = 10_000;

export class SocketWatch {
  #heardAt = Date.now();
  /** When the socket is last known to have worked. */
  #workedAt = this.#heardAt;
  /** The least time from a message's date to its arrival: how the two machines' clocks differ. */
  #clockOffset = Infinity;
  /** @type {number | undefined} */
  #suspectedAt;

  get isSuspect() {
    return this.#suspectedAt !== undefined;
  }

  connected() {
    this.#heardAt = this.#workedAt = Date.now();
    this.#clockOffset = Infinity;
  }

  /** @param {string} date From the message's header, by the kernel's clock. */
  heard(date) {
    this.#heardAt = Date.now();
    const sentAt = Date.parse(date);
    this.#clockOffset = Math.min(this.#clockOffset, this.#heardAt - sentAt);
    this.#workedAt = Math.min(this.#heardAt, sentAt + this.#clockOffset + LONGEST_DELIVERY_MS);
  }

  /**
   * Whether the kernel has sent things that the socket has failed to deliver for some seconds.
   * @param {{verdict: Verdict, sent?: SentRequest}[]} cells
   * @param {number} askedAt
   */
  isDead(cells, askedAt) {
    const since = this.#suspectedAt ?? Infinity;
    const isOverdue = cells.some(({ verdict: { state, age }, sent }) => {
      const awaitsReply = sent && !sent.isOver && !sent.isBroken && sent.heardAt < since;
      if (awaitsReply && !isUnderWay(state)) return true;
      if (!["running", "ok", "error"].includes(state) || typeof age !== "number") return false;
      return askedAt - age * 1000 > this.#workedAt + WRITING_MS && this.#heardAt < since;
    });
    const isDead = isOverdue && askedAt - since > DELIVERY_MS;
    this.#suspectedAt = isOverdue && !isDead ? (this.#suspectedAt ?? Date.now()) : undefined;
    return isDead;
  }
}
