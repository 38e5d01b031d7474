// The scrolling list of a viewer.

import { button, element, icon, iconButton, setChildren, setText } from "../shared/dom.js";
import { precedes } from "../shared/protocol.js";
import { duration, exactDuration } from "../shared/wording.js";
import { shiftItemsBefore } from "./extra-items.js";
import { drawRow, findAll } from "./rows.js";
import { tracebackLines } from "./tracebacks.js";

/** @import { IconName } from "../shared/dom.js" */
/** @import { Excerpts } from "./search.js" */
/** @import { LineGroup } from "./loaded-lines.js" */
/** @import { ExtraItems } from "./extra-items.js" */
/** @import { Pager } from "./pager.js" */
/** @import { Line, Source } from "../shared/protocol.js" */

const NEAR_PIXELS = 600;
const COPIED_MS = 2000;
const COPY_LABEL = "Copy this cell's lines";

/**
 * @typedef {object} CellActions What the buttons in a cell's header do.
 * @property {(key: string) => void} toggle Collapses or expands the cell.
 * @property {(group: LineGroup) => Promise<boolean>} copy Resolves to whether it succeeded.
 */

/** @type {Record<string, IconName>} */
const CELL_LOOKS = {
  running: "running",
  ok: "ok",
  error: "failed",
  died: "failed",
  interrupted: "stopped",
};

/** Draws one cell's header and rows, or the rows between two cells. */
class GroupView {
  body = element("div", { class: "cl-rows" });
  node = element("section", { class: "cl-group" });
  #look = element("span", { class: "cl-cell-look" });
  #number = element("span", { class: "cl-cell-number" });
  #title = element("span", { class: "cl-cell-title" });
  #outcome = element("span", { class: "cl-cell-outcome" });
  #copyButton = iconButton("copy", COPY_LABEL, () => this.#copy());
  #toggleButton;
  #header;
  #group;
  #actions;

