// What a log is and how it is doing: its state, its Stop button, and the report of a bad end.

import { button, element, icon, setText } from "./dom.js";
import { deathFacts, factsOf, stateOf, titleOf } from "./wording.js";

/** @import { LogStatus } from "./protocol.js" */

export class Summary {
  #state = element("span", { class: "cl-state", role: "status" });
  #name = element("span", { class: "cl-name" });
  #facts = element("span", { class: "cl-facts" });
  #stop = button("cl-button cl-danger", () => this.#ask(true), "Stop");
  #cancel = button("cl-button", () => this.#ask(false), "Cancel");
  #question = element(
    "span",
    { class: "cl-question", role: "group", "aria-label": "Stop this job?", hidden: "" },
    "Stop this job?",
    button("cl-button cl-confirm", () => this.#confirm(), "Stop job"),
    this.#cancel,
  );
  node = element(
    "div",
    { class: "cl-summary" },
    this.#state,
    this.#name,
    this.#facts,
    this.#stop,
    this.#question,
  );
  report = element("div", { class: "cl-report", role: "status", hidden: "" });
  #requestStop;

  /** @param {() => Promise<boolean>} requestStop Resolves to whether the request got through. */
  constructor(requestStop) {
    this.#requestStop = requestStop;
    this.#stop.hidden = true;
    this.#question.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#ask(false);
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
    setText(this.#facts, stale && !log.finished ? "" : factsOf(log, now));

    const stoppable = log.type === "job" && !log.finished;
    if (!stoppable) this.#question.hidden = true;
    this.#stop.hidden = !stoppable || !this.#question.hidden;

    const report = log.message || (log.death ? `Died: ${deathFacts(log.death).join(", ")}.` : "");
    setText(this.report, report);
    this.report.hidden = !report || log.status === "SUCCEEDED";
    this.report.dataset.look = stateOf(log).look;
  }

  /** @param {boolean} asking */
  #ask(asking) {
    this.#question.hidden = !asking;
    this.#stop.hidden = asking;
    (asking ? this.#cancel : this.#stop).focus();
  }

  async #confirm() {
    this.#ask(false);
    this.#stop.disabled = true;
    this.#stop.textContent = "Stopping…";
    if (await this.#requestStop()) return;
    this.#stop.disabled = false;
    this.#stop.textContent = "Stop";
  }
}
