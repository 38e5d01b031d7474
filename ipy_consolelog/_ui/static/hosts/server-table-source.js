// Reads a table of jobs through our server extension, with one request for all its rows.

import { messageOf, SourceError } from "../shared/protocol.js";
import { Viewer } from "../viewer/viewer.js";

/** @import { TableSource, TableState } from "../runs/job-table.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

const TABLE_POLL_MS = 1000;
const SLOWEST_TABLE_POLL_MS = 15_000;

/**
 * Polls the server while the table is in sight and may still change.
 * @implements {TableSource}
 */
export class ServerTableSource {
  #api;
  #jobs;
  #wantsAllRows = false;
  /** @type {TableState | undefined} */
  #state;
  /** Whether the latest answer was for other jobs or fewer rows than are wanted now. */
  #needsRead = true;
  #wake = () => {};

  /** @param {ServerApi} api @param {string[]} jobs The references that the output has. */
  constructor(api, jobs) {
    this.#api = api;
    this.#jobs = jobs;
  }

  /** @param {string[]} jobs */
  set jobs(jobs) {
    this.#jobs = jobs;
    this.#readSoon();
  }

  async isOnServer() {
    try {
      return (await this.#read()).has_records;
    } catch (error) {
      // After a temporary failure, assume that the server has the jobs. `follow` keeps retrying.
      return !(error instanceof SourceError && error.isPermanent);
    }
  }

  /** @type {TableSource["follow"]} */
  async follow(draw, node, signal) {
    let isOnScreen = false;
    const visibility = new IntersectionObserver((entries) => {
      isOnScreen = entries.at(-1)?.isIntersecting ?? false;
      this.#wake();
    });
    visibility.observe(node);
    document.addEventListener("visibilitychange", () => this.#wake(), { signal });
    draw(this.#state, "");
    while (!signal.aborted) {
      const started = performance.now();
      if (isOnScreen && !document.hidden && (this.#needsRead || !this.#state?.is_final)) {
        const error = await this.#read().then(() => "", messageOf);
        draw(this.#state, error);
      }
      // A table of thousands of jobs must not take more than a tenth of the server's time.
      const busyPause = Math.min(10 * (performance.now() - started), SLOWEST_TABLE_POLL_MS);
      // Once every job has ended, only a lost one can change, and it seldom does.
      const pause = this.#state?.finished && !this.#needsRead ? SLOWEST_TABLE_POLL_MS : busyPause;
      await new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
        setTimeout(resolve, Math.max(pause, TABLE_POLL_MS));
      });
    }
    visibility.disconnect();
  }

  showAllRows() {
    this.#wantsAllRows = true;
    this.#readSoon();
  }

  /** @param {string} id */
  openLog(id) {
    return new Viewer(this.#api.source(id));
  }

  #readSoon() {
    this.#needsRead = true;
    this.#wake();
  }

  async #read() {
    const [jobs, all] = [this.#jobs, this.#wantsAllRows];
    /** @type {TableState} */
    const state = await this.#api.post(`_jobs?all=${all}`, { jobs });
    this.#state = state;
    this.#needsRead = jobs !== this.#jobs || all !== this.#wantsAllRows;
    return state;
  }
}
