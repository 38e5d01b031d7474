// What the page and the server send each other about a notebook's cells. In a review, the page
// posts a PageCell for every code cell, and gets a ReviewResponse. It posts CellReports as things
// happen, with a FileReport when it has read or written the file. On the server,
// notebook_requests.py parses these, and notebook_answers.py makes the answers.

/**
 * @typedef {object} CellReport Something that happened to a cell, and that only the page knows.
 * @property {string} cell
 * @property {"queued" | "saved" | "partly saved" | "cleared" | "dismissed" | "undismissed"} state
 * @property {string} [request]
 * @property {string} [source]
 */

/**
 * One version of a notebook's file, as Jupyter's contents manager describes it.
 *
 * @typedef {{hash: string, modified: string}} FileVersion
 */

/**
 * @typedef {object} FileReport What the page has done with the file, and the version that it has.
 * @property {"loaded" | "saved" | "discarded" | "settings"} event
 * @property {string} hash
 * @property {string} modified
 * @property {boolean} autosave The server writes the file only if this is on.
 * @property {boolean} timing Whether `recordTiming` is on.
 * @property {FileVersion} [previous] The version that the page had before this save.
 * @property {boolean} [outputs_only] The user had changed nothing, so other pages take this save
 *   for one of our own writes.
 */

/**
 * How many cells the server filled in the file since a page last had it, and when it last did.
 *
 * @typedef {{cells: number, time: number}} SavedWhileAway
 */

/**
 * @typedef {object} NeverSavedCell A cell that was run, and never reached the file.
 * @property {string} id
 * @property {string} log
 * @property {string | null} source With secrets masked, or null if it was not recorded.
 * @property {string | null} after The id of the cell that ran before it.
 */

/**
 * @typedef {object} PageCell A cell as the page has it now.
 * @property {string} id
 * @property {string} source
 * @property {number | null} count
 * @property {boolean} is_empty
 * @property {object[]} [outputs]
 * @property {string} [receiving] The request that Jupyter itself delivers to the cell, if no
 *   message of it was missed.
 * @property {string} [filled_from] The request whose outputs Jupyter delivered to the cell, if
 *   some may be missing.
 * @property {string} [cursor] How far the cell has followed its execution.
 * @property {boolean} [wants_offer] Asks for the outputs of an offer.
 * @property {boolean} draws_widgets Whether it can have widgets live, in place of static outputs.
 * @property {boolean} has_widget_state Whether its notebook has `metadata.widgets`.
 */

/**
 * @typedef {object} OutputPatch What to do to a cell's outputs to bring them up to date.
 * @property {boolean} reset Whether to clear the cell first.
 * @property {{output: any, display: string | null}[]} outputs
 * @property {{display: string, data: object, metadata: object}[]} updates
 * @property {boolean} more Whether the server has more than fitted into this patch.
 */

/**
 * @typedef {"queued" | "running" | "ok" | "error" | "skipped" | "dropped" | "died" | "stopped"
 *   | "unknown"} ExecutionState
 */

/**
 * @typedef {object} Decision What the server wants done with one cell.
 * @property {string} id
 * @property {"compare" | "restore" | "offer" | "keep" | "update" | "watch"} action
 *   "compare" wants the cell's outputs first, "restore" fills the cell unasked, and "offer" leaves
 *   that to the user. "keep" says that the cell has everything, "update" continues from the
 *   cursor, and "watch" gives only the execution's state.
 * @property {string} request
 * @property {ExecutionState} state
 * @property {number | null} [count]
 * @property {string | null} [message] Why the kernel ended, if it did so before the execution did.
 * @property {"died" | "stopped"} [ended_by] How the kernel ended, if that dropped the request.
 * @property {Record<string, string>} [times] The cell's `metadata.execution`.
 * @property {string | null} [source] The code that ran, given only if the cell has other code now.
 *   Secrets are masked in it, and it is null if it was not recorded.
 * @property {boolean} [is_source_exact] Whether `source` was recorded with nothing masked.
 * @property {string | null} [reason] Why an offer is not restored unasked.
 * @property {number | null} [age] Seconds since the kernel last sent anything for the request.
 * @property {{text: string, password: boolean} | null} [prompt]
 * @property {OutputPatch | null} [patch]
 * @property {string} [cursor]
 * @property {Record<string, number[]>} [displays] Indexes of the cell's outputs, by display_id.
 */

/**
 * @typedef {object} ReviewResponse
 * @property {boolean} stands_back Whether another extension keeps the document, so that the page
 *   must not restore.
 * @property {string | null} trouble A warning about the kept outputs, for the notice.
 * @property {boolean} busy Whether any cell is running or queued.
 * @property {Decision[]} cells
 * @property {NeverSavedCell[]} unsaved
 * @property {string | null} written_hash The file's hash after our own writes, if nothing else has
 *   changed it since the version that the page has.
 */

/**
 * @typedef {object} KeptModel The last state of a widget's model.
 * @property {string} id
 * @property {Record<string, any>} state A large value is null here.
 * @property {Record<string, string>} [files] By key: the name of its large value.
 * @property {Record<string, true>} [masked] The keys whose values are not the kernel's own.
 */

/**
 * @typedef {object} WidgetsResponse
 * @property {Record<string, KeptModel>} models
 * @property {Record<string, unknown>} values The large values that the page lacks, by name.
 * @property {string[]} closed The widgets that were asked for, and that the kernel has closed.
 * @property {Record<string, {cursor: string, patch?: OutputPatch}>} contents By Output widget.
 */

/** @param {ExecutionState | undefined} state */
export const isQueuedOrRunning = (state) => state === "queued" || state === "running";
