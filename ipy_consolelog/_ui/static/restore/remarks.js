// The remarks under a cell: how its execution ended, an offer of missed outputs, or a box for
// input(). None of this is in the cell's model, so none of it is saved.

import { button, element, icon, setChildren, setText } from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { finalErrorOf, hasOwnInputBox } from "./jupyter.js";

/** @import { IconName } from "../shared/dom.js" */
/** @import { TrackedCell } from "./cell.js" */
/** @import { JupyterClasses } from "./restorer.js" */
/** @import { OutputPatch, ExecutionState, Decision } from "./protocol.js" */

const PREVIEWED_OUTPUTS = 50;
// After an answer is sent, the input box stays read-only for at most this long.
const LONGEST_INPUT_LOCK_MS = 10_000;

/** @type {Partial<Record<ExecutionState, [IconName, string]>>} */
const END_REMARKS = {
  skipped: ["pending", "Skipped, because an earlier cell failed."],
  dropped: ["pending", "Never ran: its request was lost, or the kernel ended first."],
  died: ["failed", "The kernel died while this cell ran."],
  stopped: ["stopped", "The kernel was shut down while this cell ran."],
  unknown: ["unknown", "How this cell ended is not known."],
};

const NEVER_RAN_REMARKS = {
  died: "Never ran, because the kernel died first.",
  stopped: "Never ran, because the kernel was shut down first.",
};
const OLDER_RESULT = "The result above is from an earlier run.";

/** The name of the error output that the server adds to a cell whose kernel ended while it ran. */
const DEAD_KERNEL_ERROR = "DeadKernelError";

/**
 * Returns the remark on how a cell's execution ended, unless the user can already see that.
 * @param {TrackedCell} cell
 */
function endRemarkOf(cell) {
  const { decision, ownedRequest, model } = cell;
  if (!decision || ownedRequest) return undefined;
  const wasCutShort = decision.state === "died" || decision.state === "stopped";
  // While outputs are only offered, an error in the cell is from another execution.
  const showsDeath = !cell.traits.showsOffer && finalErrorOf(model)?.ename === DEAD_KERNEL_ERROR;
  return wasCutShort && showsDeath ? undefined : END_REMARKS[decision.state];
}

/**
 * Returns the whole text of that remark.
 * @param {string} remark
 * @param {Decision} decision
 * @param {any} model
 */
function endTextOf(remark, { state, ended_by, message }, model) {
  const neverStarted = state === "dropped" || state === "skipped";
  const hasResult = model.outputs.length > 0 || model.executionCount !== null;
  const sentences = [
    ended_by ? NEVER_RAN_REMARKS[ended_by] : remark,
    message,
    neverStarted && hasResult && OLDER_RESULT,
  ];
  return sentences.filter(Boolean).join(" ");
}

/** Says what Restore does about the code of a cell that was edited. @param {Decision} decision */
function editedSentenceOf({ source, is_source_exact }) {
  if (source === undefined) return "";
  if (is_source_exact) return "Restore also puts back the code that ran:";
  const effect = "Restore keeps your code, and marks the result as coming from other code.";
  return source === null
    ? `${effect} The code that ran was not recorded.`
    : `${effect} This ran, with its secrets masked:`;
}

/** @param {TrackedCell} cell */
const promptOf = ({ decision, ownedRequest, widgets }) =>
  !decision?.prompt || ownedRequest || widgets.some(hasOwnInputBox) ? undefined : decision.prompt;

/** Keeps a CellRemark under each cell of a notebook that needs one. */
export class CellRemarks {
  /** @type {Map<any, CellRemark>} By the cell's widget. */
  #shown = new Map();
  #create;

  /** @param {JupyterClasses} jupyter @param {() => any} kernel @param {() => void} reviewNow */
  constructor(jupyter, kernel, reviewNow) {
    /** @type {(cell: TrackedCell, widget: any) => CellRemark} */
    this.#create = (cell, widget) => new CellRemark(jupyter, cell, widget, kernel, reviewNow);
  }

