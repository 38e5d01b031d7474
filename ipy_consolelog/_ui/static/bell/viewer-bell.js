// The bell among the tools of a job's view.

import { iconButton } from "../shared/dom.js";
import { Bell } from "./bell.js";

/** @import { LogStatus } from "../shared/protocol.js" */
/** @import { BellSource } from "./bell.js" */

const VIEWER_BELL_LABEL = "Tell me when this ends";

/** A toggle button, which is shown only while the view has a job that has not ended. */
export class ViewerBell {
  node;
  /** @type {Bell | undefined} */
  #bell;
  #source;

  /**
   * @param {BellSource} source
   * @param {(action: () => Promise<unknown>) => unknown} runAction Shows the action's error.
   */
  constructor(source, runAction) {
    this.#source = source;
    this.node = iconButton("bell", VIEWER_BELL_LABEL, () =>
      runAction(async () => this.#bell?.turn(this.node.ariaPressed !== "true")),
    );
    this.node.hidden = true;
    // The run may have been asked from elsewhere, such as the command line.
    this.node.addEventListener("pointerenter", () => this.#bell?.refresh());
    this.#draw();
  }

  dispose() {
    this.#bell?.dispose();
    this.#bell = undefined;
  }

  /** @param {LogStatus} log */
  update({ id, type, finished }) {
    this.node.hidden = type !== "job" || finished;
    if (this.node.hidden) this.dispose();
    else if (id && !this.#bell) {
      this.#bell = new Bell(id, this.#source, () => this.#draw());
      this.#bell.refresh();
    }
  }

  #draw() {
    this.node.ariaPressed = String(Boolean(this.#bell?.isOn));
    this.node.title = this.#bell?.promise || VIEWER_BELL_LABEL;
  }
}
