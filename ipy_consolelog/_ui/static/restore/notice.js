// The notice above a notebook.

import { button, element, icon, iconButton, setChildren, setText } from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { pluralize } from "../shared/wording.js";
import { isQueuedOrRunning } from "./protocol.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { JupyterClasses } from "./restorer.js" */

/** @param {string} log */
export const neverSavedWarning = (log) =>
  `A cell was run but never saved. To get it and its outputs, run: jupyter consolelog export ${log}`;

/**
 * Says how many cells were restored or can be, and what went wrong. It has the buttons that act on
 * all of those cells.
 */
export class RestoreNotice {
  /** @type {TrackedCell[]} */
  #restored = [];
  /** @type {TrackedCell[]} */
  #offered = [];
  /**
   * The request ids and warnings that the notice was about when the user closed it. They do not
   * open it again.
   * @type {Set<unknown>}
   */
  #acknowledged = new Set();
  /** @type {any} */
  #widget;
  #close = () => {};
  #lifetime = new AbortController();
  #jupyter;
  #panels;
  #restoredText = element("span");
  #offeredText = element("span");
  #warning = element("span", { class: "cl-restore-warning" });
  #restoredPart;
  #offeredPart;
  #closeButton = iconButton("failed", "Close this notice", () => this.#close());
  #node = element("div", { class: "cl-theme cl-restore-notice", role: "status" });

  /** @param {JupyterClasses} jupyter @param {any[]} panels @param {() => void} reviewNow */
  constructor(jupyter, panels, reviewNow) {
    this.#jupyter = jupyter;
    this.#panels = panels;
    const undo = () => {
      for (const cell of this.#restored) cell.undo();
    };
    const acceptAll = () => {
      for (const cell of this.#offered) cell.transition("restoreClicked");
      reviewNow();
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

  /** @param {TrackedCell[]} cells @param {string | null} warning */
  draw(cells, warning) {
    this.#restored = cells.filter((cell) => cell.undoSnapshot);
    this.#offered = cells.filter((cell) => cell.traits.showsOffer);
    setText(
      this.#restoredText,
      `Restored the outputs of ${pluralize(this.#restored.length, "cell")}.`,
    );
    setText(
      this.#offeredText,
      `Missed outputs can be restored for ${pluralize(this.#offered.length, "cell")}.`,
    );
    setText(this.#warning, warning ?? "");
    this.#warning.title = warning ?? "";
    const parts = [
      this.#restored.length ? [this.#restoredPart] : [],
      this.#offered.length ? [this.#offeredPart] : [],
      warning ? [this.#warning] : [],
    ];
    setChildren(this.#node, [...parts.flat(), this.#closeButton]);

    const listed = [...this.#restored, ...this.#offered].map((cell) => cell.decision?.request);
    this.#close = () => {
      // Queued and running cells will be restored as they run, which must not open the notice
      // again.
      const expected = cells.filter((cell) => isQueuedOrRunning(cell.decision?.state));
      for (const each of [...listed, warning, ...expected.map((cell) => cell.decision?.request)])
        this.#acknowledged.add(each);
      this.#setShown(false);
    };
    this.#setShown([...listed, warning].some((each) => each && !this.#acknowledged.has(each)));
  }

  dispose() {
    this.#setShown(false);
    this.#lifetime.abort();
  }

  /** @param {boolean} isShown */
  #setShown(isShown) {
    if (!isShown) this.#widget?.dispose();
    if (!isShown || this.#widget?.isDisposed === false || !this.#panels.length) return;
    this.#widget = new this.#jupyter.Widget();
    this.#widget.addClass("cl-restore-header");
    this.#widget.node.append(this.#node);
    this.#panels[0].contentHeader.addWidget(this.#widget);
  }

  #showNextOffer() {
    const { content } = this.#panels[0];
    const indexes = this.#offered.map((cell) => content.widgets.indexOf(cell.widgets[0]));
    const index = indexes.find((each) => each > content.activeCellIndex) ?? indexes[0];
    content.activeCellIndex = index;
    content.scrollToItem(index, "center").catch(() => {});
  }
}
