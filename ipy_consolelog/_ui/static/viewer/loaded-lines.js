// The part of a log that a viewer has in memory, and how its lines group into cells. No DOM.

import { timeOf } from "../shared/protocol.js";

/** @import { Line, LogStatus, LinePage } from "../shared/protocol.js" */

const MAX_LINES = 5000;
const MAX_CHARS = 3_000_000;

/**
 * A window of consecutive lines, bounded in number and size. The one exception to "consecutive" is
 * the inside of a collapsed cell, which is skipped or dropped so that collapsing a cell of a
 * million lines costs nothing.
 */
export class LoadedLines {
  /** @type {Line[]} */
  lines = [];
  start = "";
  end = "";
  atStart = false;
  atEnd = false;
  /**
   * The log's latest status. It is undefined until the first page arrives.
   * @type {LogStatus | undefined}
   */
  log;
  /** The keys of the cells that the user has collapsed. @type {Set<string>} */
  collapsed = new Set();
  /** The keys of the collapsed cells whose lines were skipped or dropped. @type {Set<string>} */
  partlyLoaded = new Set();

  get groups() {
    return this.log ? groupLines(this.lines, this.start, this.log) : [];
  }

  /** Whether another page is sure to fit without pushing out what the user is reading. */
  get hasSpareCapacity() {
    return this.lines.length < MAX_LINES / 2 && sizeOf(this.lines) < MAX_CHARS / 3;
  }

  /** @param {LinePage} page */
  replace(page) {
    this.lines = page.lines;
    this.start = page.start;
    this.end = page.end;
    this.atStart = page.at_start;
    this.atEnd = page.at_end;
    this.partlyLoaded.clear();
  }

  /** @param {LinePage} page */
  append(page) {
    this.lines = [...this.lines, ...page.lines];
    this.end = page.end;
    this.atEnd = page.at_end;
    this.#dropCollapsedIfFull();
    const keptCount = countWithinLimits(this.lines.toReversed());
    if (keptCount === this.lines.length) return;
    this.lines = this.lines.slice(-keptCount);
    this.start = this.lines[0].start;
    this.atStart = false;
  }

  /** @param {LinePage} page */
  prepend(page) {
    this.lines = [...page.lines, ...this.lines];
    this.start = page.start;
    this.atStart = page.at_start;
    this.#dropCollapsedIfFull();
    const keptCount = countWithinLimits(this.lines);
    if (keptCount === this.lines.length) return;
    this.lines = this.lines.slice(0, keptCount);
    this.end = this.lines[keptCount - 1].cursor;
    this.atEnd = false;
  }

  /**
   * Returns the key of the collapsed cell that continues past an edge of the window, if one does.
   * @param {"start" | "end"} edge
   */
  collapsedCellAt(edge) {
    const group = this.groups.at(edge === "start" ? 0 : -1);
    if (!group || !this.collapsed.has(group.key)) return undefined;
    const continues =
      edge === "start" ? this.lines[0]?.marker?.fields.state !== "running" : !group.closed;
    return continues ? group.key : undefined;
  }

  #dropCollapsedIfFull() {
    if (!this.collapsed.size || countWithinLimits(this.lines) === this.lines.length) return;
    const dropped = new Set();
    for (const { key, lines } of this.groups) {
      if (!this.collapsed.has(key) || lines.length < 2) continue;
      this.partlyLoaded.add(key);
      // The first line stays, because the cell's header shows it.
      for (const line of lines.slice(1)) dropped.add(line);
    }
    this.lines = this.lines.filter((line) => !dropped.has(line));
  }
}

/**
 * Estimates what a line costs to draw. A styled span costs about as much as a short line's text.
 * @param {Line} line
 */
const weightOf = (line) => line.text.length + 30 * (line.spans?.length ?? 0);

/** @param {Line[]} lines */
const sizeOf = (lines) => lines.reduce((sum, line) => sum + weightOf(line), 0);

/**
 * Counts how many lines, from the first, fit within MAX_LINES and MAX_CHARS.
 * @param {Line[]} lines
 */
function countWithinLimits(lines) {
  let size = 0;
  const over = lines.findIndex((line, index) => {
    size += weightOf(line);
    return index >= MAX_LINES || (index > 0 && size > MAX_CHARS);
  });
  return over < 0 ? lines.length : over;
}

// The rest of this file groups the lines into cells and the stretches between them.

/**
 * @typedef {object} CellHeader
 * @property {string} name Such as "In [2]".
 * @property {number} number Its execution count.
 * @property {string} [firstLine] It is given if the cell's source is not among the loaded lines.
 * @property {string} state "running", "ok", "error", "interrupted", "died" or "unknown".
 * @property {number} [started]
 * @property {string} [seconds]
 * @property {string} [error]
 *
 * @typedef {object} LineGroup
 * @property {string} key It stays the same for a cell, whichever of its lines are loaded.
 * @property {string} start
 * @property {CellHeader | null} cell
 * @property {Line[]} lines
 * @property {boolean} closed Whether the group's last line is loaded.
 */

/** @param {{n?: string | number, id?: string}} fields */
const cellKey = ({ n, id }) => `cell ${n ?? ""} ${id ?? ""}`;

/**
 * @param {Line[]} lines
 * @param {string} start Where the lines start, which may be in the middle of a cell.
 * @param {LogStatus} log
 */
function groupLines(lines, start, log) {
  /** @type {LineGroup} */
  let current = { key: "loose", start, cell: null, lines: [], closed: false };
  const groups = [current];
  /** @type {(key: string, from: string, cell: CellHeader | null) => void} */
  const startGroup = (key, from, cell) => {
    current.closed = true;
    current = { key, start: from, cell, lines: [], closed: false };
    groups.push(current);
  };

  for (const line of lines) {
    const { keyword, fields = {} } = line.marker ?? {};
    if (keyword === "cell") {
      const key = cellKey(fields);
      const name = line._sentence ?? "";
      const number = Number(fields.n);
      const { state = "unknown", seconds, error } = fields;
      if (state === "running") {
        startGroup(key, line.start, { name, number, state, started: timeOf(line) });
        continue;
      }
      const groupWithoutHeader = groups.length === 1 ? current : undefined;
      const ended = groups.findLast((group) => group.key === key) ?? groupWithoutHeader;
      if (ended) Object.assign(ended, { key, cell: { name, number, state, seconds, error } });
      if (ended === current) startGroup(`after ${key}`, line.cursor, null);
    } else if ((keyword === "died" || fields.state === "died") && current.cell) {
      Object.assign(current.cell, { state: "died", seconds: fields.cell_seconds });
      startGroup(`after ${current.key}`, line.start, null);
      current.lines.push(line);
    } else {
      current.lines.push(line);
    }
  }

  const { started, first_line: firstLine } = log.cell ?? {};
  const firstTime = timeOf(lines[0]);
  if (groups.length === 1 && log.cell && started && firstTime && firstTime >= started - 0.001) {
    current.key = cellKey(log.cell);
    const name = log._state.running_cell ?? "";
    current.cell = { name, number: Number(log.cell.n), firstLine, state: "running", started };
  }
  for (const { cell, key } of groups) {
    // A cell that has no end marker and is not the one running now has an unknown outcome: its end
    // is not loaded, or was never written.
    const isRunning = !log.finished && log.cell && cellKey(log.cell) === key;
    if (cell?.state === "running" && !isRunning) cell.state = "unknown";
  }
  return groups.filter((group) => group.cell || group.lines.length);
}
