// Puts what the server gives into a cell's model, as the kernel's own messages would have.

import { emptyCell } from "./jupyter.js";
import { nextTask } from "./scheduler.js";

/** @import { OutputPatch } from "./protocol.js" */

const LONGEST_BLOCKING_MS = 50;

/** One execution in one cell, from its first paint or from the verdict that nothing is missing. */
export class OutputPatcher {
  /** Where the server is to go on from. */
  cursor = "";
  #model;
  #trusted;
  #changeOutputs;
  #hasAddedOutputs = false;
  /** @type {Map<string, number[]>} */
  #displays;

  /**
   * @param {any} model
   * @param {string} request
   * @param {boolean} trusted For what it paints into an empty cell.
   * @param {(change: () => void) => void} changeOutputs Makes a change that is not taken for the user's.
   * @param {Record<string, number[]>} displays
   */
  constructor(model, request, trusted, changeOutputs, displays = {}) {
    this.#model = model;
    this.request = request;
    this.#trusted = trusted;
    this.#changeOutputs = changeOutputs;
    this.#displays = new Map(Object.entries(displays));
  }

  /** @param {OutputPatch} apply @param {() => boolean} isStillWanted Asked after each pause. */
  async apply({ reset, outputs, updates }, isStillWanted) {
    if (reset || outputs.length) this.#changeOutputs(() => this.#prepare(reset));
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
      emptyCell(this.#model, this.#trusted);
      this.#displays.clear();
    } else if (!this.#hasAddedOutputs) {
      // Some versions of Lab never save text that is appended to a stream read from the file.
      outputs.fromJSON(outputs.toJSON());
    }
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
