// Reads a log through a widget's comm, for front ends that cannot reach our server extension.
// _ui/ipython/widget.py is the kernel's side.

import { startDownload } from "../shared/dom.js";
import { precedes, SourceError, withStartCursors } from "../shared/protocol.js";
import { LoadedLines } from "../viewer/loaded-lines.js";

/** @import { BellSource, BellState } from "../bell/bell.js" */
/** @import { LogStatus, LinePage, Query, Source } from "../shared/protocol.js" */

export const HEARTBEAT_MISSED_MS = 7000;
const IDLE_CHECK_MS = 30_000;
const SLOW_REQUEST_MS = 30_000;

/**
 * A Source that answers from the recent lines that the kernel pushes, and asks the kernel for
 * anything else.
 * @implements {Source}
 */
export class KernelSource {
  #model;
  #kernel;
  #pushed = new LoadedLines();
  #lastPushAt = 0;
  /**
   * When to check that a silent kernel is still there. It is 0 while such a check is unanswered.
   */
  #checkContactAt = 0;
  #stopWatching;
  #rewinds = 0;
  #rewound = false;
  #listener = () => {};

  /** @type {BellSource} */
  bell = {
    read: async () => {
      if (!this.#status.bell) throw new SourceError("The job's record cannot be read.");
      return this.#status.bell;
    },
    request: (on) =>
      this.#kernel.request("bell", { on }).catch((error) => {
        if (!(error instanceof KernelBusyError) || !on) throw error;
        const remedy = `Run: jupyter consolelog notify ${this.#status.id}`;
        throw new SourceError(`The kernel is busy, so the job has not been asked yet. ${remedy}`);
      }),
  };

  /** @param {WidgetModel} model */
  constructor(model) {
    this.#model = model;
    this.#kernel = new KernelRequests(model);
    this.#receivePush();
    model.on("change:_page", this.#receivePush);
    model.on("change:_status", this.#receivePush);
    // Check a little later and not at once, since a kernel that is shutting down may still answer.
    this.#stopWatching = onKernelDisruption(model, () => {
      this.#checkContactAt &&= Date.now() + HEARTBEAT_MISSED_MS;
    });
  }

  dispose() {
    this.#model.off("change:_page", this.#receivePush);
    this.#model.off("change:_status", this.#receivePush);
    this.#kernel.dispose();
    this.#stopWatching();
  }

  /** @param {() => void} listener */
  onPush(listener) {
    this.#listener = listener;
  }

  /** @param {Query} query @returns {Promise<LinePage>} */
  async read(query) {
    const loaded = query.q || query.markers ? undefined : this.#fromPushes(query);
    if (!loaded) return withStartCursors(await this.#kernel.request("read", query));
    if (query.before === undefined) await this.#checkContact();
    return loaded;
  }

  /** @param {string} q @param {string} [after] */
  count(q, after) {
    return this.#kernel.request("count", { q, after });
  }

  /**
   * Stops the job. The kernel accepts a stop only with a ticket that it has just issued, so a
   * request that waited behind a running cell cannot stop the job hours later.
   */
  async stop() {
    /** @type {(outcome: string) => (error: unknown) => never} */
    const explain = (outcome) => (error) => {
      if (!(error instanceof KernelBusyError)) throw error;
      const remedy = `Interrupt the cell, or run: jupyter consolelog stop ${this.#status.id}`;
      throw new SourceError(`The kernel is busy, so the job ${outcome}. ${remedy}`);
    };
    const ticket = await this.#kernel.request("ticket").catch(explain("was not stopped"));
    await this.#kernel.request("stop", { ticket }, SLOW_REQUEST_MS).catch(explain("may still run"));
  }

  /** @param {number} number @param {string} cursor */
  async cellText(number, cursor) {
    // This request has the short time-out, so the user soon learns if the kernel is busy.
    await this.#kernel.request("file name");
    return this.#kernel.request("cell text", { number, cursor }, SLOW_REQUEST_MS);
  }

  async download() {
    // This request has the short time-out, so the user soon learns if the kernel is busy.
    const name = await this.#kernel.request("file name");
    const contents = await this.#kernel.request("download", {}, SLOW_REQUEST_MS);
    const url = URL.createObjectURL(new Blob([contents]));
    startDownload(url, name);
    setTimeout(() => URL.revokeObjectURL(url), SLOW_REQUEST_MS);
  }

  /** @returns {LogStatus & {trouble?: string, heartbeat?: boolean, bell?: BellState}} */
  get #status() {
    return this.#model.get("_status");
  }

  #receivePush = () => {
    const { rewinds, ...sent } = this.#model.get("_page");
    const page = withStartCursors(sent);
    const loaded = this.#pushed;
    const overlaps =
      loaded.end && !precedes(loaded.end, page.start) && !precedes(page.end, loaded.end);
    if (loaded.end && rewinds !== this.#rewinds) this.#rewound = true;
    if (overlaps && rewinds === this.#rewinds) {
      loaded.append({
        ...page,
        lines: page.lines.filter((line) => precedes(loaded.end, line.cursor)),
      });
    } else {
      loaded.replace(page);
    }
    this.#rewinds = rewinds;
    this.#lastPushAt = Date.now();
    this.#checkContactAt = this.#lastPushAt + HEARTBEAT_MISSED_MS;
    this.#listener();
  };

  /**
   * Asks a silent kernel to push again, and throws if it does not answer. Pushes are lost without
   * any error while a laptop sleeps, so silence does not prove that the log is unchanged.
   */
  async #checkContact() {
    const { trouble, finished, heartbeat } = this.#status;
    if (trouble) throw new SourceError(trouble);
    if (finished && this.#pushed.atEnd) return;
    const lastPushAt = this.#lastPushAt;
    const userIsBack =
      navigator.userActivation?.isActive && Date.now() - lastPushAt > IDLE_CHECK_MS;
    if (Date.now() < this.#checkContactAt && !userIsBack) return;
    this.#checkContactAt = 0;
    await this.#kernel.request("resend").catch(() => {
      if (this.#lastPushAt !== lastPushAt) return;
      throw new SourceError("The kernel is not answering. The lines below may be out of date.");
    });
    this.#lastPushAt = Date.now();
    // An idle kernel sends no heartbeat, so that the server can cull it. For the same reason, the
    // page must not keep asking it.
    this.#checkContactAt ||= heartbeat ? this.#lastPushAt + HEARTBEAT_MISSED_MS : Infinity;
  }

  /**
   * Answers a query from the pushed lines, or returns undefined if the kernel must be asked.
   * @param {Query} query
   * @returns {LinePage | undefined}
   */
  #fromPushes({ after, before, limit = 0, skip }) {
    const { lines, start, end, atStart, atEnd } = this.#pushed;
    /** @type {(from: number, to: number) => LinePage} */
    const slice = (from, to) => ({
      lines: lines.slice(from, to),
      start: from ? lines[from - 1].cursor : start,
      end: to < lines.length ? lines[to].start : end,
      at_start: atStart && !from,
      at_end: atEnd && to >= lines.length,
      log: this.#status,
    });
    const upTo = (/** @type {string} */ cursor) =>
      lines.findLastIndex((line) => !precedes(cursor, line.cursor)) + 1;

    if (before !== undefined) {
      if (!precedes(start, before) || precedes(end, before)) {
        return atStart && before === start ? { ...slice(0, 0), end: before } : undefined;
      }
      return { ...slice(Math.max(0, upTo(before) - limit), upTo(before)), end: before };
    }
    if (after !== undefined && !limit) {
      return { ...slice(0, 0), start: after, end: after, at_end: !precedes(after, end) };
    }
    const missed = after !== undefined && precedes(after, start);
    const farBehind = after !== undefined && lines.length - upTo(after) > 2 * limit;
    if (after === undefined || this.#rewound || (skip && (missed || farBehind))) {
      this.#rewound = false;
      return slice(Math.max(0, lines.length - limit), lines.length);
    }
    if (missed) return undefined;
    const page = { ...slice(upTo(after), upTo(after) + limit), start: after };
    // Lines that were read by asking may have taken the viewer past the last pushed line.
    return precedes(page.end, after) ? { ...page, end: after } : page;
  }
}

