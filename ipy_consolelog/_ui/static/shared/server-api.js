// Talks to our Jupyter server extension, which answers whether the kernel is idle, busy or dead.

import { startDownload } from "./dom.js";
import { MAX_LINE_CHARS, SourceError, withStartCursors } from "./protocol.js";

/** @import { LogStatus, Source } from "./protocol.js" */

// A browser allows six connections to a server, and Jupyter needs its share of them.
const MAX_REQUESTS = 3;
const TIMEOUT_MS = 20_000;
const LONGEST_TIMEOUT_MS = 320_000;
// Browsers allow requests that outlive their page only 64 kB in total.
const KEEPALIVE_BYTES = 30_000;
const UNREACHABLE = "Connection lost. The view will catch up when it is back.";

/** @typedef {Record<string, string | number | boolean | undefined>} QueryParameters */

/**
 * @typedef {object} Protection Whether a kernel is recorded. Its sentences have code in backticks.
 * @property {"recorded" | "only logged" | "starting" | "unrecorded" | "unknown"} state
 * @property {string} cause
 * @property {string} remedy
 */

/** @returns {never} */
function throwUnreachable() {
  throw new SourceError(UNREACHABLE);
}

/**
 * Parses a response's body. A body that is not JSON is a proxy's error page, so it means that the
 * server is unreachable.
 * @param {Response} response
 */
const jsonOf = (response) => response.json().catch(throwUnreachable);

/**
 * The client of our HTTP routes. It limits concurrent reads, and turns failures into SourceErrors.
 */
export class ServerApi {
  #send;
  #activeGets = 0;
  #postTimeout = TIMEOUT_MS;
  /** @type {((value?: unknown) => void)[]} */
  #waitingGets = [];

  /**
   * @param {string} baseUrl The server's base URL, ending in a slash.
   * @param {(url: string, init: RequestInit) => Promise<Response>} send Like `fetch`, but adds the
   *   credentials.
   */
  constructor(baseUrl, send) {
    this.root = `${baseUrl}consolelog`;
    this.#send = send;
  }

  /** @param {QueryParameters} filters @returns {Promise<{logs: LogStatus[], total: number}>} */
  list(filters = {}) {
    return this.#get("logs", filters);
  }

  /**
   * @param {QueryParameters} criteria
   * @returns {Promise<import("../runs/found-runs.js").RunsResponse>}
   */
  runs(criteria) {
    return this.#get("_runs", criteria);
  }

  /** @param {string} id @returns {Promise<LogStatus>} */
  status(id) {
    return this.#get(`logs/${encodeURIComponent(id)}`, {});
  }

  /** @param {string} kernelId @returns {Promise<Protection>} */
  protection(kernelId) {
    return this.#get(`_kernels/${encodeURIComponent(kernelId)}`, {});
  }

  /** @param {string} id @returns {Source["bell"]} */
  bell(id) {
    const route = `logs/${encodeURIComponent(id)}/_bell`;
    return {
      read: () => this.#get(route, {}),
      request: (on) => this.#request("POST", route, { on }),
    };
  }

  /** @param {string} id @returns {Source} */
  source(id) {
    const log = `logs/${encodeURIComponent(id)}`;
    const pageUrlOf = (/** @type {string} */ log) => `${this.root}?${new URLSearchParams({ log })}`;
    return {
      pageUrl: pageUrlOf(id),
      pageUrlOf,
      bell: this.bell(id),
      notebook: () => this.#get(`${log}/_notebook`, {}),
      read: async (query) => {
        const route = query.q || query.markers ? "search" : "lines";
        const page = await this.#get(`${log}/${route}`, { ...query, max_chars: MAX_LINE_CHARS });
        return withStartCursors(page);
      },
      count: (q, after) => this.#get(`${log}/count`, { q, after }),
      cellText: async (number, cursor) =>
        (await this.#get(`${log}/_cell`, { number, cursor })).text,
      keptOutputs: {
        cells: (since, until) => this.#get(`${log}/cells`, { since, until }),
        image: (execution, time) => this.#get(`${log}/image`, { execution, time }),
      },
      // A stop is never queued or retried: if it cannot be sent now, it must not stop the job
      // later.
      stop: () =>
        this.#request("POST", `${log}/stop`, {}).catch((error) => {
          const outcomeUnknown = "The server didn't answer, so the job may not have been stopped.";
          throw error.message === UNREACHABLE ? new SourceError(outcomeUnknown) : error;
        }),
      download: async () => {
        // Try the request first, because a browser does not show why the server refused a download.
        const probe = await this.#fetchOk("GET", `${log}/download`, {});
        await probe.body?.cancel();
        const xsrf = document.cookie.match(/\b_xsrf=([^;]*)/)?.[1];
        startDownload(this.#url(`${log}/download`, { _xsrf: xsrf }), "");
      },
    };
  }

  /** @param {string} route @param {object} content @param {boolean} outlivesPage */
  async post(route, content, outlivesPage = false) {
    const body = JSON.stringify(content);
    const keepalive = outlivesPage && new Blob([body]).size < KEEPALIVE_BYTES;
    const signal = AbortSignal.timeout(this.#postTimeout);
    try {
      return await this.#request("POST", route, {}, { body, keepalive, signal });
    } finally {
      // Allow more time after a time-out, or one large plot on a slow connection would never
      // arrive.
      const longer = Math.min(2 * this.#postTimeout, LONGEST_TIMEOUT_MS);
      this.#postTimeout = signal.aborted ? longer : TIMEOUT_MS;
    }
  }

  /** @param {string} route @param {QueryParameters} parameters */
  #url(route, parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    return `${this.root}/api/v1/${route}${query.size ? "?" : ""}${query}`;
  }

  /** @param {string} route @param {QueryParameters} parameters */
  async #get(route, parameters) {
    if (this.#activeGets < MAX_REQUESTS) this.#activeGets++;
    else await new Promise((resolve) => this.#waitingGets.push(resolve));
    try {
      return await this.#request("GET", route, parameters);
    } finally {
      const next = this.#waitingGets.shift();
      if (next) next();
      else this.#activeGets--;
    }
  }

  /** @param {string} method @param {string} route @param {QueryParameters} parameters */
  async #request(method, route, parameters, init = {}) {
    return jsonOf(await this.#fetchOk(method, route, parameters, init));
  }

  /** @param {string} method @param {string} route @param {QueryParameters} parameters */
  async #fetchOk(method, route, parameters, init = {}) {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const url = this.#url(route, parameters);
    const response = await this.#send(url, { method, signal, ...init }).catch(throwUnreachable);
    if (response.ok) return response;
    const body = await jsonOf(response);
    if (response.status === 403) {
      throw new SourceError(
        "The server refused the request. Your login may have expired: reload the page.",
        true,
      );
    }
    throw new SourceError(body?.message ?? UNREACHABLE, [400, 404].includes(response.status));
  }
}