  /** @param {TrackedCell[]} cells */
  draw(cells) {
    const unused = this.#shown;
    this.#shown = new Map();
    for (const cell of cells) {
      if (!cell.decision || !(endRemarkOf(cell) || promptOf(cell) || cell.traits.showsOffer))
        continue;
      for (const widget of cell.widgets) {
        const remark = unused.get(widget) ?? this.#create(cell, widget);
        unused.delete(widget);
        this.#shown.set(widget, remark);
        remark.draw();
      }
    }
    for (const remark of unused.values()) remark.dispose();
  }
}

/** The panel under one cell's widget, with its remark, input box, offer and preview. */
class CellRemark {
  #lifetime = new AbortController();
  #lines = element("div");
  #endRemark = element("div", { class: "cl-remark-line" });
  #reason = element("span");
  #source = element("pre", { class: "cl-remark-source" });
  #more = element(
    "div",
    { class: "cl-remark-more" },
    "The preview ends here. Restore to get the rest.",
  );
  /** @type {OutputPatch | undefined} */
  #previewed;
  /** @type {any} */
  #previewArea;
  #jupyter;
  #cell;
  #rendermime;
  #panel;
  #input;
  #offer;
  #previewButton;

  /**
   * @param {JupyterClasses} jupyter
   * @param {TrackedCell} cell
   * @param {any} widget The cell's widget.
   * @param {() => any} kernel
   * @param {() => void} reviewNow
   */
  constructor(jupyter, cell, widget, kernel, reviewNow) {
    this.#jupyter = jupyter;
    this.#cell = cell;
    this.#rendermime = widget.outputArea.rendermime;
    this.#input = new InputBox(kernel, reviewNow);
    /** @param {"previewClicked" | "restoreClicked"} event */
    const onClick = (event) => {
      cell.transition(event);
      if (cell.traits.takesOffer) reviewNow();
      else this.draw();
    };
    this.#previewButton = button("cl-button", () => onClick("previewClicked"), "Preview");
    this.#offer = element(
      "div",
      { class: "cl-remark-line", "data-look": "running" },
      icon("clock"),
      this.#reason,
      this.#previewButton,
      button("cl-button", () => onClick("restoreClicked"), "Restore"),
      button("cl-button", () => cell.dismiss(), "Dismiss"),
    );

    this.#panel = new jupyter.Panel();
    this.#panel.addClass("cl-theme");
    this.#panel.addClass("cl-remark");
    this.#panel.addWidget(new jupyter.Widget({ node: this.#lines }));
    const keys = { plain: {}, typing: { Enter: () => this.#input.answer() }, control: {} };
    bindKeys(this.#panel.node, keys, this.#lifetime.signal);
    // The panel goes into the cell's own layout, so that it survives when Jupyter detaches cells
    // that are out of view. Wait until the cell is drawn, so that the panel comes after its
    // outputs.
    widget.ready.then(() => {
      if (!this.#panel.isDisposed && !widget.isDisposed) widget.layout.addWidget(this.#panel);
    });
  }

  draw() {
    const cell = this.#cell;
    const { decision } = cell;
    if (!decision || this.#panel.isDisposed) return;
    const lines = [];
    const endRemark = endRemarkOf(cell);
    if (endRemark) {
      const text = endTextOf(endRemark[1], decision, cell.model);
      this.#endRemark.dataset.look = endRemark[0];
      if (this.#endRemark.textContent !== text)
        this.#endRemark.replaceChildren(icon(endRemark[0]), element("span", {}, text));
      lines.push(this.#endRemark);
    }
    if (promptOf(cell)) lines.push(this.#input.show(decision));
    else this.#input.reset();
    if (cell.traits.showsOffer) lines.push(this.#offer);
    if (cell.traits.showsOffer && decision.source) lines.push(this.#source);
    const sentences = [
      "Missed outputs can be restored.",
      decision.reason,
      editedSentenceOf(decision),
    ];
    setText(this.#reason, sentences.filter(Boolean).join(" "));
    setText(this.#source, decision.source ?? "");
    setChildren(this.#lines, lines);
    this.#previewButton.ariaPressed = String(Boolean(cell.preview));
    if (cell.preview !== this.#previewed) this.#drawPreview(cell.preview);
  }

  dispose() {
    this.#lifetime.abort();
    this.#drawPreview(undefined);
    this.#panel.dispose();
  }

  /** @param {OutputPatch | undefined} patch */
  #drawPreview(patch) {
    this.#previewed = patch;
    this.#previewArea?.dispose();
    this.#previewArea?.model.dispose();
    this.#previewArea = undefined;
    this.#more.remove();
    if (!patch) return;
    const values = patch.outputs.map(({ output }) => output);
    this.#previewArea = new this.#jupyter.OutputArea({
      model: new this.#jupyter.OutputAreaModel({ values, trusted: false }),
      rendermime: this.#rendermime,
      maxNumberOutputs: PREVIEWED_OUTPUTS,
    });
    this.#previewArea.addClass("cl-remark-preview");
    this.#panel.addWidget(this.#previewArea);
    if (patch.more) this.#panel.node.append(this.#more);
  }
}

/** Answers an input() whose own box went to a page that has since been closed. */
class InputBox {
  #prompt = element("span");
  #field = element("input", { autocomplete: "off", spellcheck: "false" });
  #node = element(
    "div",
    { class: "cl-remark-line cl-remark-input", "data-look": "running" },
    element("label", {}, this.#prompt, element("span", { class: "cl-field" }, this.#field)),
    button("cl-button", () => this.answer(), "Send"),
  );
  #request = "";
  /** @type {number | undefined} */
  #answeredAt;
  #kernel;
  #reviewNow;

  /** @param {() => any} kernel @param {() => void} reviewNow */
  constructor(kernel, reviewNow) {
    this.#kernel = kernel;
    this.#reviewNow = reviewNow;
  }

  /** @param {Decision} decision A decision that has a prompt. */
  show({ request, prompt, age }) {
    const type = prompt?.password ? "password" : "text";
    // Half a password must not show in the next prompt's field.
    if (type !== this.#field.type) this.#field.value = "";
    this.#field.type = type;
    this.#request = request;
    setText(this.#prompt, prompt?.text || "Input:");
    // A loop repeats the same prompt, so only its age tells a new prompt from the answered one.
    const waitedMs = Date.now() - (this.#answeredAt ?? 0);
    if (waitedMs > Math.min(LONGEST_INPUT_LOCK_MS, (age ?? Infinity) * 1000))
      this.#setAnswered(false);
    return this.#node;
  }

  reset() {
    this.#field.value = "";
    this.#setAnswered(false);
  }

  answer() {
    const kernel = this.#kernel();
    // Never send while disconnected. Jupyter would queue the answer, and it might then reach a
    // later prompt.
    if (this.#field.readOnly || kernel?.connectionStatus !== "connected") return;
    const parent = { msg_id: this.#request, msg_type: "input_request" };
    kernel.sendInputReply({ status: "ok", value: this.#field.value }, parent);
    this.#field.value = "";
    this.#setAnswered(true);
    this.#reviewNow();
  }

  /**
   * Locks or unlocks the field. It is made read-only, because a disabled field loses the focus, and
   * the next keys would go to Jupyter's shortcuts.
   * @param {boolean} isAnswered
   */
  #setAnswered(isAnswered) {
    this.#answeredAt = isAnswered ? Date.now() : undefined;
    this.#field.readOnly = isAnswered;
    this.#field.placeholder = isAnswered ? "Sent" : "";
  }
}
