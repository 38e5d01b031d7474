// The notice above a notebook.

import { button, element, icon, iconButton, setChildren, setText } from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { dateAndTime, pluralize } from "../shared/wording.js";
import { isQueuedOrRunning } from "./protocol.js";

/** @import { IconName } from "../shared/dom.js" */
/** @import { TrackedCell } from "./cell.js" */
/** @import { NeverSavedCells } from "./never-saved.js" */
/** @import { NeverSavedCell, SavedWhileAway } from "./protocol.js" */
/** @import { JupyterClasses } from "./restorer.js" */

const LONGEST_QUOTED_LINE = 60;
const SKIPPED_SAVE =
  "This tab was not saved, because the file was changed elsewhere and you have changed nothing " +
  "here. To see that change, use File > Reload Notebook from Disk.";

/**
 * @typedef {object} NoticeFacts What the notice says about the notebook as a whole.
 * @property {SavedWhileAway | null} savedWhileAway
 * @property {boolean} hasSkippedSave
 * @property {string | null} warning
 */

/** @param {TrackedCell[]} cells @param {(cell: TrackedCell) => unknown} test */
const countCells = (cells, test) => cells.filter(test).length;

/** @param {SavedWhileAway} saved */
const savedWhileAwaySentence = ({ cells, time }) =>
  `While you were away, the outputs of ${pluralize(cells, "cell")} were saved to this file, ` +
  `last on ${dateAndTime(time)}.`;

/** @param {TrackedCell[]} restored */
function restoredSentences(restored) {
  const withOutputs = countCells(restored, (cell) => cell.model.outputs.length);
  const withCode = countCells(restored, (cell) => cell.hasRestoredSource);
  return [
    withOutputs ? `Restored the outputs of ${pluralize(withOutputs, "cell")}.` : "",
    withCode ? `Put back the code that ran in ${pluralize(withCode, "cell")}.` : "",
  ].join(" ");
}

/** @param {TrackedCell[]} offered */
function offeredSentences(offered) {
  const withCode = countCells(offered, (cell) => cell.decision?.is_source_exact);
  return [
    `Missed outputs can be restored for ${pluralize(offered.length, "cell")}.`,
    withCode ? `That also puts back the code that ran in ${pluralize(withCode, "cell")}.` : "",
  ].join(" ");
}

/** @param {NeverSavedCell[]} cells */
function neverSavedSentence(cells) {
  const [line = ""] = cells[0].source?.trim().split("\n") ?? [];
  const quoted =
    line.length > LONGEST_QUOTED_LINE ? `${line.slice(0, LONGEST_QUOTED_LINE)}…` : line;
  const [count, first] =
    cells.length > 1 ? [`${cells.length} cells were`, "The first"] : ["A cell was", "It"];
  return `${count} run but never saved.${quoted && ` ${first} starts with “${quoted}”.`}`;
}

/** One message of the notice: an icon, a text and the buttons that go with it. */
class NoticePart {
  #icon;
  #text = element("span");

  /** @param {IconName} iconName @param {IconName} look */
  constructor(iconName, look) {
    this.#icon = icon(iconName);
    this.node = element("div", { "data-look": look });
  }

