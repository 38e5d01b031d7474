// The line above a notebook that says what was restored, what is on offer, and what went wrong.

import { button, element, icon, iconButton, setChildren, setText } from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { counted } from "../shared/wording.js";
import { isUnderWay } from "./protocol.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { Kit } from "./restorer.js" */

/** @param {string} log */
export const neverSaved = (log) =>
  `A cell that was run was never saved. \`jupyter consolelog export ${log}\` has it, with its outputs.`;

/** @param {TrackedCell} cell */
export const isOnOffer = (cell) => cell.verdict?.action === "offer" && !cell.painter;

export class Notice {
  /** @type {TrackedCell[]} */
  #restored = [];
  /** @type {TrackedCell[]} */
  #offered = [];
  /** @type {Set<unknown>} Requests and troubles that the user has closed the notice on. */
  #seen = new Set();
  /** @type {any} */
  #widget;
  #close = () => {};
  #lifetime = new AbortController();
  #kit;
  #panels;
  #restoredText = element("span");
  #offeredText = element("span");
  #trouble = element("span", { class: "cl-restore-trouble" });
  #restoredPart;
  #offeredPart;
  #closer = iconButton("failed", "Close this notice", () => this.#close());
  #node = element("div", { class: "cl-theme cl-restore-notice", role: "status" });

  /** @param {Kit} kit @param {any[]} panels @param {() => void} review */
  constructor(kit, panels, review) {
    this.#kit = kit;
    this.#panels = panels;
    const undo = () => {
      for (const cell of this.#restored) cell.undo();
    };
    const acceptAll = () => {
      for (const cell of this.#offered) cell.wish = "accept";
      review();
    };
    const dismissAll = () => {
      for (const cell of this.#offered) cell.dismiss();
    };
    this.#restoredPart = element(
      "div",
      { "data-look": "ok" },
      icon("ok"),
      this.#restoredText,
      button("cl-button", undo, "Undo"),
    );
    this.#offeredPart = element(
      "div",
      { "data-look": "running" },
      icon("clock"),
      this.#offeredText,
      button("cl-button", () => this.#showNextOffer(), "Show"),
      button("cl-button", acceptAll, "Restore all"),
      button("cl-button", dismissAll, "Dismiss all"),
    );
    bindKeys(this.#node, { plain: {}, typing: {}, control: {} }, this.#lifetime.signal);
  }

  /** @param {TrackedCell[]} cells @param {string | null} trouble */
  draw(cells, trouble) {
    this.#restored = cells.filter((cell) => cell.before);
    this.#offered = cells.filter(isOnOffer);
    setText(
      this.#restoredText,
      `Restored the outputs of ${counted(this.#restored.length, "cell")}.`,
    );
    setText(
      this.#offeredText,
      `Missed outputs are on offer for ${counted(this.#offered.length, "cell")}.`,
    );
    setText(this.#trouble, trouble ?? "");
    this.#trouble.title = trouble ?? "";
    const parts = [
      this.#restored.length ? [this.#restoredPart] : [],
      this.#offered.length ? [this.#offeredPart] : [],
      trouble ? [this.#trouble] : [],
    ];
    setChildren(this.#node, [...parts.flat(), this.#closer]);

    const news = [...this.#restored, ...this.#offered].map((cell) => cell.verdict?.request);
    this.#close = () => {
      // Queued cells will be restored as they run, which is no news.
      const expected = cells.filter((cell) => isUnderWay(cell.verdict?.state));
      for (const each of [...news, trouble, ...expected.map((cell) => cell.verdict?.request)])
        this.#seen.add(each);
      this.#setShown(false);
    };
    this.#setShown([...news, trouble].some((each) => each && !this.#seen.has(each)));
  }

  dispose() {
    this.#setShown(false);
    this.#lifetime.abort();
  }

  /** @param {boolean} isShown */
  #setShown(isShown) {
    if (!isShown) this.#widget?.dispose();
    if (!isShown || this.#widget?.isDisposed === false || !this.#panels.length) return;
    this.#widget = new this.#kit.Widget();
    this.#widget.addClass("cl-restore-header");
    this.#widget.node.append(this.#node);
    this.#panels[0].contentHeader.addWidget(this.#widget);
  }

  #showNextOffer() {
    const { content } = this.#panels[0];
    const places = this.#offered.map((cell) => content.widgets.indexOf(cell.widgets[0]));
    const place = places.find((each) => each > content.activeCellIndex) ?? places[0];
    content.activeCellIndex = place;
    content.scrollToItem(place, "center").catch(() => {});
  }
}
