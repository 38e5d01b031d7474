// Decides when to review a notebook: briskly while something is going on, and never when idle.

const ACTIVE_PAUSE_MS = 300;
const QUIET_PAUSE_MS = 1500;
const WATCHING_PAUSE_MS = 2500;
const HIDDEN_PAUSE_MS = 5000;
const LONGEST_PAUSE_MS = 30_000;
// The store gets a message a moment after the socket does.
const STORE_LAG_MS = 1500;
const QUIET_AFTER_MS = 5000;
const PAUSE_PER_PATCHING_TIME = 3;

/**
 * @typedef {object} ReviewOutcome What a review leaves to be done.
 * @property {"at once" | "follow" | "watch" | "rest"} next
 * @property {boolean} foundNothing It failed, or the server knows nothing of this notebook.
 * @property {number} patchingMs How long the page spent painting.
 */

/** Lets the page handle its events. Unlike a timer, this is not held back in a hidden page. */
export const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = resolve;
    port2.postMessage(null);
  });

export class ReviewScheduler {
  #review;
  /** @type {ReviewOutcome} */
  #outcome = { next: "rest", foundNothing: false, patchingMs: 0 };
  #emptyReviews = 0;
  #isUrgent = false;
  #isReviewing = false;
  #isStopped = true;
  #isWatching = false;
  #startedAt = 0;
  #endedAt = 0;
  #lastActivityAt = -Infinity;
  /** @type {number | undefined} */
  #timer;

  /** @param {() => Promise<ReviewOutcome>} review It never fails, and never runs twice at once. */
  constructor(review) {
    this.#review = review;
  }

  start() {
    this.#isStopped = false;
    this.reviewNow();
  }

  stop() {
    this.#isStopped = true;
    this.reschedule();
  }

  reviewNow() {
    this.#isUrgent = true;
    this.#emptyReviews = 0;
    this.reschedule();
  }

  /** The kernel has sent something that the store may have for us. */
  reviewSoon() {
    const wasScheduled = this.#lastActivityAt > this.#startedAt;
    this.#lastActivityAt = performance.now();
    if (!wasScheduled) this.reschedule();
  }

  /** This page has sent a request. Only asking tells if its answers have stopped coming. */
  watchRequest() {
    this.#isWatching = true;
    this.#emptyReviews = 0;
    if (this.#timer === undefined) this.#endedAt = performance.now();
    this.reschedule();
  }

  /** Also to be called when the page is hidden or shown. */
  reschedule() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const pause = this.#pause();
    if (this.#isStopped || this.#isReviewing || pause === Infinity) return;
    this.#timer = setTimeout(() => this.#run(), this.#endedAt + pause - performance.now());
  }

  #pause() {
    const { next, patchingMs } = this.#outcome;
    if (this.#isUrgent || next === "at once") return 0;
    const quietMs = this.#startedAt - this.#lastActivityAt;
    let pause = Infinity;
    if (quietMs < STORE_LAG_MS) pause = ACTIVE_PAUSE_MS;
    else if (next === "follow") pause = quietMs < QUIET_AFTER_MS ? ACTIVE_PAUSE_MS : QUIET_PAUSE_MS;
    else if (next === "watch" || this.#isWatching) pause = WATCHING_PAUSE_MS;
    const backOff = Math.min(LONGEST_PAUSE_MS, ACTIVE_PAUSE_MS * 2 ** this.#emptyReviews);
    return Math.max(
      pause,
      backOff,
      patchingMs * PAUSE_PER_PATCHING_TIME,
      document.hidden ? HIDDEN_PAUSE_MS : 0,
    );
  }

  async #run() {
    this.#isReviewing = true;
    this.#isUrgent = this.#isWatching = false;
    this.#startedAt = performance.now();
    this.#outcome = await this.#review();
    this.#emptyReviews = this.#outcome.foundNothing ? this.#emptyReviews + 1 : 0;
    this.#endedAt = performance.now();
    this.#isReviewing = false;
    this.reschedule();
  }
}
