// Copies all the lines of one cell to the clipboard, including those that are not loaded.

import { SourceError } from "../shared/protocol.js";

/** @import { LineGroup } from "./loaded-lines.js" */
/** @import { Source } from "../shared/protocol.js" */

// A running cell goes on printing, so a text is kept only for a second press that comes soon.
const KEEP_TEXT_MS = 30_000;

/** Fetches a cell's text from a source, and puts it on the clipboard. */
export class CellCopier {
  /**
   * A text that came too late to be copied.
   * @type {{key: string, text: string, expires: number} | undefined}
   */
  #ready;
  #source;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
  }

  /** @param {LineGroup} group */
  async copy({ key, cell, start }) {
    if (!cell) return;
    const ready = this.#ready;
    this.#ready = undefined;
    const isReady = ready?.key === key && Date.now() < ready.expires;
    const text = isReady ? ready.text : await this.#source.cellText(cell.number, start);
    if (writeClipboard(text)) return;
    // A browser lets a page copy only for a few seconds after a click.
    this.#ready = { key, text, expires: Date.now() + KEEP_TEXT_MS };
    throw new SourceError(`${cell.name} is loaded, but not copied yet. Press its button again.`);
  }
}

/**
 * Returns whether the browser allowed it. `navigator.clipboard` is not used, since a page that is
 * served over plain http does not have it.
 * @param {string} text
 */
function writeClipboard(text) {
  let isWritten = false;
  const write = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopImmediatePropagation();
    isWritten = true;
  };
  window.addEventListener("copy", write, true);
  const isAllowed = document.execCommand("copy");
  window.removeEventListener("copy", write, true);
  return isAllowed && isWritten;
}
