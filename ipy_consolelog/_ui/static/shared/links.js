// Links to other logs and to notebooks. A link opens a new tab, unless the host intercepts it.

import { element } from "./dom.js";

/** @import { Source } from "./protocol.js" */

/**
 * Returns a link to a log's page, or plain text if the source has no server to give that page.
 * @param {Source} source
 * @param {string} id
 */
export function logLink(source, id, text = id) {
  const href = source.pageUrlOf?.(id);
  return href ? element("a", { href, target: "_blank", "data-log": id }, text) : text;
}

/**
 * Calls `open` instead of following a link that fits `selector`. Clicks with a modifier key are
 * left to the browser, so that the link can still be opened in a new tab.
 * @param {HTMLElement} root
 * @param {string} selector
 * @param {(link: HTMLAnchorElement) => void} open
 */
export function interceptLinks(root, selector, open) {
  root.addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest(selector);
    if (!(link instanceof HTMLAnchorElement)) return;
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(link);
  });
}
