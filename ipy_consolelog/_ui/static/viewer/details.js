// The details of a run: its command, where it ran, and what submitted it.

import { commandParts, element } from "../shared/dom.js";
import { logLink } from "../shared/links.js";
import { dateAndTime } from "../shared/wording.js";

/** @import { LogStatus, Source } from "../shared/protocol.js" */

/** @param {string | null} text */
const code = (text) => text && element("code", {}, text);

/** The list of a run's details, which the viewer's info button shows. */
export class RunDetails {
  node = element("dl", { class: "cl-details", tabindex: "0", "aria-label": "Details", hidden: "" });
  #signature = "";
  #source;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
  }

  /** @param {LogStatus} log */
  update(log) {
    if (this.node.hidden) return;
    const notebook = code(log.notebook ?? log._submitted_from);
    const session = log._submitted_by && logLink(this.#source, log._submitted_by);
    const process = [log.host, log.pid && `pid ${log.pid}`].filter(Boolean).join(" · ");
    /** @type {[string, Node | string | null | 0][]} */
    const facts = [
      ["Command", log._command_line && element("code", {}, ...commandParts(log._command_line))],
      ["Folder", code(log.cwd)],
      ["Python", code(log.python)],
      ["Recorded by", log._state.recorded_by],
      ["Commit", code(log.git_commit)],
      ["Rank", log.rank === null ? null : String(log.rank)],
      ["Notebook", notebook],
      ["Submitted by", session && element("span", {}, "Session ", session)],
      ["Error", log._state.remarks.find(({ topic }) => topic === "error")?.text ?? null],
      ["Submitted", log.created && log.created !== log._began ? dateAndTime(log.created) : null],
      ["Started", log._began && dateAndTime(log._began)],
      ["Host", process],
      ["Id", code(log.id)],
      ["Log file", code(log.path)],
    ];
    const nodes = facts.flatMap(([name, value]) =>
      value ? [element("dt", {}, name), element("dd", {}, value)] : [],
    );
    const signature = nodes.map((node) => node.textContent).join("\n");
    // Redraw only after a change, because users select these values to copy them.
    if (signature === this.#signature) return;
    this.#signature = signature;
    this.node.replaceChildren(...nodes);
    if (notebook) this.#linkNotebook(notebook);
  }

  /** @param {HTMLElement} name */
  async #linkNotebook(name) {
    const target = await this.#source.notebook?.().catch(() => undefined);
    if (!target?.url) return;
    const link = element("a", { href: target.url, target: "_blank", "data-notebook": target.path });
    name.replaceWith(link);
    link.append(name);
  }
}
