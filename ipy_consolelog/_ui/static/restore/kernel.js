// Listens to a notebook's kernel connection: what this page sends, what comes back, and when the
// connection breaks.

import { isQueuedOrRunning } from "./protocol.js";
import { OUTPUT_MESSAGES, SentRequest } from "./request.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { EarlySaver } from "./early-save.js" */
/** @import { NotebookFile } from "./file.js" */
/** @import { ReportQueue } from "./reports.js" */
/** @import { ReviewScheduler } from "./scheduler.js" */
/** @import { ReviewResponse, Decision } from "./protocol.js" */

const RECONNECT_PAUSE_MS = 10_000;
// On a loaded machine the recorder can write a message well after the socket has delivered it.
const RECORDER_WRITE_DELAY_MS = 2000;
const DELIVERY_TIMEOUT_MS = 4000;
// A message that took longer to arrive may have sat in the browser's queue while the laptop slept,
// so it does not prove that the socket works now.
const LONGEST_DELIVERY_MS = 10_000;

/**
 * Tells cells and the server about the requests that this page sends, and asks for a review when a
 * message or a broken connection means that a cell may be missing outputs.
 */
export class KernelListener {
  #isRecorded = false;
  #reconnectedAt = 0;
  #session;
  #cells;
  #reports;
  #scheduler;
  #file;
  #earlySaver;
  #socket = new DeadSocketDetector();
  /** The latest request of each cell, by the request's id. @type {Map<string, SentRequest>} */
  #requests = new Map();