  /** @param {string} text @param {Element[]} buttons */
  draw(text, ...buttons) {
    setText(this.#text, text.trim());
    setChildren(this.node, [this.#icon, this.#text, ...buttons]);
    return this.node;
  }
}

/**
 * Says what was saved while the user was away, how many cells were restored or can be, and what
 * went wrong. It has the buttons that act on all of those cells.
 */
export class RestoreNotice {
  /** @type {TrackedCell[]} */
  #cells = [];
  /**
   * The request ids and messages that the notice was about when the user closed it. They do not
   * open it again.
   * @type {Set<unknown>}
   */
  #acknowledged = new Set();
  /** What the notice is about now, in the same terms. @type {unknown[]} */
  #subjects = [];
  /** @type {any} */
  #widget;
  #lifetime = new AbortController();
  #jupyter;
  #panels;
  #neverSaved;
  #parts = {
    savedWhileAway: new NoticePart("ok", "ok"),
    restored: new NoticePart("ok", "ok"),
    undone: new NoticePart("info", "stopped"),
    offered: new NoticePart("clock", "running"),
    neverSaved: new NoticePart("clock", "running"),
    skippedSave: new NoticePart("warning", "warning"),
    warning: new NoticePart("warning", "warning"),
  };
  #buttons;
  #messages = element("div", { class: "cl-restore-messages" });
  #node = element(
    "div",
    { class: "cl-theme cl-restore-notice", role: "status" },
    this.#messages,
    iconButton("failed", "Close this notice", () => this.#close()),
  );
  #resizes = new ResizeObserver(() => this.#fitHeight());

  /**
   * @param {JupyterClasses} jupyter
   * @param {any[]} panels
   * @param {NeverSavedCells} neverSaved
   * @param {() => void} reviewNow
   */
  constructor(jupyter, panels, neverSaved, reviewNow) {
    this.#jupyter = jupyter;
    this.#panels = panels;
    this.#neverSaved = neverSaved;
    /** @type {(label: string, action: () => void) => HTMLElement} */
    const reviewingButton = (label, action) =>
      button(
        "cl-button",
        () => {
          action();
          reviewNow();
        },
        label,
      );
    /** @type {(cells: () => TrackedCell[], action: (cell: TrackedCell) => void) => () => void} */
    const forEachOf = (cells, action) => () => cells().forEach(action);
    const all = () => this.#cells;
    const offered = () => this.#offered;
    this.#buttons = {
      undo: reviewingButton(
        "Undo",
        forEachOf(all, (cell) => cell.undo()),
      ),
      redo: reviewingButton(
        "Redo",
        forEachOf(all, (cell) => cell.redo()),
      ),
      offered: [
        button("cl-button", () => this.#showNextOffer(), "Show"),
        reviewingButton(
          "Restore all",
          forEachOf(offered, (cell) => cell.transition("restoreClicked")),
        ),
        reviewingButton(
          "Dismiss all",
          forEachOf(offered, (cell) => cell.dismiss()),
        ),
      ],
      neverSaved: [
        reviewingButton("Put back", () => neverSaved.insert()),
        reviewingButton("Leave out", () => neverSaved.dismiss()),
      ],
    };
    bindKeys(this.#node, { plain: {}, typing: {}, control: {} }, this.#lifetime.signal);
    this.#resizes.observe(this.#node);
  }

  get #offered() {
    return this.#cells.filter((cell) => cell.traits.showsOffer);
  }

  /** @param {TrackedCell[]} cells @param {NoticeFacts} facts */
  draw(cells, { savedWhileAway, hasSkippedSave, warning }) {
    this.#cells = cells;
    const parts = this.#parts;
    const buttons = this.#buttons;
    const offered = this.#offered;
    const neverSaved = this.#neverSaved.offered;
    const restored = cells.filter(
      (cell) => cell.isRestored && (cell.model.outputs.length || cell.hasRestoredSource),
    );
    const undone = cells.filter((cell) => cell.canRedo);
    const undo = restored.some((cell) => cell.canUndo) ? [buttons.undo] : [];
    const nodes = [
      savedWhileAway && parts.savedWhileAway.draw(savedWhileAwaySentence(savedWhileAway)),
      restored.length > 0 && parts.restored.draw(restoredSentences(restored), ...undo),
      undone.length > 0 && parts.undone.draw("Restoring was undone.", buttons.redo),
      offered.length > 0 && parts.offered.draw(offeredSentences(offered), ...buttons.offered),
      neverSaved.length > 0 &&
        parts.neverSaved.draw(neverSavedSentence(neverSaved), ...buttons.neverSaved),
      hasSkippedSave && parts.skippedSave.draw(SKIPPED_SAVE),
      warning && parts.warning.draw(warning),
    ];
    setChildren(
      this.#messages,
      nodes.flatMap((node) => node || []),
    );

    if (!hasSkippedSave) this.#acknowledged.delete(SKIPPED_SAVE);
    this.#subjects = [
      ...[...restored, ...offered].map((cell) => cell.decision?.request ?? cell.model.id),
      ...undone.map((cell) => `undone ${cell.model.id} ${cell.generation}`),
      ...neverSaved.map(({ id }) => `never saved ${id}`),
      savedWhileAway?.time,
      hasSkippedSave && SKIPPED_SAVE,
      warning,
    ];
    this.#setShown(this.#subjects.some((each) => each && !this.#acknowledged.has(each)));
  }

  dispose() {
    this.#setShown(false);
    this.#resizes.disconnect();
    this.#lifetime.abort();
  }

  #close() {
    for (const each of this.#subjects) this.#acknowledged.add(each);
    for (const { decision, model, isRestored } of this.#cells) {
      // Queued and running cells will be restored as they run, which must not open the notice
      // again. Nor must a restored cell, once the server has no more to say about it.
      if (isQueuedOrRunning(decision?.state)) this.#acknowledged.add(decision?.request);
      if (isRestored || isQueuedOrRunning(decision?.state)) this.#acknowledged.add(model.id);
    }
    this.#setShown(false);
  }

  /** @param {boolean} isShown */
  #setShown(isShown) {
    if (!isShown) this.#widget?.dispose();
    if (!isShown || this.#widget?.isDisposed === false || !this.#panels.length) return;
    this.#widget = new this.#jupyter.Widget();
    this.#widget.addClass("cl-restore-header");
    this.#widget.node.append(this.#node);
    this.#panels[0].contentHeader.addWidget(this.#widget);
    this.#fitHeight();
  }

  /** Lumino gives a header its minimum height, so that must follow the lines that the text needs. */
  #fitHeight() {
    const { offsetHeight } = this.#node;
    if (!offsetHeight || this.#widget?.isDisposed !== false) return;
    this.#widget.node.style.minHeight = `${offsetHeight}px`;
    this.#widget.parent?.fit();
  }

  #showNextOffer() {
    const { content } = this.#panels[0];
    const indexes = this.#offered.map((cell) => content.widgets.indexOf(cell.widgets[0]));
    const index = indexes.find((each) => each > content.activeCellIndex) ?? indexes[0];
    content.activeCellIndex = index;
    content.scrollToItem(index, "center").catch(() => {});
  }
}
