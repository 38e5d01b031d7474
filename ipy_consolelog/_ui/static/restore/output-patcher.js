// Puts what the server gives into a cell's model, as the kernel's own messages would have.

import { emptyCell } from "./jupyter.js";
import { nextTask } from "./scheduler.js";

/** @import { Paint } from "./protocol.js" */

const LONGEST_STINT_MS = 50;

/** One execution in one cell, from its first paint or from the verdict that nothing is missing. */
export class Painter {
  /** Where the server is to go on from. */
  cursor = "";
  /** Whether the cell has all that the store had at the last review. */
  isCaughtUp = false;
  #model;
  #trusted;
  #quietly;
  #hasPainted = false;
  /** @type {Map<string, number[]>} */
  #displays;

  /**
   * @param {any} model
   * @param {string} request
   * @param {boolean} trusted For what it paints into an empty cell.
   * @param {(change: () => void) => void} quietly Makes a change that is not taken for the user's.
   * @param {Record<string, number[]>} displays
   */
  constructor(model, request, trusted, quietly, displays = {}) {
    this.#model = model;
    this.request = request;
    this.#trusted = trusted;
    this.#quietly = quietly;
    this.#displays = new Map(Object.entries(displays));
  }

  /** @param {Paint} paint @param {() => boolean} isStillWanted Asked after each pause. */
  async paint({ reset, outputs, updates }, isStillWanted) {
    this.isCaughtUp = false;
    if (reset || outputs.length) this.#quietly(() => this.#prepare(reset));
    let stintBegan = performance.now();
    for (const { output, display } of outputs) {
      if (performance.now() - stintBegan > LONGEST_STINT_MS) {
        await nextTask();
        if (!isStillWanted()) return;
        stintBegan = performance.now();
      }
      this.#quietly(() => this.#model.outputs.add(output));
      if (display) {
        const places = this.#displays.get(display) ?? [];
        this.#displays.set(display, [...places, this.#model.outputs.length - 1]);
      }
    }
    this.#quietly(() => {
      for (const update of updates) this.#update(update);
    });
  }

  /** @param {boolean} reset */
  #prepare(reset) {
    const { outputs } = this.#model;
    if (reset || (!this.#hasPainted && !outputs.length)) {
      emptyCell(this.#model, this.#trusted);
      this.#displays.clear();
    } else if (!this.#hasPainted) {
      // Some versions of Lab never save text that is appended to a stream read from the file.
      outputs.fromJSON(outputs.toJSON());
    }
    this.#hasPainted = true;
  }

  /** @param {Paint["updates"][number]} update */
  #update({ display, data, metadata }) {
    const { outputs } = this.#model;
    for (const index of this.#displays.get(display) ?? []) {
      const old = outputs.get(index)?.toJSON();
      if (old?.data) outputs.set(index, { ...old, data, metadata });
    }
  }
}
