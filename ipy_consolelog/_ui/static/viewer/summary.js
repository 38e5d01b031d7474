// The header and the footer of a viewer.

import { button, element, icon, setPhrases, setText, setTextOrHide } from "../shared/dom.js";
import { factAsText, timeFacts, titleOf } from "../shared/wording.js";

/** @import { LogStatus } from "../shared/protocol.js" */

/** The one state that the server cannot tell us. */
const NO_CONTACT = /** @type {const} */ ({ label: "No contact", look: "unknown" });

/**
 * Keeps a line from breaking after an option's dashes. The blocks of `commandParts` would do that
 * too, but a text that is made of blocks cannot be cut to three lines.
 * @param {string} text
 */
const withUnbrokenDashes = (text) =>
  text
    .split(/(?<= )(-{1,2}\w)/)
    .map((part, index) => (index % 2 ? element("span", { class: "cl-dashes" }, part) : part));

/**
 * Shows a run's name, state and Stop button in `node`, what it is doing in `facts`, and what went
 * wrong with it in `footer`.
 */
export class RunSummary {
  #state = element("span", { class: "cl-state", role: "status" });
  #name = element("span", { class: "cl-name" });
  #id = element("span", { class: "cl-id" });
  #factsText = element("span");
  facts = element("div", { class: "cl-facts" }, this.#id, this.#factsText);
  #stop = button("cl-button cl-danger", () => this.#showConfirmation(true), "Stop");
  #cancel = button("cl-button", () => this.#showConfirmation(false), "Cancel");
  #confirmation = element(
    "span",
    { class: "cl-confirmation", role: "group", "aria-label": "Stop this job?", hidden: "" },
    "Stop this job?",
    button("cl-button cl-confirm", () => this.#confirm(), "Stop job"),
    this.#cancel,
  );
  node = element(
    "div",
    { class: "cl-summary" },
    this.#state,
    this.#name,
    this.#stop,
    this.#confirmation,
  );
  /** One line of the footer for each topic of a remark. */
  #remarkLines = {
    message: element("div", { class: "cl-report", hidden: "" }),
    error: element("div", { class: "cl-error", hidden: "" }),
    incomplete: element("div", { class: "cl-incomplete", hidden: "" }),
  };
  footer = element("div", { role: "status" }, ...Object.values(this.#remarkLines));
  #requestStop;

  /** @param {() => Promise<boolean>} requestStop Resolves to whether the request got through. */
  constructor(requestStop) {
    this.#requestStop = requestStop;
    this.#stop.hidden = true;
    this.#confirmation.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#showConfirmation(false);
    });
  }

  /** @param {LogStatus} log @param {number} now @param {boolean} stale Whether `log` may be old. */
  update(log, now, stale) {
    const hasNoContact = stale && !log.finished;
    const { label, look } = hasNoContact ? NO_CONTACT : log._state;
    if (this.#state.textContent !== label) this.#state.replaceChildren(icon(look), label);
    this.#state.dataset.look = look;
    const title = titleOf(log);
    if (this.#name.textContent !== title) this.#name.replaceChildren(...withUnbrokenDashes(title));
    this.#name.title = [log._title, log.id && `id ${log.id}`, log.path].filter(Boolean).join("\n");
    // A job shows its id too, because several jobs may have the same command.
    setText(this.#id, log.type === "job" && log.name ? (log.id ?? "") : "");
    // The time of the last output already says how long the run has been quiet.
    const doing = log._state.doing.filter(({ topic }) => topic !== "quiet");
    const facts = [
      ...log._state.facts,
      ...doing.map((fact) => factAsText(fact, now)),
      ...timeFacts(log, now),
    ];
    setPhrases(this.#factsText, hasNoContact ? [] : facts);

    if (!log._stoppable) this.#confirmation.hidden = true;
    this.#stop.hidden = !log._stoppable || !this.#confirmation.hidden;

    for (const [topic, line] of Object.entries(this.#remarkLines)) {
      const remark = log._state.remarks.find((each) => each.topic === topic);
      setTextOrHide(line, remark?.text ?? "");
      if (remark) line.dataset.look = remark.look;
    }
  }

  /** @param {boolean} isShown */
  #showConfirmation(isShown) {
    this.#confirmation.hidden = !isShown;
    this.#stop.hidden = isShown;
    (isShown ? this.#cancel : this.#stop).focus();
  }

  async #confirm() {
    this.#showConfirmation(false);
    this.#stop.disabled = true;
    this.#stop.textContent = "Stopping…";
    if (await this.#requestStop()) return;
    this.#stop.disabled = false;
    this.#stop.textContent = "Stop";
  }
}
