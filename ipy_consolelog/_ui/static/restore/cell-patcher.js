// Writes the server's outputs into a cell's model, as the kernel's own messages would have.

import { emptyCell } from "./jupyter.js";
import { nextTask } from "./scheduler.js";

/** @import { OutputPatch } from "./protocol.js" */

const LONGEST_BLOCKING_MS = 50;

/**
 * Returns the output that says that the outputs below it are not those of the cell's code. It is a
 * real output, so that the saved file says so too.
 * @param {string | null} source The code that ran, if it was recorded.
 */
export function otherCodeLabel(source) {
  const which =
    source === null ? ", which was not recorded." : `:\n${source.replace(/^/gm, "    ")}`;
  const text = `[ipy-consolelog] This result came from other code than the cell has now${which}`;
  return { output_type: "display_data", data: { "text/plain": text }, metadata: {} };
}

/**
 * Applies the server's patches for one execution to one cell, for as long as the cell follows it.
 */
export class CellPatcher {
  /** Tells the server how much of the execution the cell has. The page does not look inside it. */
  cursor = "";
  /** An output of our own that goes above the execution's. @type {object | undefined} */
  label;
  #model;
  #changeOutputs;
  #hasAddedOutputs = false;
  /** @type {Map<string, number[]>} */
  #displays;

  /**
   * @param {any} model
   * @param {string} request
   * @param {boolean} trusted Whether to trust the cell, if the patcher fills it from empty.
   * @param {(change: () => void) => void} changeOutputs Makes a change without its being taken for
   *   the user's.
   * @param {Record<string, number[]>} displays The indexes of the cell's outputs, by display_id.
   */
  constructor(model, request, trusted, changeOutputs, displays = {}) {
    this.#model = model;
    this.request = request;
    this.isTrusted = trusted;
    this.#changeOutputs = changeOutputs;
    this.#displays = new Map(Object.entries(displays));
  }

  /**
   * Applies a patch. A long one pauses now and then, so that the page stays responsive.
   * @param {OutputPatch} patch
   * @param {() => boolean} isStillWanted It is asked after each pause.
   */
  async apply({ reset, outputs, updates }, isStillWanted) {
    const lacksLabel = this.label && !this.#hasAddedOutputs;
    if (reset || outputs.length || lacksLabel) this.#changeOutputs(() => this.#prepare(reset));
    let yieldedAt = performance.now();
    for (const { output, display } of outputs) {
      if (performance.now() - yieldedAt > LONGEST_BLOCKING_MS) {
        await nextTask();
        if (!isStillWanted()) return;
        yieldedAt = performance.now();
      }
      this.#changeOutputs(() => this.#model.outputs.add(output));
      if (display) {
        const indexes = this.#displays.get(display) ?? [];
        this.#displays.set(display, [...indexes, this.#model.outputs.length - 1]);
      }
    }
    this.#changeOutputs(() => {
      for (const update of updates) this.#update(update);
    });
  }

  /** @param {boolean} reset */
  #prepare(reset) {
    const { outputs } = this.#model;
    if (reset || (!this.#hasAddedOutputs && !outputs.length)) {
      emptyCell(this.#model, this.isTrusted);
      this.#displays.clear();
    } else if (!this.#hasAddedOutputs) {
      // Some versions of Lab never save text that is appended to a stream that was read from the
      // file. Making the outputs anew avoids that.
      outputs.fromJSON(outputs.toJSON());
    }
    if (this.label && (reset || !this.#hasAddedOutputs)) outputs.add(this.label);
    this.#hasAddedOutputs = true;
  }

  /** @param {OutputPatch["updates"][number]} update */
  #update({ display, data, metadata }) {
    const { outputs } = this.#model;
    for (const index of this.#displays.get(display) ?? []) {
      const old = outputs.get(index)?.toJSON();
      if (old?.data) outputs.set(index, { ...old, data, metadata });
    }
  }
}
