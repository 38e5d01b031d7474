// The page of its own: every session and job on the left, and one of them on the right.

import { element, icon, setChildren, setText } from "./dom.js";
import { messageOf } from "./protocol.js";
import { repeat } from "./repeat.js";
import { Api } from "./server-source.js";
import { Viewer } from "./viewer.js";
import { dayAndClock, stateOf, titleOf } from "./wording.js";

/** @import { LogStatus } from "./protocol.js" */

const NO_LOGS = "No logs yet. Run %consolelog on in a notebook, or submit a job.";

class LogsPage {
  #filter = element("input", { type: "text", placeholder: "Filter", "aria-label": "Filter logs" });
  #list = element("nav", { "aria-label": "Logs" });
  #footnote = element("p", { class: "cl-footnote", role: "status" });
  #main = element("main");
  #headings = {
    job: element("h2", {}, "Jobs"),
    session: element("h2", {}, "Sessions"),
  };
  /** @type {Map<string | null, {node: HTMLAnchorElement, drawn: string}>} */
  #links = new Map();
  /** @type {LogStatus[]} */
  #logs = [];
  /** @type {string | null} */
  #shown = null;
  /** @type {Viewer | undefined} */
  #viewer;
  #api;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
    const field = element("label", { class: "cl-field" }, icon("search"), this.#filter);
    const heading = element("h1", {}, "Console logs");
    document.body.append(element("aside", {}, heading, field, this.#list, this.#footnote));
    document.body.append(this.#main);
    this.#filter.addEventListener("input", () => this.#drawList());
    window.addEventListener("popstate", () => this.#showFromAddress());
    this.#showFromAddress();
  }

  async refresh() {
    try {
      const { logs, total } = await this.#api.list();
      this.#logs = logs;
      const more = `${(total - logs.length).toLocaleString()} older logs are not listed.`;
      setText(this.#footnote, total > logs.length ? more : "");
      if (!logs.length && !this.#shown) setText(this.#main, NO_LOGS);
      if (logs.length && !this.#shown) this.#go(logs[0].id, "replaceState");
      this.#drawList();
    } catch (error) {
      setText(this.#footnote, messageOf(error));
    }
  }

  /** @param {string | null} id @param {"pushState" | "replaceState"} how */
  #go(id, how) {
    history[how](null, "", `?log=${id}`);
    this.#showFromAddress();
  }

  #showFromAddress() {
    const id = new URLSearchParams(location.search).get("log");
    if (id === this.#shown) return;
    this.#shown = id;
    this.#viewer?.dispose();
    this.#viewer = id ? new Viewer({ ...this.#api.source(id), pageUrl: undefined }) : undefined;
    this.#main.replaceChildren(this.#viewer?.node ?? "");
    this.#drawList();
  }

  #drawList() {
    const wanted = this.#filter.value.toLowerCase();
    const logs = this.#logs.filter((log) => `${log.name} ${log.id}`.toLowerCase().includes(wanted));
    const nodes = Object.entries(this.#headings).flatMap(([type, heading]) => {
      const links = logs.filter((log) => log.type === type).map((log) => this.#link(log));
      return links.length ? [heading, ...links] : [];
    });
    setChildren(this.#list, nodes);
    const shown = this.#logs.find((log) => log.id === this.#shown);
    document.title = shown ? `${stateOf(shown).label}: ${titleOf(shown)}` : "Console logs";
  }

  /** @param {LogStatus} log */
  #link(log) {
    const link = this.#links.get(log.id) ?? { node: this.#newLink(log.id), drawn: "" };
    this.#links.set(log.id, link);
    const { label, look } = stateOf(log);
    const detail = [label, log.created && dayAndClock(log.created)].filter(Boolean).join(" · ");
    if (link.drawn !== detail + log.name) {
      link.drawn = detail + log.name;
      link.node.dataset.look = look;
      link.node.title = `${log.name}\nid ${log.id}`;
      link.node.replaceChildren(
        icon(look),
        element("span", { class: "cl-link-name" }, titleOf(log)),
        element("span", { class: "cl-link-detail" }, detail),
      );
    }
    link.node.ariaCurrent = log.id === this.#shown ? "page" : null;
    return link.node;
  }

  /** @param {string | null} id */
  #newLink(id) {
    const node = element("a", { href: `?log=${id}` });
    node.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#go(id, "pushState");
    });
    return node;
  }
}

function startPage() {
  const { baseUrl = "/", xsrf = "" } = document.body.dataset;
  const address = new URL(location.href);
  address.searchParams.delete("token"); // The server has set a cookie, so keep it out of history.
  history.replaceState(null, "", address);
  const headers = { "X-XSRFToken": xsrf };
  const page = new LogsPage(new Api(baseUrl, (url, init) => fetch(url, { ...init, headers })));
  repeat(() => page.refresh());
}

startPage();
