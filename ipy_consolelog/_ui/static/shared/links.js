// Links to other logs and to notebooks. They open a new tab, unless their host has a better place.

import { element } from "./dom.js";

/** @import { Source } from "./protocol.js" */

/** Plain text where no server has a page for it. @param {Source} source @param {string} id */
export function logLink(source, id, text = id) {
  const href = source.pageUrlOf?.(id);
  return href ? element("a", { href, target: "_blank", "data-log": id }, text) : text;
}

/**
 * Takes plain clicks only, so that a link can still be opened in a new tab.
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