  /** @param {LineGroup} group @param {CellActions} actions */
  constructor(group, actions) {
    this.#group = group;
    this.#actions = actions;
    const parts = [icon("right"), this.#look, this.#number, this.#title, this.#outcome];
    this.#toggleButton = button("cl-cell-toggle", () => actions.toggle(group.key), ...parts);
    this.#header = element("div", { class: "cl-cell" }, this.#toggleButton, this.#copyButton);
  }

  async #copy() {
    if (this.#copyButton.ariaBusy) return;
    this.#copyButton.ariaBusy = "true";
    this.#showOnCopyButton("pending", "Copying…");
    const isCopied = await this.#actions.copy(this.#group);
    this.#copyButton.ariaBusy = null;
    if (isCopied) this.#showOnCopyButton("ok", "Copied");
    setTimeout(() => this.#showOnCopyButton("copy", COPY_LABEL), isCopied ? COPIED_MS : 0);
  }

  /** @param {IconName} look @param {string} label */
  #showOnCopyButton(look, label) {
    this.#copyButton.replaceChildren(icon(look));
    this.#copyButton.title = label;
    this.#copyButton.ariaLabel = label;
  }

  /** @param {LineGroup} group @param {boolean} collapsed @param {number} now */
  update(group, collapsed, now) {
    const { cell, lines } = group;
    this.#group = group;
    setChildren(this.node, cell ? [this.#header, this.body] : [this.body]);
    if (!cell) return;
    const look = CELL_LOOKS[cell.state] ?? "pending";
    if (this.#header.dataset.look !== look) this.#look.replaceChildren(icon(look));
    this.#header.dataset.look = look;
    this.#toggleButton.ariaExpanded = String(!collapsed);
    setText(this.#number, cell.name);
    const source = lines[0]?.kind === "in" ? lines[0].text.trim() : cell.firstLine;
    if (source) setText(this.#title, source);
    let elapsed = cell.seconds === undefined ? "" : exactDuration(Number(cell.seconds));
    if (cell.state === "running" && cell.started) elapsed = duration(now - cell.started);
    const outcome = cell.state === "unknown" ? "" : (cell.error ?? cell.state);
    setText(this.#outcome, [outcome, elapsed].filter(Boolean).join(" · "));
  }
}

/**
 * Draws the loaded lines as groups of rows, and keeps the user's scroll position as they change.
 */
export class LineList {
  #above = element("div", { class: "cl-edge" });
  #groups = element("div");
  #live = element("div", { class: "cl-rows cl-live" });
  #trailing = element("div");
  #below = element("div", { class: "cl-edge" });
  #content = element(
    "div",
    { class: "cl-content" },
    this.#above,
    this.#groups,
    this.#live,
    this.#trailing,
    this.#below,
  );
  divider = element("div", { class: "cl-divider" }, element("span", {}, "New since you left"));
  node = element(
    "div",
    // "aria-live" is off, because a screen reader could not keep up with a fast log.
    { class: "cl-scroll", tabindex: "0", role: "log", "aria-live": "off", "aria-label": "Log" },
    this.#content,
  );

  /** @type {WeakMap<Line, HTMLElement>} */
  #rows = new WeakMap();
  /** @type {Map<string, GroupView>} */
  #views = new Map();
  /** @type {[Line, HTMLElement][]} */
  #shown = [];
  #searchText = "";
  #liveSignature = "";
  #source;
  #cellActions;

  /** @param {Source} source @param {CellActions} cellActions */
  constructor(source, cellActions) {
    this.#source = source;
    this.#cellActions = cellActions;
  }

  get pixelsBelow() {
    return this.node.scrollHeight - this.node.clientHeight - this.node.scrollTop;
  }

  /** @param {"start" | "end"} edge */
  isNear(edge) {
    return (edge === "start" ? this.node.scrollTop : this.pixelsBelow) < NEAR_PIXELS;
  }

  /**
   * Returns the row of the line that ends at a cursor, or else the row after it.
   * @param {string} cursor
   */
  rowAt(cursor) {
    return this.#shown.find(([line]) => !precedes(line.cursor, cursor))?.[1];
  }

  /** @param {Element} target */
  scrollToCentre(target) {
    const box = this.node.getBoundingClientRect();
    const match = target.querySelector("mark")?.getBoundingClientRect();
    // Centre the match and not its row, because a wrapped line can be taller than the view.
    const { top } = match ?? target.getBoundingClientRect();
    this.node.scrollTop += top - box.top - box.height / 2;
    if (match && (match.left < box.left || match.right > box.right)) {
      this.node.scrollLeft += match.left - box.left - box.width / 2;
    }
  }

  /** Makes a change without moving the first visible row. @param {() => void} change */
  keepingScrollPosition(change) {
    const { top } = this.node.getBoundingClientRect();
    const isVisible = (/** @type {Element} */ node) => node.getBoundingClientRect().bottom > top;
    const [line, row] = this.#shown.find(([, node]) => isVisible(node)) ?? [];
    const offset = row?.getBoundingClientRect().top ?? 0;
    change();
    const redrawn = line && this.#rows.get(line);
    if (redrawn?.isConnected) this.node.scrollTop += redrawn.getBoundingClientRect().top - offset;
  }

  /**
   * @param {Pager} pager
   * @param {ExtraItems} extraItems
   * @param {{searchText: string, current?: string, excerpts: Excerpts, leftAt?: string, now: number}} marks
   */
  draw(pager, extraItems, { searchText, current, excerpts, leftAt, now }) {
    const { loaded } = pager;
    if (searchText !== this.#searchText) this.#rows = new WeakMap();
    this.#searchText = searchText;
    let divideAt = leftAt !== undefined && !precedes(leftAt, loaded.start) ? leftAt : undefined;
    const previous = this.#views;
    this.#views = new Map();
    this.#shown = [];

    // Filtered lines form one group with no header, because the markers that tell their cells are
    // filtered out too.
    const all = { key: "found", start: "", cell: null, lines: loaded.lines, closed: true };
    const nodes = [];
    const tracebacks = tracebackLines(loaded.lines);
    const groups = pager.filter ? [all] : loaded.groups;
    const [plots, skipped] = pager.filter
      ? [[], []]
      : [extraItems.plots(loaded), extraItems.skipped()];
    for (const [index, group] of groups.entries()) {
      const key = this.#views.has(group.key) ? `${group.key} ${group.start}` : group.key;
      const view = previous.get(key) ?? new GroupView(group, this.#cellActions);
      const collapsed = loaded.collapsed.has(group.key);
      this.#views.set(key, view);
      view.update(group, collapsed, now);
      if (divideAt !== undefined && group.cell && !precedes(group.start, divideAt)) {
        nodes.push(this.divider);
        divideAt = undefined;
      }
      const rows = [];
      for (const line of collapsed ? [] : group.lines) {
        rows.push(...shiftItemsBefore(plots, line));
        if (divideAt !== undefined && precedes(divideAt, line.cursor)) {
          rows.push(this.divider);
          divideAt = undefined;
        }
        const row = this.#rowFor(line, excerpts.of(line));
        row.classList.toggle("cl-current", line.cursor === current);
        row.classList.toggle("cl-traceback", tracebacks.has(line));
        rows.push(row);
      }
      const next = groups.find((each, later) => later > index && each.lines.length)?.lines[0];
      const lastPlots = shiftItemsBefore(plots, next);
      setChildren(view.body, collapsed ? [] : [...rows, ...lastPlots]);
      nodes.push(view.node, ...shiftItemsBefore(skipped, next));
    }
    setChildren(this.#trailing, loaded.atEnd && !pager.filter ? extraItems.trailingNodes() : []);
    setChildren(this.#groups, nodes);
    this.#drawLive(pager);
    this.#drawEdges(pager);
  }

  /** @param {Line} line @param {string} [excerpt] It may arrive after the row was first drawn. */
  #rowFor(line, excerpt) {
    let row = this.#rows.get(line);
    if (!row || (excerpt && !row.querySelector(".cl-excerpt"))) {
      row = drawRow(line, this.#source, this.#searchText, excerpt);
    }
    this.#rows.set(line, row);
    this.#shown.push([line, row]);
    return row;
  }

  /** @param {Pager} pager */
  #drawLive({ loaded, filter }) {
    const live = (loaded.atEnd ? (loaded.log?.live ?? []) : []).filter(
      (line) => !filter || findAll(line.text, filter).length,
    );
    const signature = JSON.stringify([live, this.#searchText]);
    if (signature === this.#liveSignature) return;
    this.#liveSignature = signature;
    this.#live.replaceChildren(
      ...live.map((line) => drawRow(line, this.#source, this.#searchText)),
    );
  }

  /** @param {Pager} pager */
  #drawEdges({ loaded, filter, earlierErrorMessage, isFollowing }) {
    const { log, atStart, atEnd } = loaded;
    const earlier = earlierErrorMessage
      ? `Earlier lines cannot be loaded yet. ${earlierErrorMessage}`
      : "Loading…";
    setText(this.#above, atStart ? "" : earlier);
    let below = log && !atEnd && !isFollowing ? "Loading…" : "";
    if (atStart && atEnd && !loaded.lines.length && !this.#live.firstChild) {
      below = filter ? "No line matches." : (log?._state.no_lines ?? "");
    }
    setText(this.#below, below);
  }
}
