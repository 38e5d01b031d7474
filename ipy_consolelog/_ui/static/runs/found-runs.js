// Fetches the runs that the standalone page lists. No DOM.
//
// The server does a bounded piece of work for each request, so a search ends when the page stops
// asking.

import { messageOf, SourceError } from "../shared/protocol.js";
import { GROUP_HEADINGS } from "./listing.js";

/** @import { PageState } from "./address.js" */
/** @import { LogStatus } from "../shared/protocol.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

/**
 * @typedef {object} RunExtras What the server adds to a run's status for this list.
 * @property {string} label The run's command, or the part of it that differs from similar runs'
 *   commands.
 * @property {string} folder The end of its folder, if runs of its script around it have another.
 * @property {string} rank_tag
 * @property {string | null} launch A key that all ranks of one distributed launch share.
 * @property {{text: string, cursor: string, cell: string | null}[]} matches The first few lines
 *   that match the search, each with the name of the cell that printed it.
 *
 * @typedef {LogStatus & RunExtras} Run
 *
 * @typedef {object} RunsResponse
 * @property {Run[]} runs A run with a long log may come again in the next response, with more
 *   matches.
 * @property {Run[]} [running] Every running run that fits. It is absent in a search.
 * @property {string[]} [unread] Why logs could not be searched.
 * @property {number} [searched] How many logs this request finished searching.
 * @property {string | null} next The `after` of the next request, or null at the end.
 */

const RUNS_AT_ONCE = 50;

/** The runs that fit one set of filters and one search text, newest first. */
export class FoundRuns {
  /** @type {Run[]} */
  runs = [];
  /**
   * The running runs, however old they are, since a long run must stay in the list.
   * @type {Run[]}
   */
  running = [];
  /** @type {string[]} */
  unread = [];
  searched = 0;
  errorMessage = "";
  /** Whether the server has refused the filters. */
  isRefused = false;
  isBusy = false;
  /** @type {RunsResponse["next"] | undefined} */
  next;

  #wantedCount = 0;
  #api;
  #draw;

  /** @param {ServerApi} api @param {PageState} criteria @param {() => void} draw */
  constructor(api, criteria, draw) {
    this.#api = api;
    this.criteria = criteria;
    this.#draw = draw;
  }

  /** The runs as they are listed: in one section for a search, or else in one for each group. */
  get sections() {
    if (this.criteria.q) return [this.runs];
    const isRunning = new Set(this.running.map((run) => run.id));
    const all = [...this.running, ...this.runs.filter((run) => !isRunning.has(run.id))];
    const inGroup = (/** @type {string} */ group) =>
      all.filter((run) => run._state.group === group);
    return Object.keys(GROUP_HEADINGS).map(inGroup);
  }

  stop() {
    this.#wantedCount = 0;
  }

  more() {
    this.#wantedCount = this.runs.length + RUNS_AT_ONCE;
    return this.#fetchOlder();
  }

  /** Brings the states up to date and, unless this is a search, adds the runs that are new. */
  async refresh() {
    if (this.isBusy || this.isRefused) return;
    if (this.#wantsMore) return this.#fetchOlder();
    if (this.criteria.q && this.runs.every((run) => run.finished)) return this.#draw();
    await this.#recordingErrors(async () => {
      const { q, ...filters } = this.criteria;
      const newest = await this.#api.runs({ ...filters, limit: RUNS_AT_ONCE });
      this.running = newest.running ?? [];
      if (!q) this.#mergeNewest(newest);
      const fresh = new Map(this.running.map((run) => [run.id, run]));
      for (const run of this.runs.filter((each) => !each.finished)) {
        const { label, folder, matches } = run;
        const status = fresh.get(run.id) ?? (await this.#statusOf(run));
        Object.assign(run, status, { label, folder, matches });
      }
    });
    this.#draw();
  }

  get #wantsMore() {
    return this.next !== null && this.runs.length < this.#wantedCount;
  }

  async #fetchOlder() {
    if (this.isBusy) return;
    this.isBusy = true;
    this.#draw();
    await this.#recordingErrors(async () => {
      while (this.#wantsMore) {
        const after = this.next ?? undefined;
        this.#append(await this.#api.runs({ ...this.criteria, after, limit: RUNS_AT_ONCE }));
        if (this.#wantsMore) this.#draw();
      }
    });
    this.isBusy = false;
    this.#draw();
  }

  /** @param {Run} run */
  #statusOf(run) {
    return this.#api.status(run.id ?? "").catch((error) => {
      if (!(error instanceof SourceError && error.isPermanent)) throw error;
      this.runs = this.runs.filter((each) => each !== run); // The run has been deleted.
    });
  }

  /** @param {RunsResponse} answer */
  #append({ runs, running = this.running, unread = [], searched = 0, next }) {
    this.running = running;
    for (const run of runs) {
      const last = this.runs.at(-1);
      if (last?.id === run.id) run.matches.unshift(...(this.runs.pop()?.matches ?? []));
      this.runs.push(run);
    }
    this.unread.push(...unread);
    this.searched += searched;
    this.next = next;
  }

  /**
   * Replaces the newest runs. The older ones are kept only if they overlap with these, so that the
   * list never has a gap.
   * @param {RunsResponse} answer
   */
  #mergeNewest({ runs, next }) {
    // A request for older runs is under way, and its answer must continue the present list.
    if (this.isBusy) return;
    const overlapIndex =
      next === null ? -1 : this.runs.findIndex((run) => run.id === runs.at(-1)?.id);
    if (overlapIndex < 0) this.next = next;
    this.runs = overlapIndex < 0 ? runs : [...runs, ...this.runs.slice(overlapIndex + 1)];
  }

  /** @param {() => Promise<void>} work */
  async #recordingErrors(work) {
    try {
      await work();
      this.errorMessage = "";
    } catch (error) {
      this.errorMessage = messageOf(error);
      this.isRefused = error instanceof SourceError && error.isPermanent;
    }
  }
}
