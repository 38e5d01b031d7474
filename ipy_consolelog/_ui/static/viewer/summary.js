// The header and the footer of a viewer.

import { button, element, icon, setText, setTextOrHide } from "../shared/dom.js";
import { timeFacts, titleOf } from "../shared/wording.js";

/** @import { LogStatus } from "../shared/protocol.js" */

/** The one state that the server cannot tell us. */
const NO_CONTACT = /** @type {const} */ ({ label: "No contact", look: "unknown" });

/** Shows a run's name, state and Stop button in `node`, and what went wrong with it in `footer`. */
export class RunSummary {
  #state = element("span", { class: "cl-state", role: "status" });
  #name = element("span", { class: "cl-name" });
  #id = element("span", { class: "cl-id" });
  #facts = element("span", { class: "cl-facts" });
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
    element("span", { class: "cl-title" }, this.#name, this.#id),
    this.#facts,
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
    setText(this.#name, titleOf(log));
    this.#name.title = [log.name, log.id && `id ${log.id}`, log.path].filter(Boolean).join("\n");
    // A job shows its id too, because several jobs may have the same command.
    setText(this.#id, log.type === "job" && log.name ? (log.id ?? "") : "");
    const facts = hasNoContact ? [] : [...log._state.facts, ...timeFacts(log, now)];
    setText(this.#facts, facts.join(" · "));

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