// The rest of this file sends requests to the kernel and matches them with its replies.

/**
 * @typedef {object} WidgetModel The model that anywidget gives a widget.
 * @property {(name: string) => any} get
 * @property {(event: string, listener: (...details: any[]) => void) => void} on
 * @property {(event: string, listener: (...details: any[]) => void) => void} off
 * @property {(content: unknown) => void} send
 * @property {any} [widget_manager]
 */

const REPLY_TIMEOUT_MS = 2500;
const LONGEST_PROBE_PAUSE_MS = 60_000;

/** The kernel did not answer a request in time, most likely because a cell is running. */
class KernelBusyError extends SourceError {
  constructor() {
    super("The kernel is busy, and can answer only when its cell has ended.");
  }
}

export const randomName = () => Math.random().toString(36).slice(2);

/**
 * Calls `listener` when the kernel stops, starts or loses its connection. Only the widget managers
 * of JupyterLab and Notebook report this. Returns a function that stops listening.
 * @param {WidgetModel} model
 * @param {() => void} listener
 */
function onKernelDisruption(model, listener) {
  const kernel = model.widget_manager?.kernel;
  /** @type {(_: unknown, status: string) => unknown} */
  const onStatus = (_, status) => status === "busy" || status === "idle" || listener();
  // When another client restarts the kernel, this message is the only sign of it.
  /** @type {(_: unknown, message: any) => unknown} */
  const onMessage = (_, { header }) => header.msg_type === "shutdown_reply" && listener();
  const slots = [
    [kernel?.statusChanged, onStatus],
    [kernel?.iopubMessage, onMessage],
    [kernel?.connectionStatusChanged, listener],
    [kernel?.disposed, listener],
  ];
  for (const [signal, slot] of slots) signal?.connect?.(slot);
  return () => {
    for (const [signal, slot] of slots) signal?.disconnect?.(slot);
  };
}

