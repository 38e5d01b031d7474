// The form at the top of the standalone page.

import { button, element, icon, setText } from "../shared/dom.js";
import { TYPING_PAUSE_MS } from "../viewer/search.js";

/** @import { PageState } from "./address.js" */

/** The fields that choose which runs are listed: the search of all logs, and the filters. */
export class FilterForm {
  /** @type {Record<string, HTMLInputElement>} */
  #inputs = {};
  /** @type {Record<string, HTMLButtonElement>} */
  #toggles = {};
  #clear = button("cl-button cl-clear", () => this.#reset(), "Clear");
  /** A narrow screen shows the filters only while this button is expanded. */
  #unfold = button("cl-button cl-unfold", () => this.#toggleUnfolded(), "Filters");
  node = element(
    "div",
    { class: "cl-filters", role: "search", "aria-label": "Find a run" },
    this.#field("q", icon("search"), "Search all logs"),
    this.#unfold,
    this.#field("name", "Name", "script, argument, notebook or id"),
    this.#field("folder", "Folder", "any part of its path"),
    this.#field("since", "Since", "2h, yesterday, 2026-03-02"),
    element(
      "div",
      { class: "cl-toggles" },
      this.#toggle("failed", "Failed"),
      this.#toggle("running", "Running"),
      this.#clear,
    ),
  );
  #typingTimer = 0;
  #onChange;

  /** @param {(criteria: PageState, editedField?: string) => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#unfold.ariaExpanded = "false";
    Object.assign(this.#inputs.q, { ariaLabel: "Search all logs", maxLength: 500 });
  }

  /** @param {PageState} criteria */
  show(criteria) {
    clearTimeout(this.#typingTimer);
    for (const [name, input] of Object.entries(this.#inputs)) input.value = criteria[name] ?? "";
    for (const [name, toggle] of Object.entries(this.#toggles)) {
      toggle.ariaPressed = String(criteria[name] === "true");
    }
    this.#showCount(criteria);
  }

  focus() {
    this.#inputs.q.select();
  }

  /** @param {string} name @param {Node | string} label @param {string} placeholder */
  #field(name, label, placeholder) {
    const input = element("input", { type: "text", placeholder, spellcheck: "false" });
    this.#inputs[name] = input;
    input.addEventListener("input", () => {
      clearTimeout(this.#typingTimer);
      this.#typingTimer = setTimeout(() => this.#emitChange(name), TYPING_PAUSE_MS);
    });
    input.addEventListener("keydown", ({ key, isComposing }) => {
      if (isComposing) return;
      if (key === "Escape") input.value = "";
      if (key === "Escape" || key === "Enter") this.#emitChange(name);
    });
    return element("label", { class: "cl-field" }, element("span", {}, label), input);
  }

  /** @param {"failed" | "running"} name @param {string} label */
  #toggle(name, label) {
    const flip = () => {
      this.#toggles[name].ariaPressed = String(this.#toggles[name].ariaPressed !== "true");
      this.#emitChange();
    };
    this.#toggles[name] = button("cl-button", flip, icon(name), label);
    this.#toggles[name].dataset.look = name;
    return this.#toggles[name];
  }

  #toggleUnfolded() {
    this.#unfold.ariaExpanded = String(this.#unfold.ariaExpanded !== "true");
  }

  #reset() {
    this.show({});
    this.focus(); // The Clear button had the focus, and is now hidden.
    this.#emitChange();
  }

  /** @param {string} [editedField] */
  #emitChange(editedField) {
    clearTimeout(this.#typingTimer);
    /** @type {PageState} */
    const criteria = {};
    for (const [name, { value }] of Object.entries(this.#inputs)) {
      if (value.trim()) criteria[name] = name === "q" ? value : value.trim();
    }
    for (const [name, { ariaPressed }] of Object.entries(this.#toggles)) {
      if (ariaPressed === "true") criteria[name] = "true";
    }
    this.#showCount(criteria);
    this.#onChange(criteria, editedField);
  }

  /**
   * Filters that are folded away still apply, so their button counts them.
   * @param {PageState} criteria
   */
  #showCount({ q, ...filters }) {
    const count = Object.keys(filters).length;
    this.#clear.hidden = !(q || count);
    setText(this.#unfold, count ? `Filters (${count})` : "Filters");
  }
}
