// Finds Python tracebacks in the log of a job or a file, where they are ordinary lines. No DOM.

/** @import { LineContent } from "../shared/protocol.js" */

// The prefix that torchrun and Ray put before each line of a worker.
const WORKER = /^(\[\w+\]: ?|\([^)]*pid=\d+[^)]*\) )/;
// A frame's "File" line also opens a traceback, because a syntax error has no heading, and because
// the loaded lines may start after the heading.
const OPENING = /Traceback \(most recent call last\)|^Fatal Python error: |^ +File ".*", line \d/;
const LINK = /^(During handling of the above|The above exception was|.*most recent call first\):$)/;
const INSIDE = /^[\s│╰]/;
const EXCEPTION = /^[A-Za-z_][\w.<>]*(: |:?$)/;

/**
 * Returns the lines that are part of a traceback.
 * @template {LineContent} T
 * @param {T[]} lines Consecutive lines of one log.
 * @returns {Set<T>}
 */
export function tracebackLines(lines) {
  const found = new Set();
  /** The streams and workers that are in the middle of a traceback. */
  const open = new Set();
  for (const line of lines) {
    if (line.kind !== "err" && line.kind !== "out") continue;
    const worker = WORKER.exec(line.text)?.[0] ?? "";
    const [writer, text] = [line.kind + worker, line.text.slice(worker.length)];
    if (OPENING.test(text) || LINK.test(text) || (open.has(writer) && INSIDE.test(text))) {
      open.add(writer);
      found.add(line);
    } else if (open.delete(writer) && EXCEPTION.test(text)) {
      found.add(line);
    }
  }
  return found;
}
