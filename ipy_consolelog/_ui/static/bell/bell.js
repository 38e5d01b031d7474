// bell/ is the "tell me when this ends" button. A run that has a URL to notify is asked to do so,
// which works with the page closed. For any other, this page shows the browser's own notification.
//
//   bell.js                   The bell's state, with no elements. Start reading here.
//   browser-notifications.js  Follows runs, and shows the browser's notifications.
//   viewer-bell.js            The bell in a job's view.
//   toolbar-bell.js           The bell on a notebook's toolbar.

import { isWatched, stopWatching, watchRun } from "./browser-notifications.js";

/**
 * @typedef {object} BellState From `bell_state` in _ui/notifications.py.
 * @property {boolean} can_notify Whether the run has a URL to notify.
 * @property {boolean} is_requested
 * @property {boolean} has_ended
 * @property {{key: string, is_end: boolean, title: string, body: string}[]} occasions
 *
 * @typedef {object} BellSource Reaches one run's bell, through the server or the kernel.
 * @property {() => Promise<BellState>} read
 * @property {(isOn: boolean) => Promise<BellState>} request
 */

const BELL_REFRESH_MS = 3000;

/** One run's bell. While it is on, it keeps checking whether it has rung. */
export class Bell {
  /** @type {BellState | undefined} */
  #state;
  #source;
  #onChange;
  #timer = 0;
  #isDisposed = false;
  /** Counts the requests, so that a slow answer cannot undo a later click. */
  #generation = 0;

  /** @param {string} runId @param {BellSource} source @param {() => void} onChange */
  constructor(runId, source, onChange) {
    this.runId = runId;
    this.#source = source;
    this.#onChange = onChange;
  }

  dispose() {
    this.#isDisposed = true;
    clearTimeout(this.#timer);
  }

  get isOn() {
    return isWatched(this.runId) || Boolean(this.#state?.is_requested);
  }

  /** What the bell will do, or an empty text while it is off. */
  get promise() {
    if (isWatched(this.runId)) return "This browser will tell you, if you keep the page open.";
    return this.isOn ? "You will be notified, even with this page closed." : "";
  }

  /** Never rejects, since the bell only shows its last known state while there is no contact. */
  async refresh() {
    const generation = ++this.#generation;
    const state = await this.#source.read().catch(() => this.#state);
    if (generation === this.#generation) this.#show(state);
  }

  /** Rejects with a message for the user if nobody could be notified. @param {boolean} isOn */
  async turn(isOn) {
    stopWatching(this.runId);
    let state = this.#state;
    try {
      state = await this.#source.read();
      if (state.can_notify) state = await this.#source.request(isOn);
      else if (isOn) await watchRun(this.runId, this.#source, state);
    } finally {
      this.#generation++;
      this.#show(state);
    }
  }

  /** @param {BellState | undefined} state */
  #show(state) {
    if (this.#isDisposed) return;
    this.#state = state;
    clearTimeout(this.#timer);
    if (this.isOn) this.#timer = setTimeout(() => this.refresh(), BELL_REFRESH_MS);
    this.#onChange();
  }
}
