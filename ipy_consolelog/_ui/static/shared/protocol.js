// shared/ holds what several of the other folders use, and imports from none of them at run time.
// Start reading here: this file has the types of what a viewer reads, whether it comes from the
// server or from the kernel. docs/http-api.md describes the same data.
//
//   server-api.js              The client of our HTTP routes.
//   dom.js, keys.js, links.js  Elements, keyboard shortcuts and links.
//   wording.js                 Counts, times and states as text.
//   theme.css                  Colours and controls.

/**
 * @typedef {object} Style
 * @property {number | string} [color] One of the 16 terminal colours, or "#rrggbb".
 * @property {number | string} [background]
 * @property {boolean} [bold]
 * @property {boolean} [dim]
 * @property {boolean} [italic]
 * @property {boolean} [underline]
 * @property {boolean} [strike]
 * @property {boolean} [inverse]
 *
 * @typedef {object} LineContent
 * @property {string} kind
 * @property {string | null} time
 * @property {string} text
 * @property {[string, Style][]} [spans]
 * @property {number} [omitted] How many characters were cut from the end.
 * @property {string | null} [_excerpt] From a search: the text around a match in what was cut.
 * @property {{keyword: string, fields: Record<string, string>}} [marker]
 *
 * @typedef {LineContent & {start: string, cursor: string}} Line The cursors before and after it.
 *
 * @typedef {object} LogStatus
 * @property {string | null} id
 * @property {"session" | "job" | "file" | "unknown"} type
 * @property {string} runner
 * @property {string} name
 * @property {string} _title Its name, or its command.
 * @property {string | null} notebook Its path now.
 * @property {string | null} _command_line Quoted for a shell.
 * @property {string | null} cwd
 * @property {string | null} python
 * @property {string | null} git_commit
 * @property {number | null} rank
 * @property {number | null} _began When it left a cluster's queue, else `created`.
 * @property {string | null} _slurm_id
 * @property {string | null} _submitted_by The id of the session that submitted this job.
 * @property {string | null} _submitted_from That session's notebook.
 * @property {string | null} host
 * @property {number | null} pid
 * @property {string} path
 * @property {"PENDING" | "RUNNING" | "SUCCEEDED" | "FAILED" | "STOPPED" | "LOST" | null} status
 * @property {boolean} finished
 * @property {string} message
 * @property {string | null} incomplete Why the log lacks something.
 * @property {string | null} error The exception that ended it, or failed its last cell.
 * @property {boolean} _stoppable
 * @property {number | null} exit_code
 * @property {number | null} created
 * @property {number | null} ended
 * @property {number | null} last_output
 * @property {number} now The clock of the machine that holds the log.
 * @property {{n?: number, id?: string, started?: number} | null} cell
 * @property {Record<string, string | number> | null} death
 * @property {string | null} kernel_id
 * @property {LineContent[]} live
 *
 * @typedef {object} LinePage
 * @property {Line[]} lines
 * @property {string} start
 * @property {string} end
 * @property {boolean} at_start
 * @property {boolean} at_end
 * @property {LogStatus} log Read before the lines, so `finished` and `at_end` mean drained.
 *
 * @typedef {object} Query With neither `after` nor `before`, the last lines.
 * @property {string} [after]
 * @property {string} [before]
 * @property {number} [limit]
 * @property {boolean} [skip] Give the last lines instead, if `after` is far behind.
 * @property {string} [q] Only lines that hold this text.
 * @property {boolean} [markers] Only our own lines.
 *
 * @typedef {object} Execution
 * @property {number} number
 * @property {string} state
 * @property {number} started
 * @property {string} title
 * @property {number[]} images The time of each.
 * @property {string | null} gone Why some or all of its outputs are missing.
 *
 * @typedef {{executions: Execution[], queued: string[], trouble: string | null}} ExecutionList
 *
 * @typedef {object} KeptOutputs Only a server has these.
 * @property {(since?: number, until?: number) => Promise<ExecutionList>} cells
 * @property {(execution: number, time: number) => Promise<{url: string}>} image
 *
 * @typedef {object} Source
 * @property {(query: Query) => Promise<LinePage>} read
 * @property {(q: string, after?: string) => Promise<{count: number, end: string, at_end: boolean}>} count
 * @property {() => Promise<unknown>} stop
 * @property {() => Promise<void>} download
 * @property {(listener: () => void) => void} [onPush]
 * @property {KeptOutputs} [keptOutputs]
 * @property {string} [pageUrl] Where the log has a page of its own.
 * @property {(id: string) => string} [pageUrlOf] Where another log has.
 * @property {() => Promise<{path: string, url: string}>} [notebook] Both empty if Jupyter cannot open it.
 */

export const LOG_START = "0-0-0";

/** Longer lines are cut for display, since a browser lays them out very slowly. */
export const MAX_LINE_CHARS = 5000;

/** A failure whose message is fit to show. Asking again cannot mend a `isPermanent` one. */
export class SourceError extends Error {
  /** @param {string} message */
  constructor(message, isPermanent = false) {
    super(message);
    this.isPermanent = isPermanent;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** A cursor is PART-OFFSET-STAMP, and may add -LINE. @param {string} one @param {string} other */
export function precedes(one, other) {
  const [part, offset, , line = 0] = one.split("-");
  const [otherPart, otherOffset, , otherLine = 0] = other.split("-");
  return (+part - +otherPart || +offset - +otherOffset || +line - +otherLine) < 0;
}

/** Only the cursor after each line is sent. This adds the one before it. @param {LinePage} page */
export function withStartCursors(page) {
  const startOf = (/** @type {number} */ index) => page.lines[index - 1]?.cursor ?? page.start;
  return { ...page, lines: page.lines.map((line, index) => ({ ...line, start: startOf(index) })) };
}

/** Seconds since the epoch. @param {LineContent | undefined} line */
export const timeOf = (line) => (line?.time ? Date.parse(line.time) / 1000 : undefined);
