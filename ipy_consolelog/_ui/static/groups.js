// Sorts consecutive lines into cells and the loose runs between them. No DOM.

import { timeOf } from "./protocol.js";

/** @import { Line, LogStatus } from "./protocol.js" */

/**
 * @typedef {object} Cell
 * @property {string} n
 * @property {string} state "running", "ok", "error", "interrupted", "died" or "unknown".
 * @property {number} [started]
 * @property {string} [seconds]
 * @property {string} [error]
 *
 * @typedef {object} Group
 * @property {string} key The same for a cell whichever of its lines are loaded.
 * @property {string} start
 * @property {Cell | null} cell
 * @property {Line[]} lines
 * @property {boolean} closed Whether its end is loaded.
 */

/** @param {{n?: string | number, id?: string}} fields */
const cellKey = ({ n, id }) => `cell ${n ?? ""} ${id ?? ""}`;

/**
 * @param {Line[]} lines
 * @param {string} start Where the lines start, which may be in the middle of a cell.
 * @param {LogStatus} log
 */
export function groupLines(lines, start, log) {
  /** @type {Group} */
  let current = { key: "loose", start, cell: null, lines: [], closed: false };
  const groups = [current];
  /** @type {(key: string, from: string, cell: Cell | null) => void} */
  const open = (key, from, cell) => {
    current.closed = true;
    current = { key, start: from, cell, lines: [], closed: false };
    groups.push(current);
  };

  for (const line of lines) {
    const { keyword, fields = {} } = line.marker ?? {};
    if (keyword === "cell") {
      const key = cellKey(fields);
      const { n = "", state = "unknown", seconds, error } = fields;
      if (state === "running") {
        open(key, line.start, { n, state, started: timeOf(line) });
        continue;
      }
      const headless = groups.length === 1 ? current : undefined;
      const ended = groups.findLast((group) => group.key === key) ?? headless;
      if (ended) Object.assign(ended, { key, cell: { n, state, seconds, error } });
      if (ended === current) open(`after ${key}`, line.cursor, null);
    } else if (keyword === "died" && current.cell) {
      Object.assign(current.cell, { state: "died", seconds: fields.cell_seconds });
      open(`after ${current.key}`, line.start, null);
      current.lines.push(line);
    } else {
      current.lines.push(line);
    }
  }

  const { n, started } = log.cell ?? {};
  const firstTime = timeOf(lines[0]);
  if (groups.length === 1 && log.cell && started && firstTime && firstTime >= started - 0.001) {
    current.key = cellKey(log.cell);
    current.cell = { n: String(n ?? ""), state: "running", started };
  }
  for (const { cell, key } of groups) {
    // Its end is not loaded, or was never written.
    const isRunning = !log.finished && log.cell && cellKey(log.cell) === key;
    if (cell?.state === "running" && !isRunning) cell.state = "unknown";
  }
  return groups.filter((group) => group.cell || group.lines.length);
}
