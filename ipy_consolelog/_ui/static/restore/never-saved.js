// Cells that were added and run, but whose page went away before it had saved them.

/** @import { NeverSavedCell, CellReport } from "./protocol.js" */

const UNRECORDED_SOURCE = "# The code of this cell was not recorded.";

/** The never-saved cells that the notice offers to put back. */
export class NeverSavedCells {
  /** @type {NeverSavedCell[]} */
  #fromServer = [];
  /** @type {NeverSavedCell[]} */
  #fromBeforeSave = [];
  /** @type {Set<string>} */
  #dismissed = new Set();
  #notebook;
  #isTracked;
  #report;

  /**
   * @param {any} notebook The notebook's model.
   * @param {(id: string) => boolean} isTracked Whether this page has or has had a cell. If so, and
   *   the cell is missing, the user has deleted it.
   * @param {(report: CellReport) => void} report
   */
  constructor(notebook, isTracked, report) {
    this.#notebook = notebook;
    this.#isTracked = isTracked;
    this.#report = report;
  }

  /** In the order in which they ran. */
  get offered() {
    const all = [...this.#fromBeforeSave, ...this.#fromServer];
    const byId = new Map(all.map((cell) => [cell.id, cell]));
    return [...byId.values()].filter(({ id }) => !this.#isTracked(id) && !this.#dismissed.has(id));
  }

  /** @param {NeverSavedCell[]} cells */
  onReviewed(cells) {
    this.#fromServer = cells;
  }

  /** The server lists only cells that ran after the last save, but an offer must outlast one. */
  onSaved() {
    this.#fromBeforeSave = this.offered;
  }

  /** Inserts the cells under their old ids, so that the next review restores their outputs. */
  insert() {
    const { sharedModel } = this.#notebook;
    for (const { id, source, after } of this.offered) {
      const ids = sharedModel.cells.map((/** @type {any} */ cell) => cell.getId());
      if (ids.includes(id)) continue; // The user has turned it into a Markdown or raw cell.
      const index = ids.includes(after) ? ids.indexOf(after) + 1 : ids.length;
      sharedModel.insertCell(index, { id, cell_type: "code", source: source ?? UNRECORDED_SOURCE });
    }
  }

  dismiss() {
    for (const { id } of this.offered) {
      this.#dismissed.add(id);
      this.#report({ cell: id, state: "dismissed" });
    }
  }
}
