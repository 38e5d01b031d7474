// Answers an input() that was asked of a page that has gone.

import { button, element, setText } from "./dom.js";

/** @import { Verdict } from "./restore-protocol.js" */

const ANSWER_PATIENCE_MS = 10_000;

export class InputBox {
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
  #review;

  /** @param {() => any} kernel @param {() => void} review */
  constructor(kernel, review) {
    this.#kernel = kernel;
    this.#review = review;
  }

  /** @param {Verdict} verdict One with a prompt. */
  show({ request, prompt, age }) {
    const type = prompt?.password ? "password" : "text";
    // Half a password must not show in the next prompt's field.
    if (type !== this.#field.type) this.#field.value = "";
    this.#field.type = type;
    this.#request = request;
    setText(this.#prompt, prompt?.text || "Input:");
    // A loop asks in the same words, so only the time tells a new prompt from the answered one.
    const waitedMs = Date.now() - (this.#answeredAt ?? 0);
    if (waitedMs > Math.min(ANSWER_PATIENCE_MS, (age ?? Infinity) * 1000)) this.#setAnswered(false);
    return this.#node;
  }

  reset() {
    this.#field.value = "";
    this.#setAnswered(false);
  }

  answer() {
    const kernel = this.#kernel();
    // Jupyter would keep it for later, when it might answer another question.
    if (this.#field.readOnly || kernel?.connectionStatus !== "connected") return;
    const parent = { msg_id: this.#request, msg_type: "input_request" };
    kernel.sendInputReply({ status: "ok", value: this.#field.value }, parent);
    this.#field.value = "";
    this.#setAnswered(true);
    this.#review();
  }

  /** Read-only and not disabled, which would hand the next keys to Jupyter. @param {boolean} is */
  #setAnswered(is) {
    this.#answeredAt = is ? Date.now() : undefined;
    this.#field.readOnly = is;
    this.#field.placeholder = is ? "Sent" : "";
  }
}
