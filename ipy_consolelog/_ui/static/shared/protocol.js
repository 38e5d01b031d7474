// shared/ holds what several of the other folders use, and imports from none of them at run time.
// Start reading here: this file has the types of what a viewer reads, whether it comes from the
// server or from the kernel. docs/http-api.md describes the same data.
//
//   server-api.js              The client of our HTTP routes.
//   dom.js, keys.js, links.js  Elements, keyboard shortcuts and links.
//   wording.js                 Counts, times and names as text.
//   theme.css                  Colours and controls.

/** @import { IconName } from "./dom.js" */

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
 * @property {string | null} [_excerpt] Only in search results: the text around a match that lies in
 *   the part that was cut.
 * @property {{keyword: string, fields: Record<string, string>}} [marker]
 * @property {string | null} [_sentence] A marker in words. For a cell's marker it is the cell's name,
 *   such as "In [2]".
 *
 * @typedef {LineContent & {start: string, cursor: string}} Line A line, with the cursors before and
 *   after it.
 *
 * @typedef {object} Remark Something about a run that its label does not tell.
 * @property {"message" | "error" | "last line" | "incomplete"} topic
 * @property {IconName} look
 * @property {string} text
 *
 * @typedef {object} Fact A few words on what a run is doing, which a time may follow.
 * @property {"cell" | "input" | "queue" | "quiet" | "idle" | "batch"} topic
 * @property {string} text
 * @property {number | null} since The time that has passed since this follows the text.
 * @property {number} min_seconds The fact is left out until that much has passed.
 * @property {number | null} at This time of day follows the text.
 *
 * @typedef {object} RunState A run's state in words, from `page_state` in _ui/presenter.py. The
 *   words may quote the user's text, so they are only ever inserted as text.
 * @property {string} label Such as "Running" or "Cell failed".
 * @property {IconName} look
 * @property {string[]} tags Words that follow the label where there is no space for remarks.
 * @property {"working" | "pending" | "idle" | "finished"} group The run's part of a list.
 * @property {string} script What the run shares with the other runs of its script.
 * @property {Fact[]} doing
 * @property {string} progress A running run's last line, or its bar's label and numbers.
 * @property {number | null} share_done How much of that bar is done, from 0 to 1.
 * @property {string} cause The signal or the exit code of a run that has failed.
 * @property {string[]} facts What the viewer's header shows, such as the exit code.
 * @property {string} recorded_by Set if the server records the kernel, with what it cannot see.
 * @property {Remark[]} remarks The sentences under the log.
 * @property {Remark[]} row_remarks The shorter ones for the run's row in a list.
 * @property {string | null} running_cell That cell's name, such as "In [2]".
 * @property {string} no_lines What to show if the log has no lines.
 *
 * @typedef {object} LogStatus
 * @property {RunState} _state
 * @property {string | null} id
 * @property {"session" | "job" | "file" | "unknown"} type
 * @property {string} runner
 * @property {string} name
 * @property {string} _title The run's name, or else its command.
 * @property {string | null} notebook The notebook's present path.
 * @property {string | null} _command_line The command, quoted for a shell.
 * @property {string | null} cwd
 * @property {string | null} python
 * @property {string | null} git_commit
 * @property {number | null} rank
 * @property {number | null} _began When the job left a cluster's queue, or else `created`.
 * @property {string | null} _submitted_by The id of the session that submitted this job.
 * @property {string | null} _submitted_from That session's notebook.
 * @property {string | null} host
 * @property {number | null} pid
 * @property {string} path
 * @property {"PENDING" | "RUNNING" | "SUCCEEDED" | "FAILED" | "STOPPED" | "LOST" | null} status
 * @property {boolean} finished
 * @property {string} message
 * @property {string | null} incomplete Why the log lacks something.
 * @property {string | null} error The exception that ended the run or made its last cell fail.
 * @property {boolean} _stoppable
 * @property {number | null} exit_code
 * @property {number | null} created
 * @property {number | null} ended
 * @property {number | null} last_output
 * @property {number} now The clock of the machine that holds the log.
 * @property {{n?: number, id?: string, started?: number, first_line?: string} | null} cell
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
 * @property {LogStatus} log The status is read before the lines, so if it is `finished` and the
 *   page is `at_end`, no more lines will come.
 *
 * @typedef {object} Query With neither `after` nor `before`, it asks for the last lines.
 * @property {string} [after]
 * @property {string} [before]
 * @property {number} [limit]
 * @property {boolean} [skip] Give the last lines instead, if `after` is far behind.
 * @property {string} [q] Only lines that hold this text.
 * @property {boolean} [markers] Only marker lines, such as the start and end of a cell.
 *
 * @typedef {object} Execution
 * @property {number} number
 * @property {string} state
 * @property {number} started
 * @property {string} title
 * @property {number[]} images The timestamp of each image.
 * @property {string | null} gone Why some or all of its outputs are missing.
 *
 * @typedef {{executions: Execution[], queued: string[], trouble: string | null}} ExecutionList
 *
 * @typedef {object} KeptOutputs Reads a kernel's kept outputs. Only the server's source can.
 * @property {(since?: number, until?: number) => Promise<ExecutionList>} cells
 * @property {(execution: number, time: number) => Promise<{url: string}>} image
 *
 * @typedef {object} Source Where a viewer reads one log from: the server or the kernel.
 * @property {(query: Query) => Promise<LinePage>} read
 * @property {(q: string, after?: string) => Promise<{count: number, end: string, at_end: boolean}>}
 *   count
 * @property {() => Promise<unknown>} stop
 * @property {() => Promise<void>} download
 * @property {(number: number, cursor: string) => Promise<string>} cellText All the lines of the
 *   cell that has this execution count and is at this cursor.
 * @property {import("../bell/bell.js").BellSource} bell
 * @property {(listener: () => void) => void} [onPush]
 * @property {KeptOutputs} [keptOutputs]
 * @property {string} [pageUrl] The URL of this log in the standalone page.
 * @property {(id: string) => string} [pageUrlOf] Gives that URL for another log.
 * @property {() => Promise<{path: string, url: string}>} [notebook] Gives the run's notebook. Both
 *   fields are empty if Jupyter cannot open it.
 */

export const LOG_START = "0-0-0";

/** Longer lines are cut for display, since a browser lays them out very slowly. */
export const MAX_LINE_CHARS = 5000;

/** A failure whose message can be shown to the user. If it `isPermanent`, retrying cannot help. */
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

/**
 * Whether one cursor comes before another. A cursor is PART-OFFSET-TIMESTAMP, and may end in -LINE.
 * @param {string} one
 * @param {string} other
 */
export function precedes(one, other) {
  const [part, offset, , line = 0] = one.split("-");
  const [otherPart, otherOffset, , otherLine = 0] = other.split("-");
  return (+part - +otherPart || +offset - +otherOffset || +line - +otherLine) < 0;
}

/**
 * Gives each line the cursor before it, since a source sends only the cursor after each line.
 * @param {LinePage} page
 */
export function withStartCursors(page) {
  const startOf = (/** @type {number} */ index) => page.lines[index - 1]?.cursor ?? page.start;
  return { ...page, lines: page.lines.map((line, index) => ({ ...line, start: startOf(index) })) };
}

/** Returns a line's timestamp, in seconds since the epoch. @param {LineContent | undefined} line */
export const timeOf = (line) => (line?.time ? Date.parse(line.time) / 1000 : undefined);
