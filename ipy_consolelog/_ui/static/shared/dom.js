// Builds elements. Strings only ever become text nodes or attribute values, never markup.

const ICONS = {
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  right: "M6 4l4 4-4 4",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.3 10.3L14 14",
  filter: "M2.5 4h11M4.5 8h7M6.5 12h3",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 4.8V8l2.2 1.4",
  wrap: "M2 3.5h12M2 8h9.5a2.25 2.25 0 010 4.5H8.5M10 10.7l-1.8 1.8 1.8 1.8M2 12.5h3",
  bell: "M8 2.2A3.8 3.8 0 004.2 6v3L2.8 11.3h10.4L11.8 9V6A3.8 3.8 0 008 2.2zM6.7 13.7h2.6",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  download: "M8 2v8M4.8 7L8 10.2 11.2 7M2.5 13.5h11",
  open: "M7 3.5H3v9.5h9.5V9M9.5 2.5h4v4M13.5 2.5L7.5 8.5",
  info: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 7.5V11M8 5.1v.1",
  left: "M10 4L6 8l4 4",
  follow: "M8 3v10M4 9l4 4 4-4",
  back: "M8 13V3M4 7l4-4 4 4",
  ok: "M3 8.5l3.2 3.2L13 4.8",
  failed: "M4 4l8 8M12 4l-8 8",
  stopped: "M4.5 4.5h7v7h-7z",
  running: "M8 6a2 2 0 100 4 2 2 0 000-4zM8 7.5v1",
  idle: "M6 4.5v7M10 4.5v7",
  input: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  pending: "M8 3.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9z",
  warning: "M8 2.5L14 13H2zM8 6.5v3M8 11.2v.1",
  unknown: "M5.5 6a2.5 2.5 0 113.6 2.2C8.4 8.6 8 9 8 9.8M8 12.5v.1",
};

/** @typedef {keyof typeof ICONS} IconName */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * Splits a command into one span for each option, because a browser would otherwise break the line
 * between an option's two dashes.
 * @param {string} command
 */
export const commandParts = (command) =>
  command
    .split(/( )(?=-)/)
    .map((part) => (part === " " ? part : element("span", { class: "cl-argument" }, part)));

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", `cl-icon cl-icon-${name}`);
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {...(Node | string)} children
 */
export function button(className, action, ...children) {
  const node = element("button", { type: "button", class: className }, ...children);
  node.addEventListener("click", action);
  return node;
}

/** @type {(name: IconName, label: string, action: () => void) => HTMLButtonElement} */
export const iconButton = (name, label, action) => {
  const node = button("cl-tool", action, icon(name));
  node.title = label;
  node.ariaLabel = label;
  return node;
};

/** @type {(name: IconName, label: string, on: boolean, change: (on: boolean) => void) => HTMLButtonElement} */
export const toggleButton = (name, label, on, change) => {
  const node = iconButton(name, label, () => {
    const pressed = node.ariaPressed !== "true";
    node.ariaPressed = String(pressed);
    change(pressed);
  });
  node.ariaPressed = String(on);
  return node;
};

/**
 * Sets a node's text. Equal text is left alone, so that a selection survives and a screen reader
 * does not repeat it.
 * @param {Element} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {HTMLElement} node @param {string} text */
export function setTextOrHide(node, text) {
  setText(node, text);
  node.hidden = !text;
}

/**
 * Sets a node's text to these phrases. A line breaks between two of them rather than inside one.
 * @param {Element} node
 * @param {string[]} phrases
 */
export function setPhrases(node, phrases) {
  if (node.textContent === phrases.join(" · ")) return;
  const parts = phrases.map((text, index) => (index < phrases.length - 1 ? `${text} ·` : text));
  const spans = parts.map((text) => element("span", { class: "cl-phrase" }, text));
  node.replaceChildren(...spans.flatMap((span, index) => (index ? [" ", span] : [span])));
}

/**
 * Sets a node's children. Only those that differ are touched, which keeps the focus and the
 * selection, and saves layout work.
 * @param {Element} parent
 * @param {Element[]} wanted
 */
export function setChildren(parent, wanted) {
  const wantedSet = new Set(wanted);
  for (const child of [...parent.children]) if (!wantedSet.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @type {(url: string, name: string) => void} */
export const startDownload = (url, name) => element("a", { href: url, download: name }).click();
