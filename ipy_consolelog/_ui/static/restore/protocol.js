// What a page and the server say to each other about a notebook's cells. The server decides; the
// page reports what only it knows, and paints what it is given.

/**
 * @typedef {object} Note
 * @property {string} cell
 * @property {"queued" | "saved" | "partly saved" | "cleared" | "dismissed"} state
 * @property {string} [request]
 * @property {string} [source]
 */

/**
 * @typedef {object} CellReport
 * @property {string} id
 * @property {string} source
 * @property {number | null} count
 * @property {boolean} empty
 * @property {object[]} [outputs]
 * @property {string} [owned] The request that this page receives itself, unbroken.
 * @property {string} [holds] The request whose outputs this page put in the cell.
 * @property {string} [cursor]
 * @property {boolean} [take] Asks for the paint of an offer.
 */

/**
 * @typedef {object} OutputPatch
 * @property {boolean} reset
 * @property {{output: any, display: string | null}[]} outputs
 * @property {{display: string, data: object, metadata: object}[]} updates
 * @property {boolean} more
 */

/**
 * @typedef {"queued" | "running" | "ok" | "error" | "skipped" | "dropped" | "died" | "stopped"
 *   | "unknown"} ExecutionState
 */

/**
 * @typedef {object} Decision
 * @property {string} id
 * @property {"ask" | "restore" | "offer" | "current" | "update" | "watch"} action
 * @property {string} request
 * @property {ExecutionState} state
 * @property {number | null} [count]
 * @property {string | null} [message]
 * @property {string | null} [reason]
 * @property {number | null} [age] Seconds since the kernel last sent anything for the request.
 * @property {{text: string, password: boolean} | null} [prompt]
 * @property {OutputPatch | null} [paint]
 * @property {string} [cursor]
 * @property {Record<string, number[]>} [displays]
 */

/**
 * @typedef {object} ReviewResponse
 * @property {boolean} stands_back
 * @property {string | null} trouble
 * @property {boolean} busy
 * @property {Decision[]} cells
 * @property {{id: string, log: string}[]} unsaved Cells that were run, and never reached the file.
 */

/** @param {ExecutionState | undefined} state */
export const isQueuedOrRunning = (state) => state === "queued" || state === "running";
