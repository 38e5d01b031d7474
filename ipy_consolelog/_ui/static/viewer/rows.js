// Draws one line of a log, with its colours and its search matches.

import { element } from "../shared/dom.js";
import { logLink } from "../shared/links.js";
import { timeOf } from "../shared/protocol.js";
import { timeOfDay } from "../shared/wording.js";

/** @import { Source, Style, LineContent } from "../shared/protocol.js" */

const FLAGS = /** @type {const} */ (["bold", "dim", "italic", "underline", "strike"]);

/**
 * @param {LineContent} line
 * @param {Source} source
 * @param {string} searchText The search text, to be highlighted.
 * @param {string} [excerpt] The text around a match in the part of the line that was cut.
 */
export function drawRow(line, source, searchText, excerpt) {
  const text = element("span", { class: "cl-text" });
  const row = element("div", { class: "cl-row", "data-kind": line.kind }, text);
  // The time is an attribute that lines.css shows, so that copied text leaves it out.
  const time = timeOf(line);
  if (time) row.dataset.time = timeOfDay(time);
  if (line.marker) {
    const { keyword, fields } = line.marker;
    row.dataset.marker = keyword;
    if (keyword === "submitted" && fields.job) {
      const job = [fields.job, fields.name].filter(Boolean).join(" · ");
      text.append("Submitted job ", logLink(source, fields.job, job));
    } else {
      text.append(line._sentence ?? line.text);
    }
    return row;
  }
  const matches = findAll(line.text, searchText);
  let offset = 0;
  for (const [piece, style] of line.spans ?? [[line.text, null]]) {
    const parent = style ? text.appendChild(styledSpan(style)) : text;
    parent.append(...highlighted(piece, offset, matches));
    offset += piece.length;
  }
  if (line.omitted) {
    const note = ` … ${line.omitted.toLocaleString()} more characters are in the download`;
    text.append(element("span", { class: "cl-omitted" }, excerpt ? `${note}, such as: ` : note));
  }
  if (excerpt) text.append(drawExcerpt(excerpt, searchText));
  return row;
}

/** @type {(text: string, searchText: string) => HTMLElement} */
export const drawExcerpt = (text, searchText) =>
  element("span", { class: "cl-excerpt" }, ...highlighted(text, 0, findAll(text, searchText)));

/** @type {(text: string, searchText: string) => [number, number][]} */
export const findAll = (text, searchText) => {
  if (!searchText) return [];
  const pattern = new RegExp(searchText.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  return [...text.matchAll(pattern)].map((match) => [match.index, match.index + match[0].length]);
};

/**
 * Marks the matches in one piece of a line. A match may span pieces of several colours, so each
 * piece marks its own share.
 * @param {string} piece
 * @param {number} offset Where the piece starts in its line.
 * @param {[number, number][]} matches
 */
function highlighted(piece, offset, matches) {
  const nodes = [];
  let done = 0;
  for (const [from, to] of matches) {
    const start = Math.max(from - offset, 0);
    const end = Math.min(to - offset, piece.length);
    if (start >= end) continue;
    nodes.push(piece.slice(done, start), element("mark", {}, piece.slice(start, end)));
    done = end;
  }
  return [...nodes, piece.slice(done)];
}

/** @param {Style} style */
function styledSpan(style) {
  const span = element("span");
  span.classList.add(...FLAGS.filter((flag) => style[flag]).map((flag) => `cl-${flag}`));
  const foreground = cssColor(style.color, "ansi");
  if (style.inverse) {
    span.style.color = cssColor(style.background, "ansi") || "var(--cl-background)";
    span.style.backgroundColor = foreground || "var(--cl-text)";
    return span;
  }
  span.style.color = foreground;
  span.style.backgroundColor = cssColor(style.background, "tint");
  return span;
}

/**
 * Programs choose colours for their author's terminal. Limiting an exact colour's lightness, and
 * thinning a background to a tint, keeps the text legible in both themes.
 * @param {number | string | undefined} color
 * @param {"ansi" | "tint"} use
 */
function cssColor(color, use) {
  if (color === undefined) return "";
  const value = typeof color === "number" ? `var(--cl-ansi-${color})` : color;
  if (use === "tint") return `color-mix(in srgb, ${value} 25%, transparent)`;
  if (typeof color === "number") return value;
  return `light-dark(oklch(from ${value} min(l, 0.56) c h), oklch(from ${value} max(l, 0.68) c h))`;
}
