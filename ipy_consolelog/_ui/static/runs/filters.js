// The page's form: the search of every log, and the filters.

import { button, element, icon } from "../shared/dom.js";
import { TYPING_PAUSE_MS } from "../viewer/search.js";

/** @import { Place } from "./address.js" */

export class Filters {
  /** @type {Record<string, HTMLInputElement>} */
  #inputs = {};
  /** @type {Record<string, HTMLButtonElement>} */
  #toggles = {};
  #clear = button("cl-button cl-clear", () => this.#reset(), "Clear");
  node = element(
    "div",
    { class: "cl-filters", role: "search", "aria-label": "Find a run" },
    this.#field("q", icon("search"), "Search all logs"),
    this.#field("name", "Name", "script, argument or id"),
    this.#field("folder", "Folder", "a folder, and those below it"),
    this.#field("since", "Since", "2h, yesterday, 2026-03-02"),
    element(
      "div",
      { class: "cl-toggles" },
      this.#toggle("failed", "Failed"),
      this.#toggle("running", "Running"),
      this.#clear,
    ),
  );
  #typing = 0;
  #change;

  /** @param {(finding: Place, typedIn?: string) => void} change */
  constructor(change) {
    this.#change = change;
    Object.assign(this.#inputs.q, { ariaLabel: "Search all logs", maxLength: 500 });
  }

  /** @param {Place} finding */
  show(finding) {
    clearTimeout(this.#typing);
    for (const [name, input] of Object.entries(this.#inputs)) input.value = finding[name] ?? "";
    for (const [name, toggle] of Object.entries(this.#toggles)) {
      toggle.ariaPressed = String(finding[name] === "true");
    }
    this.#clear.hidden = !Object.keys(finding).length;
  }

  focus() {
    this.#inputs.q.select();
  }

  /** @param {string} name @param {Node | string} label @param {string} placeholder */
  #field(name, label, placeholder) {
    const input = element("input", { type: "text", placeholder, spellcheck: "false" });
    this.#inputs[name] = input;
    input.addEventListener("input", () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#report(name), TYPING_PAUSE_MS);
    });
    input.addEventListener("keydown", ({ key, isComposing }) => {
      if (isComposing) return;
      if (key === "Escape") input.value = "";
      if (key === "Escape" || key === "Enter") this.#report(name);
    });
    return element("label", { class: "cl-field" }, element("span", {}, label), input);
  }

  /** @param {"failed" | "running"} name @param {string} label */
  #toggle(name, label) {
    const flip = () => {
      this.#toggles[name].ariaPressed = String(this.#toggles[name].ariaPressed !== "true");
      this.#report();
    };
    this.#toggles[name] = button("cl-button", flip, icon(name), label);
    this.#toggles[name].dataset.look = name;
    return this.#toggles[name];
  }

  #reset() {
    this.show({});
    this.focus(); // The button has gone.
    this.#report();
  }

  /** @param {string} [typedIn] */
  #report(typedIn) {
    clearTimeout(this.#typing);
    /** @type {Place} */
    const finding = {};
    for (const [name, { value }] of Object.entries(this.#inputs)) {
      if (value.trim()) finding[name] = name === "q" ? value : value.trim();
    }
    for (const [name, { ariaPressed }] of Object.entries(this.#toggles)) {
      if (ariaPressed === "true") finding[name] = "true";
    }
    this.#clear.hidden = !Object.keys(finding).length;
    this.#change(finding, typedIn);
  }
}
