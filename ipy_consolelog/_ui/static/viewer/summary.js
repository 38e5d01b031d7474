// The header and the footer of a viewer.

import { button, element, icon, setText, setTextOrHide } from "../shared/dom.js";
import { deathFacts, errorSentence, factsOf, stateOf, titleOf } from "../shared/wording.js";

/** @import { LogStatus } from "../shared/protocol.js" */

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
  #report = element("div", { class: "cl-report", hidden: "" });
  #error = element("div", { class: "cl-error", "data-look": "failed", hidden: "" });
  #incomplete = element("div", { class: "cl-incomplete", "data-look": "warning", hidden: "" });
  footer = element("div", { role: "status" }, this.#report, this.#error, this.#incomplete);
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
    const offline = { label: "No contact", look: /** @type {const} */ ("unknown") };
    const { label, look } = stale && !log.finished ? offline : stateOf(log);
    if (this.#state.textContent !== label) this.#state.replaceChildren(icon(look), label);
    this.#state.dataset.look = look;
    setText(this.#name, titleOf(log));
    this.#name.title = [log.name, log.id && `id ${log.id}`, log.path].filter(Boolean).join("\n");
    // A job shows its id too, because several jobs may have the same command.
    setText(this.#id, log.type === "job" && log.name ? (log.id ?? "") : "");
    setText(this.#facts, stale && !log.finished ? "" : factsOf(log, now));

    if (!log._stoppable) this.#confirmation.hidden = true;
    this.#stop.hidden = !log._stoppable || !this.#confirmation.hidden;

    const report = log.message || (log.death ? `Died: ${deathFacts(log.death).join(", ")}.` : "");
    setTextOrHide(this.#report, log.status === "SUCCEEDED" ? "" : report);
    this.#report.dataset.look = stateOf(log).look;
    setTextOrHide(this.#error, errorSentence(log));
    setTextOrHide(
      this.#incomplete,
      log.incomplete ? `This log is incomplete. ${log.incomplete}` : "",
    );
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