/**
 * Sends requests to the kernel. A request waits behind a running cell, perhaps for hours, so each
 * has a short time-out. Once one has timed out, no more are queued, except for an occasional probe.
 */
export class KernelRequests {
  #model;
  /** @type {Map<string, (reply: {result?: any, error?: string}, buffers: DataView[]) => void>} */
  #pending = new Map();
  /** Set while the kernel is not answering. @type {{at: number, pause: number} | undefined} */
  #probe;

  /** @param {WidgetModel} model */
  constructor(model) {
    this.#model = model;
    model.on("msg:custom", this.#onReply);
  }

  dispose() {
    this.#model.off("msg:custom", this.#onReply);
  }

  /** @param {string} op @param {object} values */
  send(op, values = {}) {
    const id = randomName();
    this.#model.send({ id, op, arguments: values });
    return id;
  }

  /** @param {string} op @param {object} values @returns {Promise<any>} */
  async request(op, values = {}, timeout = REPLY_TIMEOUT_MS) {
    if (this.#probe) {
      this.#probeIfDue(this.#probe);
      throw new KernelBusyError();
    }
    const id = this.send(op, values);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#pending.delete(id);
        this.#probe ??= { at: Date.now(), pause: REPLY_TIMEOUT_MS };
        reject(new KernelBusyError());
      }, timeout);
      this.#pending.set(id, ({ result, error }, buffers) => {
        clearTimeout(timer);
        if (error) reject(new SourceError(error));
        else resolve(buffers?.[0] ?? result);
      });
    });
  }

  /**
   * Sends a harmless request now and then, since the one that timed out may have been lost, and
   * only a reply shows that the kernel is free again.
   * @param {{at: number, pause: number}} probe
   */
  #probeIfDue({ at, pause }) {
    if (Date.now() < at + pause) return;
    this.#probe = { at: Date.now(), pause: Math.min(2 * pause, LONGEST_PROBE_PAUSE_MS) };
    this.send("ticket");
  }

  /** @type {(reply: {id: string, result?: unknown, error?: string}, buffers: DataView[]) => void} */
  #onReply = (reply, buffers) => {
    this.#probe = undefined;
    this.#pending.get(reply.id)?.(reply, buffers);
    this.#pending.delete(reply.id);
  };
}
