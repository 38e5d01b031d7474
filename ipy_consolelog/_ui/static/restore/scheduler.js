// Decides when to review a notebook: often while outputs are arriving, and never while it is idle.

const ACTIVE_PAUSE_MS = 300;
const QUIET_PAUSE_MS = 1500;
const WATCHING_PAUSE_MS = 2500;
const HIDDEN_PAUSE_MS = 5000;
const LONGEST_PAUSE_MS = 30_000;
// The recorder writes a message a moment after the socket delivers it, so reviews go on for this
// long after the last message.
const RECORDER_LAG_MS = 1500;
const QUIET_AFTER_MS = 5000;
const PAUSE_PER_PATCHING_TIME = 3;

/**
 * @typedef {object} ReviewOutcome What a review tells the scheduler.
 * @property {"at once" | "follow" | "watch" | "rest"} next When to review again: "at once" if an
 *   exchange with the server is half done, "follow" if a cell that this page does not own is queued
 *   or running, "watch" to check now and then that nothing is being missed, and "rest" for not
 *   until something happens.
 * @property {boolean} foundNothing The review failed, or the server had nothing for this notebook.
 * @property {boolean} [isComplete] Every cell now has all that the server had for it. Undefined if
 *   the review failed.
 * @property {string | null} [writtenHash] The answer's `written_hash`.
 * @property {number} patchingMs How long the page spent writing outputs into cells.
 */

/**
 * Resolves after the page has handled its pending events. Unlike a timer, this is not slowed down
 * in a hidden page.
 */
export const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = resolve;
    port2.postMessage(null);
  });

/**
 * Gives the promise's value, or undefined if that takes too long.
 * @template T
 * @param {Promise<T>} promise
 * @param {number} limitMs
 * @returns {Promise<T | undefined>}
 */
export function withinTime(promise, limitMs) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, limitMs);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Runs one notebook's reviews, one at a time, and chooses the pause between them. */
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
  /** @type {((outcome: ReviewOutcome) => void)[]} */
  #awaitingNext = [];

  /** @param {() => Promise<ReviewOutcome>} review Runs one review. It must never reject. */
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

  /**
   * Asks for a review now, and gives the outcome of the first that starts after this call.
   * @returns {Promise<ReviewOutcome>}
   */
  nextReview() {
    return new Promise((resolve) => {
      this.#awaitingNext.push(resolve);
      this.reviewNow();
    });
  }

  /** Asks for a review shortly, because the server may have something new for a cell. */
  reviewSoon() {
    const wasScheduled = this.#lastActivityAt > this.#startedAt;
    this.#lastActivityAt = performance.now();
    if (!wasScheduled) this.reschedule();
  }

  /**
   * Asks for a review within a few seconds. While this page waits for a request's messages, only a
   * review can show that they have stopped arriving.
   */
  watchRequest() {
    this.#isWatching = true;
    this.#emptyReviews = 0;
    if (this.#timer === undefined) this.#endedAt = performance.now();
    this.reschedule();
  }

  /** Sets the timer for the next review. Call it also when the page is hidden or shown. */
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
    if (quietMs < RECORDER_LAG_MS) pause = ACTIVE_PAUSE_MS;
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
    const awaiting = this.#awaitingNext.splice(0);
    this.#outcome = await this.#review();
    for (const resolve of awaiting) resolve(this.#outcome);
    this.#emptyReviews = this.#outcome.foundNothing ? this.#emptyReviews + 1 : 0;
    this.#endedAt = performance.now();
    this.#isReviewing = false;
    this.reschedule();
  }
}