  /**
   * @param {any} sessionContext
   * @param {Map<string, TrackedCell>} cells By id.
   * @param {ReportQueue} reports
   * @param {ReviewScheduler} scheduler
   * @param {NotebookFile} file
   * @param {EarlySaver} earlySaver
   */
  constructor(sessionContext, cells, reports, scheduler, file, earlySaver) {
    this.#file = file;
    this.#earlySaver = earlySaver;
    this.#session = sessionContext;
    this.#cells = cells;
    this.#reports = reports;
    this.#scheduler = scheduler;
    sessionContext.kernelChanged.connect(this.#onKernelChanged, this);
    if (this.kernel) this.#onKernelChanged();
  }

  get kernel() {
    return this.#session.session?.kernel;
  }

  /** @returns {string | null} */
  get id() {
    return this.kernel?.id ?? null;
  }

  /**
   * Reconnects if a review shows that the socket is dead, or if Jupyter has stopped trying. The
   * socket of a kernel that is not recorded is left to Jupyter.
   * @param {ReviewResponse} review
   * @param {number} askedAt
   */
  reconnectIfDead(review, askedAt) {
    const { kernel } = this;
    this.#isRecorded ||= review.busy || review.cells.length > 0;
    if (!kernel || !this.#isRecorded) return;
    const cells = review.cells.map((decision) => ({
      decision,
      sentRequest: this.#requests.get(decision.request),
    }));
    const isDead = this.#socket.isDead(
      kernel.connectionStatus === "connected" ? cells : [],
      askedAt,
    );
    // Jupyter stops reconnecting after two minutes. We go on, but with a pause, so that a server
    // that hangs up at once does not cause a busy loop.
    const hasJupyterGivenUp = kernel.connectionStatus === "disconnected";
    if (isDead || (hasJupyterGivenUp && Date.now() - this.#reconnectedAt > RECONNECT_PAUSE_MS)) {
      this.#reconnectedAt = Date.now();
      // A failure also changes the connection's status, which starts another review.
      kernel.reconnect().catch(() => {});
    } else if (hasJupyterGivenUp || this.#socket.isSuspect) this.#scheduler.watchRequest();
  }

  /**
   * Gives up this page's requests if the last review hinted that the socket has missed messages.
   * A save cannot wait for the seconds that it takes to be sure.
   * @returns {boolean} Whether the cells must be reviewed again.
   */
  disownRequestsIfSuspect() {
    const ownsAny = [...this.#cells.values()].some((cell) => cell.ownedRequest);
    if (!ownsAny || !this.#socket.isSuspect) return false;
    this.#disownRequests();
    return true;
  }

  #onKernelChanged() {
    const { kernel } = this;
    this.#isRecorded = false;
    this.#disownRequests();
    if (kernel) this.#file.report("loaded");
    this.#scheduler.start();
    kernel?.anyMessage.connect(this.#onMessage, this);
    kernel?.iopubMessage.connect(this.#onHandled, this);
    kernel?.connectionStatusChanged.connect(this.#onConnectionChanged, this);
  }

  /** @param {unknown} _ @param {string} status */
  #onConnectionChanged(_, status) {
    if (status === "connected") this.#socket.onConnected();
    else this.#disownRequests();
    this.#scheduler.reviewNow();
  }

  /**
   * Gives up ownership of all requests, because messages may have been lost. That includes finished
   * requests, since a later cell may have updated their displays.
   */
  #disownRequests() {
    for (const request of this.#requests.values()) request.hasLostOwnership = true;
  }

  /** @param {any} kernel @param {{msg: any, direction: string}} message */
  #onMessage(kernel, { msg, direction }) {
    if (direction === "recv") this.#onReceived(msg);
    else if (msg.header.msg_type === "execute_request") this.#onSent(kernel, msg);
  }

  /** @param {any} kernel @param {any} message */
  #onSent(kernel, { header, metadata, content }) {
    const cell = this.#cells.get(metadata?.cellId);
    if (!cell) return;
    const request = new SentRequest(header.msg_id);
    this.#requests.delete(cell.sentRequest?.id ?? "");
    this.#requests.set(request.id, request);
    cell.onExecuted(request);
    this.#earlySaver.onExecuted(cell, request, content.code);
    const report = { cell: cell.model.id, request: request.id, source: content.code };
    this.#reports.add(kernel.id, [{ ...report, state: "queued" }]);
    this.#scheduler.watchRequest();
    const onCancelled = () => cell.sentRequest === request && this.#scheduler.reviewSoon();
    // Jupyter makes the request's future just after it emits this signal.
    queueMicrotask(() => request.attachToFuture(cell.widgets, onCancelled));
  }

  /** @param {any} message */
  #onReceived({ header, parent_header: parent, content }) {
    this.#socket.onMessage(header.date);
    const request = this.#requests.get(parent?.msg_id);
    if (request) request.lastMessageAt = Date.now();
    if (parent?.msg_type !== "execute_request") return;
    const type = header.msg_type;
    const isEnd = type === "status" && content.execution_state === "idle";
    const isMissed = !request || request.hasLostOwnership;
    // Any cell may update a display or a progress bar in another cell, which this page may follow.
    const mayReachOthers = isEnd || content.transient?.display_id;
    if (
      (isMissed && (OUTPUT_MESSAGES.has(type) || type === "execute_input")) ||
      (mayReachOthers && [...this.#cells.values()].some((cell) => cell.traits.follows))
    )
      this.#scheduler.reviewSoon();
  }

  /** @param {unknown} _ @param {any} message */
  #onHandled(_, { parent_header: parent }) {
    const request = this.#requests.get(parent?.msg_id);
    if (request) request.isChangingCell = false;
  }
}

/**
 * Detects a kernel socket that has died without closing, as happens when a laptop sleeps. The sign
 * is that the server has recorded messages that the socket has not delivered. Times are by the wall
 * clock, because `performance.now()` stands still during a sleep.
 */
class DeadSocketDetector {
  #lastMessageAt = Date.now();
  /** When the socket is last known to have worked. */
  #workedAt = this.#lastMessageAt;
  /**
   * The shortest time seen from a message's date to its arrival. It estimates how far the kernel's
   * clock is from the browser's.
   */
  #clockOffset = Infinity;
  /** @type {number | undefined} */
  #suspectedAt;

  get isSuspect() {
    return this.#suspectedAt !== undefined;
  }

  onConnected() {
    this.#lastMessageAt = this.#workedAt = Date.now();
    this.#clockOffset = Infinity;
  }

  /** @param {string} date The date in the message's header, by the kernel's clock. */
  onMessage(date) {
    this.#lastMessageAt = Date.now();
    const sentAt = Date.parse(date);
    this.#clockOffset = Math.min(this.#clockOffset, this.#lastMessageAt - sentAt);
    this.#workedAt = Math.min(
      this.#lastMessageAt,
      sentAt + this.#clockOffset + LONGEST_DELIVERY_MS,
    );
  }

  /**
   * Whether the kernel has sent things that the socket has failed to deliver for some seconds.
   * @param {{decision: Decision, sentRequest?: SentRequest}[]} cells
   * @param {number} askedAt
   */
  isDead(cells, askedAt) {
    const suspectedAt = this.#suspectedAt ?? Infinity;
    const isOverdue = cells.some(({ decision: { state, age }, sentRequest }) => {
      const awaitsReply =
        sentRequest &&
        !sentRequest.isFinished &&
        !sentRequest.hasLostOwnership &&
        sentRequest.lastMessageAt < suspectedAt;
      if (awaitsReply && !isQueuedOrRunning(state)) return true;
      if (!["running", "ok", "error"].includes(state) || typeof age !== "number") return false;
      return (
        askedAt - age * 1000 > this.#workedAt + RECORDER_WRITE_DELAY_MS &&
        this.#lastMessageAt < suspectedAt
      );
    });
    const isDead = isOverdue && askedAt - suspectedAt > DELIVERY_TIMEOUT_MS;
    this.#suspectedAt = isOverdue && !isDead ? (this.#suspectedAt ?? Date.now()) : undefined;
    return isDead;
  }
}
