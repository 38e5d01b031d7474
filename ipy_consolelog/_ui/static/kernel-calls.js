// Asks the kernel things. A request waits behind a running cell, perhaps for hours, so each has a
// short time-out, and once one has timed out no more are queued but for a rare probe.

import { SourceError } from "./protocol.js";

/**
 * @typedef {object} Model anywidget's.
 * @property {(name: string) => any} get
 * @property {(event: string, listener: (...details: any[]) => void) => void} on
 * @property {(event: string, listener: (...details: any[]) => void) => void} off
 * @property {(content: unknown) => void} send
 * @property {any} [widget_manager]
 */

const ANSWER_MS = 2500;
const LONGEST_PROBE_PAUSE_MS = 60_000;

export class KernelBusy extends SourceError {
  constructor() {
    super("The kernel is busy, and can answer only when its cell has ended.");
  }
}

export const randomName = () => Math.random().toString(36).slice(2);

/**
 * Calls `listener` when the kernel stops, starts or loses its connection. Only JupyterLab's and
 * Notebook's widget managers tell. Returns what undoes this.
 * @param {Model} model
 * @param {() => void} listener
 */
export function onUpheaval(model, listener) {
  const kernel = model.widget_manager?.kernel;
  /** @type {(_: unknown, status: string) => unknown} */
  const onStatus = (_, status) => status === "busy" || status === "idle" || listener();
  // A restart that another client has asked for shows only as this.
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

export class KernelCalls {
  #model;
  /** @type {Map<string, (reply: {result?: any, error?: string}, buffers: DataView[]) => void>} */
  #pending = new Map();
  /** Set while the kernel is not answering. @type {{at: number, pause: number} | undefined} */
  #probe;

  /** @param {Model} model */
  constructor(model) {
    this.#model = model;
    model.on("msg:custom", this.#onReply);
  }

  dispose() {
    this.#model.off("msg:custom", this.#onReply);
  }

  /** @param {string} op @param {object} values */
  tell(op, values = {}) {
    const id = randomName();
    this.#model.send({ id, op, arguments: values });
    return id;
  }

  /** @param {string} op @param {object} values @returns {Promise<any>} */
  async ask(op, values = {}, timeout = ANSWER_MS) {
    if (this.#probe) {
      this.#probeIfDue(this.#probe);
      throw new KernelBusy();
    }
    const id = this.tell(op, values);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#pending.delete(id);
        this.#probe ??= { at: Date.now(), pause: ANSWER_MS };
        reject(new KernelBusy());
      }, timeout);
      this.#pending.set(id, ({ result, error }, buffers) => {
        clearTimeout(timer);
        if (error) reject(new SourceError(error));
        else resolve(buffers?.[0] ?? result);
      });
    });
  }

  /** The request that timed out may have been lost. @param {{at: number, pause: number}} probe */
  #probeIfDue({ at, pause }) {
    if (Date.now() < at + pause) return;
    this.#probe = { at: Date.now(), pause: Math.min(2 * pause, LONGEST_PROBE_PAUSE_MS) };
    this.tell("ticket");
  }

  /** @type {(reply: {id: string, result?: unknown, error?: string}, buffers: DataView[]) => void} */
  #onReply = (reply, buffers) => {
    this.#probe = undefined;
    this.#pending.get(reply.id)?.(reply, buffers);
    this.#pending.delete(reply.id);
  };
}
