// Saves a notebook when `jupyter consolelog wait` asks for that. server/page_saves.py is the
// server's half. The request is repeated every second for as long as the file is stale, so a page
// that is not ready simply lets one pass.

/** @import { NotebookFile } from "./file.js" */
/** @import { SaveGuard } from "./saving.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

const SCHEMA_ID = "https://events.jupyter.org/ipy_consolelog/save_request/v1";
// A tab that only watches lets the one with the user's changes go first.
const WATCHING_TAB_DELAY_MS = 1000;
// This outlasts the server's pause between turns, so that another tab gets the next one.
const PAUSE_AFTER_TURN_MS = 4000;

/**
 * @typedef {object} RequestedSaveHost What a requested save needs from its notebook.
 * @property {() => Promise<boolean>} hasAllOutputs Restores what the page has missed, and says
 *   whether every cell now has all that its kernel has sent.
 * @property {() => Promise<void>} deliverReports
 */

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @typedef {{schema_id: string, path?: string, kernel?: string}} JupyterEvent */

/** One for each open notebook of this page. @type {Set<(event: JupyterEvent) => void>} */
const listeners = new Set();
/** The event manager that they all hear. @type {any} */
let ownEvents;

/**
 * Opens a new socket for events, in place of our last. A socket may die silently while the laptop
 * sleeps, and since nothing is sent on this kind, neither we nor Jupyter would ever notice.
 * @param {any} jupytersEvents Jupyter's own event manager.
 */
function openEventStream(jupytersEvents) {
  ownEvents?.dispose();
  ownEvents = new jupytersEvents.constructor({ serverSettings: jupytersEvents.serverSettings });
  ownEvents.stream.connect((/** @type {unknown} */ _, /** @type {JupyterEvent} */ event) => {
    for (const listener of listeners) listener(event);
  });
}

/** Listens to Jupyter's event stream for requests to save one notebook. */
export class RequestedSaver {
  #isAnswering = false;
  #api;
  #context;
  #file;
  #guard;
  #host;

  /**
   * @param {ServerApi} api
   * @param {any} context
   * @param {NotebookFile} file
   * @param {SaveGuard} guard
   * @param {RequestedSaveHost} host
   */
  constructor(api, context, file, guard, host) {
    this.#api = api;
    this.#context = context;
    this.#file = file;
    this.#guard = guard;
    this.#host = host;
  }

  /** @param {any} events Jupyter's event manager. @param {AbortSignal} lifetime */
  listen(events, lifetime) {
    const { sessionContext } = this.#context;
    const onEvent = (/** @type {JupyterEvent} */ { schema_id: schema, path, kernel }) => {
      const ownKernel = sessionContext.session?.kernel?.id;
      const isOurs = schema === SCHEMA_ID && path === this.#context.path && kernel === ownKernel;
      if (!isOurs || this.#isAnswering || !this.#file.settings.autosave) return;
      this.#isAnswering = true;
      this.#answer(ownKernel)
        .catch(() => {}) // `wait` says why the file is still stale.
        .finally(() => {
          this.#isAnswering = false;
        });
    };
    // The server counts on this page for as long as its kernel's socket works, so the two sockets
    // are opened together.
    const onConnectionChanged = (/** @type {unknown} */ _, /** @type {unknown} */ status) => {
      if (status === "connected") openEventStream(events);
    };
    onConnectionChanged(null, sessionContext.session?.kernel?.connectionStatus);
    listeners.add(onEvent);
    sessionContext.connectionStatusChanged.connect(onConnectionChanged);
    lifetime.addEventListener("abort", () => {
      listeners.delete(onEvent);
      sessionContext.connectionStatusChanged.disconnect(onConnectionChanged);
    });
  }

  /** @param {string} kernel */
  async #answer(kernel) {
    const context = this.#context;
    const send = (/** @type {string} */ step) =>
      this.#api.post("_save", { path: context.path, kernel, step });
    if (!this.#file.isChangedByUser) await sleep(WATCHING_TAB_DELAY_MS);
    if (context.isDisposed || !(await this.#host.hasAllOutputs())) return;
    if (!(await send("begin")).has_turn) return;
    try {
      await this.#guard.saveEarly(() => context.model.dirty);
      await this.#host.deliverReports();
    } finally {
      await send("end");
      await sleep(PAUSE_AFTER_TURN_MS);
    }
  }
}
