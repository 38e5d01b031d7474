// What a kernel's log shows besides its lines: plots, and cells that were skipped or are queued.
// These come from the kernel's kept outputs, and are placed among the lines by their timestamps.

import { button, element, icon, setText } from "../shared/dom.js";
import { messageOf, timeOf } from "../shared/protocol.js";

/** @import { LoadedLines } from "./loaded-lines.js" */
/** @import { ExecutionList, KeptOutputs, Line } from "../shared/protocol.js" */

/** @typedef {{time: number, node: HTMLElement}} ExtraItem */

const REFRESH_MS = 1000;
// An image's timestamp is a moment later than that of the log line that stands for it.
const IMAGE_DELAY_SECONDS = 0.02;

/** Fetches the plots and the skipped and queued cells of one log, and makes their elements. */
export class ExtraItems {
  /** @type {ExecutionList} */
  #executionList = { executions: [], queued: [], trouble: null };
  /** @type {Map<string, HTMLElement>} */
  #nodes = new Map();
  /** @type {WeakMap<Element, () => void>} */
  #loaders = new WeakMap();
  #visibility = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) this.#loaders.get(target)?.();
    }
  });
  #lastQuery = "";
  #isFetching = false;
  #keptOutputs;
  #onChange;

  /** @param {KeptOutputs | undefined} keptOutputs @param {() => void} onChange */
  constructor(keptOutputs, onChange) {
    this.#keptOutputs = keptOutputs;
    this.#onChange = onChange;
  }

  dispose() {
    this.#keptOutputs = undefined;
    this.#visibility.disconnect();
  }

  /** @param {LoadedLines} loaded */
  async refresh(loaded) {
    const { log, lines, atStart, atEnd, start, end } = loaded;
    if (!this.#keptOutputs || this.#isFetching || log?.runner !== "kernel") return;
    // Keep asking while the kernel is active, even if no line is new: outputs are written a little
    // after their lines, and the queue changes without any line.
    const isRecent = log.cell || log.now - (log.last_output ?? 0) < 5;
    const tick = isRecent && !log.finished ? Math.floor(Date.now() / REFRESH_MS) : "";
    const query = `${start} ${end} ${tick}`;
    if (query === this.#lastQuery) return;
    this.#isFetching = true;
    try {
      const since = atStart ? undefined : timeOf(lines[0]);
      const cells = await this.#keptOutputs.cells(since, atEnd ? undefined : timeOf(lines.at(-1)));
      this.#lastQuery = query;
      if (JSON.stringify(cells) !== JSON.stringify(this.#executionList) && this.#keptOutputs) {
        this.#executionList = cells;
        this.#forgetUnused();
        this.#onChange();
      }
    } catch {
      // The request for lines shows the same error to the user, and the next poll tries again.
      return;
    } finally {
      this.#isFetching = false;
    }
    // A finished log is no longer polled, so check now whether the lines changed during the
    // request.
    if (loaded.log?.finished) this.refresh(loaded);
  }

  /**
   * Returns the plots that fall among the loaded lines, oldest first.
   * @param {LoadedLines} loaded
   * @returns {ExtraItem[]}
   */
  plots({ lines, atStart, atEnd }) {
    const since = atStart ? 0 : (timeOf(lines[0]) ?? 0);
    const until = atEnd ? Infinity : (timeOf(lines.at(-1)) ?? 0) + IMAGE_DELAY_SECONDS;
    return this.#executionList.executions
      .flatMap(({ number, images, gone, started }) => [
        ...(gone
          ? [
              {
                time: started + IMAGE_DELAY_SECONDS,
                node: this.#messageNode(`gone ${number}`, gone),
              },
            ]
          : []),
        ...images.map((time) => ({ time, node: this.#plot(number, time) })),
      ])
      .filter(({ time }) => since <= time && time <= until)
      .sort((one, other) => one.time - other.time);
  }

  /** Returns the cells that were skipped, oldest first. @returns {ExtraItem[]} */
  skipped() {
    return this.#executionList.executions
      .filter(({ state }) => state === "skipped")
      .map(({ number, title, started }) => ({
        time: started,
        node: this.#cellNotRun(`skipped ${number}`, title, "skipped"),
      }));
  }

  /**
   * Returns what goes after the last line: the queued cells, and any warning about kept outputs.
   */
  trailingNodes() {
    const { queued, trouble } = this.#executionList;
    const nodes = queued.map((title, index) =>
      this.#cellNotRun(`queued ${index}`, title, "queued"),
    );
    return trouble ? [...nodes, this.#messageNode("trouble", trouble)] : nodes;
  }

  /** @param {number} execution @param {number} time */
  #plot(execution, time) {
    return this.#node(`plot ${time}`, () => {
      const image = element("img", { alt: "A plot. Press to enlarge it." });
      const node = button("cl-plot", () => node.classList.toggle("cl-enlarged"));
      this.#loaders.set(node, async () => {
        this.#visibility.unobserve(node);
        try {
          image.src = (await this.#keptOutputs?.image(execution, time))?.url ?? "";
          node.replaceChildren(image);
        } catch (error) {
          setText(node, messageOf(error));
        }
      });
      this.#visibility.observe(node);
      return node;
    });
  }

  /** @param {string} key @param {string} title @param {"queued" | "skipped"} state */
  #cellNotRun(key, title, state) {
    const node = this.#node(key, () =>
      element(
        "div",
        { class: "cl-cell cl-unrun", "data-look": "pending" },
        element(
          "span",
          { class: "cl-cell-look" },
          icon(state === "queued" ? "pending" : "stopped"),
        ),
        element("span", { class: "cl-cell-number" }, state === "queued" ? "In [*]" : "In [ ]"),
        element("span", { class: "cl-cell-title" }),
        element("span", { class: "cl-cell-outcome" }, state),
      ),
    );
    setText(node.children[2], title);
    return node;
  }

  /** @param {string} key @param {string} text */
  #messageNode(key, text) {
    const node = this.#node(key, () => element("div", { class: "cl-edge" }));
    setText(node, text);
    return node;
  }

  /** @param {string} key @param {() => HTMLElement} make */
  #node(key, make) {
    const node = this.#nodes.get(key) ?? make();
    this.#nodes.set(key, node);
    return node;
  }

  #forgetUnused() {
    const times = this.#executionList.executions.flatMap(({ images }) => images);
    const inUse = new Set(times.map((time) => `plot ${time}`));
    for (const [key, node] of this.#nodes) {
      if (inUse.has(key)) continue;
      this.#visibility.unobserve(node);
      this.#nodes.delete(key);
    }
  }
}

/**
 * Removes the items that go before a line from the list, and returns their elements. Comparing
 * timestamps is enough, because the recorder makes sure that no line after a plot shares its
 * millisecond.
 * @param {ExtraItem[]} extraItems Oldest first.
 * @param {Line | undefined} line Without a line, all the remaining items are returned.
 */
export function shiftItemsBefore(extraItems, line) {
  if (!extraItems.length) return [];
  const limit = line ? (timeOf(line) ?? 0) : Infinity;
  const later = extraItems.findIndex(({ time }) => time > limit);
  return extraItems.splice(0, later < 0 ? extraItems.length : later).map(({ node }) => node);
}
