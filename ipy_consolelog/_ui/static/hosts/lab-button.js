// The button on a notebook's toolbar that opens the log panel, and shows whether the notebook's
// kernel is recorded.

import { button, element, setText } from "../shared/dom.js";
import { messageOf } from "../shared/protocol.js";

/** @import { Protection, ServerApi } from "../shared/server-api.js" */

// A kernel may be turned on or off by any cell, so it is checked this long after its status changes.
const AFTER_STATUS_MS = 700;
// Only a killed recorder or a full disk changes the answer in the middle of a cell.
const WHILE_BUSY_MS = 30_000;
// In a narrower toolbar, the label would push Jupyter's own items out. The badge then has to do.
const MIN_TOOLBAR_WIDTH_FOR_LABEL = 860;
const PROTECTION_LABELS = {
  recorded: "Recorded",
  "only logged": "Only logged",
  unrecorded: "Not recorded",
  starting: "",
  unknown: "",
};

/**
 * Returns the extension that gives each notebook its button.
 * @param {ServerApi} api
 * @param {any} Widget Lumino's Widget class.
 * @param {any} icon A LabIcon.
 * @param {any} commands
 * @param {string} command The command that opens the panel.
 */
export function logButtonExtension(api, Widget, icon, commands, command) {
  return {
    /** @param {any} notebookPanel */
    createNew({ toolbar, sessionContext }) {
      const label = element("span", { class: "cl-log-button-label" });
      const picture = element("span", { class: "cl-log-button-icon" }, icon.element());
      const open = () => commands.execute(command);
      const node = button("cl-log-button cl-theme", open, picture, label);
      node.dataset.command = command;
      const item = new Widget();
      item.node.append(node);
      const watcher = new ProtectionWatcher(api, sessionContext, ({ state, cause, remedy }) => {
        node.dataset.protection = state;
        setText(label, PROTECTION_LABELS[state]);
        const sentences = [cause, remedy, "Click to show the console log."].filter(Boolean);
        node.title = sentences.join(" ").replaceAll("`", "");
        node.ariaLabel = ["Console log", PROTECTION_LABELS[state]].filter(Boolean).join(": ");
      });
      node.addEventListener("pointerenter", () => watcher.checkSoon());
      const resizes = new ResizeObserver(() => {
        label.hidden = toolbar.node.clientWidth < MIN_TOOLBAR_WIDTH_FOR_LABEL;
      });
      resizes.observe(toolbar.node);
      item.disposed.connect(() => {
        watcher.dispose();
        resizes.disconnect();
      });
      if (!toolbar.insertAfter("spacer", "consolelog", item)) toolbar.addItem("consolelog", item);
      return item;
    },
  };
}

/** Asks the server whether a notebook's kernel is recorded, whenever that may have changed. */
class ProtectionWatcher {
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #dueAt = Number.POSITIVE_INFINITY;
  #checkCount = 0;
  #isDisposed = false;
  #api;
  #sessionContext;
  #show;

  /** @param {ServerApi} api @param {any} sessionContext @param {(now: Protection) => void} show */
  constructor(api, sessionContext, show) {
    this.#api = api;
    this.#sessionContext = sessionContext;
    this.#show = show;
    for (const signal of this.#signals) signal.connect(this.checkSoon, this);
    this.#check();
  }

  get #signals() {
    const { kernelChanged, statusChanged, connectionStatusChanged } = this.#sessionContext;
    return [kernelChanged, statusChanged, connectionStatusChanged];
  }

  dispose() {
    this.#isDisposed = true;
    clearTimeout(this.#timer);
    for (const signal of this.#signals) signal.disconnect(this.checkSoon, this);
  }

  checkSoon() {
    this.#checkWithin(AFTER_STATUS_MS);
  }

  /** @param {number} milliseconds */
  #checkWithin(milliseconds) {
    const dueAt = performance.now() + milliseconds;
    if (this.#isDisposed || dueAt >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = setTimeout(() => this.#check(), milliseconds);
  }

  async #check() {
    const checkNumber = ++this.#checkCount;
    this.#dueAt = Number.POSITIVE_INFINITY;
    const kernel = this.#sessionContext.session?.kernel;
    /** @type {(cause: string) => Protection} */
    const unknown = (cause) => ({ state: "unknown", cause, remedy: "" });
    const protection = kernel
      ? await this.#api.protection(kernel.id).catch((error) => unknown(messageOf(error)))
      : unknown("This notebook has no kernel.");
    if (this.#isDisposed || checkNumber !== this.#checkCount) return;
    this.#show(protection);
    if (protection.state === "starting") this.checkSoon();
    else if (kernel && (kernel.status !== "idle" || protection.state === "unknown")) {
      this.#checkWithin(WHILE_BUSY_MS);
    }
  }
}
