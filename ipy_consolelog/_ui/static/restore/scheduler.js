// Decides when to review a notebook: briskly while something is going on, and never when idle.

const LIVE_MS = 300;
const LULL_MS = 1500;
const WATCHING_MS = 2500;
const HIDDEN_MS = 5000;
const LONGEST_PAUSE_MS = 30_000;
// The store gets a message a moment after the socket does.
const STORE_LAG_MS = 1500;
const LULL_AFTER_MS = 5000;
const SPARE_TIME_PER_WORK = 3;

/**
 * @typedef {object} Outlook What a review leaves to be done.
 * @property {"at once" | "follow" | "watch" | "rest"} next
 * @property {boolean} isFruitless It failed, or the server knows nothing of this notebook.
 * @property {number} workMs How long the page spent painting.
 */

/** Lets the page handle its events. Unlike a timer, this is not held back in a hidden page. */
export const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = resolve;
    port2.postMessage(null);
  });

export class Pace {
  #review;
  /** @type {Outlook} */
  #outlook = { next: "rest", isFruitless: false, workMs: 0 };
  #fruitless = 0;
  #isUrgent = false;
  #isReviewing = false;
  #isStopped = true;
  #isWatching = false;
  #began = 0;
  #ended = 0;
  #stirred = -Infinity;
  /** @type {number | undefined} */
  #timer;

  /** @param {() => Promise<Outlook>} review It never fails, and never runs twice at once. */
  constructor(review) {
    this.#review = review;
  }

  start() {
    this.#isStopped = false;
    this.now();
  }

  stop() {
    this.#isStopped = true;
    this.plan();
  }

  now() {
    this.#isUrgent = true;
    this.#fruitless = 0;
    this.plan();
  }

  /** The kernel has sent something that the store may have for us. */
  stir() {
    const wasPlanned = this.#stirred > this.#began;
    this.#stirred = performance.now();
    if (!wasPlanned) this.plan();
  }

  /** This page has sent a request. Only asking tells if its answers have stopped coming. */
  watch() {
    this.#isWatching = true;
    this.#fruitless = 0;
    if (this.#timer === undefined) this.#ended = performance.now();
    this.plan();
  }

  /** Also to be called when the page is hidden or shown. */
  plan() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const pause = this.#pause();
    if (this.#isStopped || this.#isReviewing || pause === Infinity) return;
    this.#timer = setTimeout(() => this.#run(), this.#ended + pause - performance.now());
  }

  #pause() {
    const { next, workMs } = this.#outlook;
    if (this.#isUrgent || next === "at once") return 0;
    const quietMs = this.#began - this.#stirred;
    let pause = Infinity;
    if (quietMs < STORE_LAG_MS) pause = LIVE_MS;
    else if (next === "follow") pause = quietMs < LULL_AFTER_MS ? LIVE_MS : LULL_MS;
    else if (next === "watch" || this.#isWatching) pause = WATCHING_MS;
    const backOff = Math.min(LONGEST_PAUSE_MS, LIVE_MS * 2 ** this.#fruitless);
    return Math.max(pause, backOff, workMs * SPARE_TIME_PER_WORK, document.hidden ? HIDDEN_MS : 0);
  }

  async #run() {
    this.#isReviewing = true;
    this.#isUrgent = this.#isWatching = false;
    this.#began = performance.now();
    this.#outlook = await this.#review();
    this.#fruitless = this.#outlook.isFruitless ? this.#fruitless + 1 : 0;
    this.#ended = performance.now();
    this.#isReviewing = false;
    this.plan();
  }
}
