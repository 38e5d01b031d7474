// What a kernel's log shows besides its lines: plots, and cells that were skipped or are queued.

import { button, element, icon, setText } from "../shared/dom.js";
import { messageOf, timeOf } from "../shared/protocol.js";

/** @import { HeldLines } from "./loaded-lines.js" */
/** @import { Cells, KeptOutputs, Line } from "../shared/protocol.js" */

/** @typedef {{time: number, node: HTMLElement}} Insert */

const ASK_AGAIN_MS = 1000;
// An image is stamped a moment after the line that stands for it.
const STAMP_SECONDS = 0.02;

export class Inserts {
  /** @type {Cells} */
  #cells = { executions: [], queued: [], trouble: null };
  /** @type {Map<string, HTMLElement>} */
  #nodes = new Map();
  /** @type {WeakMap<Element, () => void>} */
  #loaders = new WeakMap();
  #sight = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) this.#loaders.get(target)?.();
    }
  });
  #asked = "";
  #asking = false;
  #kept;
  #changed;

  /** @param {KeptOutputs | undefined} kept @param {() => void} changed */
  constructor(kept, changed) {
    this.#kept = kept;
    this.#changed = changed;
  }

  dispose() {
    this.#kept = undefined;
    this.#sight.disconnect();
  }

  /** @param {HeldLines} held */
  async refresh(held) {
    const { log, lines, atStart, atEnd, start, end } = held;
    if (!this.#kept || this.#asking || log?.runner !== "kernel") return;
    // Outputs are written a little after lines, and the queue changes with no line at all.
    const isRecent = log.cell || log.now - (log.last_output ?? 0) < 5;
    const moment = isRecent && !log.finished ? Math.floor(Date.now() / ASK_AGAIN_MS) : "";
    const asked = `${start} ${end} ${moment}`;
    if (asked === this.#asked) return;
    this.#asking = true;
    try {
      const since = atStart ? undefined : timeOf(lines[0]);
      const cells = await this.#kept.cells(since, atEnd ? undefined : timeOf(lines.at(-1)));
      this.#asked = asked;
      if (JSON.stringify(cells) !== JSON.stringify(this.#cells) && this.#kept) {
        this.#cells = cells;
        this.#forgetUnused();
        this.#changed();
      }
    } catch {
      return; // The lines' own request says what is wrong, and the next poll asks again.
    } finally {
      this.#asking = false;
    }
    if (held.log?.finished) this.refresh(held); // No later poll will.
  }

  /** Oldest first, as far as the held lines reach. @param {HeldLines} held @returns {Insert[]} */
  plots({ lines, atStart, atEnd }) {
    const since = atStart ? 0 : (timeOf(lines[0]) ?? 0);
    const until = atEnd ? Infinity : (timeOf(lines.at(-1)) ?? 0) + STAMP_SECONDS;
    return this.#cells.executions
      .flatMap(({ number, images, gone, started }) => [
        ...(gone
          ? [{ time: started + STAMP_SECONDS, node: this.#note(`gone ${number}`, gone) }]
          : []),
        ...images.map((time) => ({ time, node: this.#plot(number, time) })),
      ])
      .filter(({ time }) => since <= time && time <= until)
      .sort((one, other) => one.time - other.time);
  }

  /** Oldest first. @returns {Insert[]} */
  skipped() {
    return this.#cells.executions
      .filter(({ state }) => state === "skipped")
      .map(({ number, title, started }) => ({
        time: started,
        node: this.#unrun(`skipped ${number}`, title, "skipped"),
      }));
  }

  /** What goes after the last line. */
  ending() {
    const { queued, trouble } = this.#cells;
    const nodes = queued.map((title, index) => this.#unrun(`queued ${index}`, title, "queued"));
    return trouble ? [...nodes, this.#note("trouble", trouble)] : nodes;
  }

  /** @param {number} execution @param {number} time */
  #plot(execution, time) {
    return this.#node(`plot ${time}`, () => {
      const image = element("img", { alt: "A plot. Press to enlarge it." });
      const node = button("cl-plot", () => node.classList.toggle("cl-enlarged"));
      this.#loaders.set(node, async () => {
        this.#sight.unobserve(node);
        try {
          image.src = (await this.#kept?.image(execution, time))?.url ?? "";
          node.replaceChildren(image);
        } catch (error) {
          setText(node, messageOf(error));
        }
      });
      this.#sight.observe(node);
      return node;
    });
  }

  /** @param {string} key @param {string} title @param {"queued" | "skipped"} state */
  #unrun(key, title, state) {
    const node = this.#node(key, () =>
      element(
        "div",
        { class: "cl-cell cl-unrun", "data-look": "pending" },
        element(
          "span",
          { class: "cl-cell-look" },
          icon(state === "queued" ? "pending" : "stopped"),
        ),
        element("span", { class: "cl-cell-number" }, "Cell"),
        element("span", { class: "cl-cell-title" }),
        element("span", { class: "cl-cell-outcome" }, state),
      ),
    );
    setText(node.children[2], title);
    return node;
  }

  /** @param {string} key @param {string} text */
  #note(key, text) {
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
    const times = this.#cells.executions.flatMap(({ images }) => images);
    const inUse = new Set(times.map((time) => `plot ${time}`));
    for (const [key, node] of this.#nodes) {
      if (inUse.has(key)) continue;
      this.#sight.unobserve(node);
      this.#nodes.delete(key);
    }
  }
}

/**
 * Takes out the inserts that go before a line. No line after a plot shares its millisecond.
 * @param {Insert[]} inserts Oldest first.
 * @param {Line | undefined} line With none, all that are left.
 */
export function takeBefore(inserts, line) {
  if (!inserts.length) return [];
  const limit = line ? (timeOf(line) ?? 0) : Infinity;
  const later = inserts.findIndex(({ time }) => time > limit);
  return inserts.splice(0, later < 0 ? inserts.length : later).map(({ node }) => node);
}
