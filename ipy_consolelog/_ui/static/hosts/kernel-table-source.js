// Reads a table of jobs through a widget's comm. _ui/ipython/log_widget.py is the kernel's side.

import { element, setText } from "../shared/dom.js";
import { Viewer } from "../viewer/viewer.js";
import { HEARTBEAT_MISSED_MS, KernelRequests, KernelSource } from "./kernel-source.js";

/** @import { TableSource, TableState } from "../runs/job-table.js" */
/** @import { WidgetModel } from "./kernel-source.js" */

const NO_PUSHES = "No contact with the kernel. These states may be out of date.";
const LAST_LINES_ONLY = "These are the last lines. The whole log opens once the kernel is idle.";
const NO_LINES_YET = "The log opens once the kernel is idle. Until then, run in a terminal:";
const CONTACT_CHECK_MS = 1000;

/**
 * Draws the table that the kernel pushes, which it does while a cell runs too.
 * @implements {TableSource}
 */
export class KernelTableSource {
  #model;
  #kernel;

  /** @param {WidgetModel} model */
  constructor(model) {
    this.#model = model;
    this.#kernel = new KernelRequests(model);
  }

  dispose() {
    this.#kernel.dispose();
  }

  /** @type {TableSource["follow"]} */
  follow(draw, _node, signal) {
    let lastPushAt = 0;
    let hasContact = true;
    const redraw = () => {
      const { now, trouble } = this.#model.get("_reading");
      draw({ ...this.#table, now }, hasContact ? trouble : NO_PUSHES);
    };
    const onPush = () => {
      [lastPushAt, hasContact] = [Date.now(), true];
      redraw();
    };
    // Pushes are lost without any error while a laptop sleeps, so a silent kernel is asked again.
    const checkContact = () => {
      const patience = HEARTBEAT_MISSED_MS + 2000 * this.#model.get("_reading").pause;
      if (this.#table.finished || Date.now() < lastPushAt + patience) return;
      const askedAt = Date.now();
      lastPushAt = askedAt;
      this.#kernel.request("resend").then(onPush, () => {
        hasContact = lastPushAt !== askedAt;
        redraw();
      });
    };
    const timer = setInterval(checkContact, CONTACT_CHECK_MS);
    this.#model.on("change:_reading", onPush);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.#model.off("change:_reading", onPush);
    });
    onPush();
  }

  showAllRows() {
    this.#send("all rows");
  }

  /**
   * Shows the last lines that came with the job's row, until the kernel pushes the log itself.
   * @param {string} id
   */
  openLog(id) {
    const model = this.#model;
    const [lines, remark] = [element("pre"), element("div", { class: "cl-notice" })];
    const preview = element("div", { class: "cl-last-lines" }, remark, lines);
    const node = element("div", { class: "cl-job-log" }, preview);
    /** @type {{source: KernelSource, viewer: Viewer} | undefined} */
    let whole;
    const closeWhole = () => {
      whole?.viewer.dispose();
      whole?.source.dispose();
      whole = undefined;
    };
    const update = () => {
      // The widget has one open log, which another of its views may have changed.
      if (model.get("_status").id !== id) closeWhole();
      else if (!whole) {
        const source = new KernelSource(model);
        whole = { source, viewer: new Viewer(source) };
        node.append(whole.viewer.node);
      }
      preview.hidden = Boolean(whole);
      const pushed = this.#table.rows.find((row) => row.id === id)?.last_lines;
      setText(remark, pushed ? LAST_LINES_ONLY : NO_LINES_YET);
      setText(lines, pushed?.join("\n") ?? `jupyter consolelog logs ${id}`);
    };
    const events = ["change:_status", "change:_table"];
    for (const event of events) model.on(event, update);
    this.#send("open", { id });
    update();
    const dispose = () => {
      for (const event of events) model.off(event, update);
      closeWhole();
      node.remove();
    };
    return { node, dispose };
  }

  /** @returns {TableState} */
  get #table() {
    return this.#model.get("_table");
  }

  /** Sends a message that may wait behind a running cell. @param {string} op */
  #send(op, values = {}) {
    try {
      this.#kernel.send(op, values);
    } catch {
      // The kernel has been shut down, so there is nobody to tell.
    }
  }
}
