// Puts counts, times and names into words. A run's state is worded by _ui/presenter.py, and arrives
// as `_state`.

/** @import { Fact, LogStatus } from "./protocol.js" */

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @type {(count: number, noun: string) => string} */
export const pluralize = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const minutes = Math.floor(whole / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return `${whole}s`;
  if (hours < 1) return `${minutes}m ${twoDigits(whole % 60)}s`;
  if (hours < 48) return `${hours}h ${twoDigits(minutes % 60)}m`;
  return `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @param {number} seconds */
export function exactDuration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  return seconds < 59.95 ? `${seconds.toFixed(1)}s` : duration(Math.round(seconds));
}

/** @param {number} seconds */
const age = (seconds) => (seconds < 3 ? "just now" : `${duration(seconds)} ago`);

/** @param {number} time */
export function timeOfDay(time) {
  const date = new Date(time * 1000);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

const dayFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** Formats a date and time, with the year if that is not the present one. @param {number} time */
export function dateAndTime(time) {
  const isThisYear = new Date(time * 1000).getFullYear() === new Date().getFullYear();
  return `${(isThisYear ? dayFormat : dateFormat).format(time * 1000)}, ${timeOfDay(time)}`;
}

/** @param {LogStatus} log */
export function titleOf({ name, notebook, runner, type, id, _title, _command_line }) {
  if (runner === "script" && _command_line) return _title;
  // Drop the folders, because a whole path would push the file's name out of view.
  const short = (notebook ?? name).replace(runner === "kernel" ? /^.*\// : /^\/\S*\//, "");
  return short || `${runner || type} ${id}`;
}

/** Shortens a text, and marks the cut. @type {(text: string, maxLength: number) => string} */
export const shorten = (text, maxLength) =>
  text.length <= maxLength ? text : `${text.slice(0, maxLength - 1)}…`;

/**
 * Puts a fact's time into words. The result is empty if it is too early to mention the fact.
 * @param {Fact} fact
 * @param {number} now
 * @param {(seconds: number) => string} format
 */
export function factAsText({ text, since, min_seconds: minSeconds, at }, now, format = duration) {
  if (at !== null) return `${text} ${dateAndTime(at)}`;
  if (since === null) return text;
  const seconds = Math.max(0, now - since);
  return seconds >= minSeconds ? `${text} ${format(seconds)}` : "";
}

/**
 * Says how long a run has taken, and when it ended or last printed. The page words these itself, because
 * they change every second or depend on the reader's time zone.
 * @param {LogStatus} log
 * @param {number} now
 */
export function timeFacts(log, now) {
  const { _began: began, ended, finished, last_output: lastOutput } = log;
  if (log._state.group === "idle") return [];
  const facts = [];
  // In a kernel or a shell, the time that matters is the running cell's.
  if (began && log.status === "RUNNING" && !log.cell) {
    facts.push(`running for ${duration(now - began)}`);
  }
  if (began && ended) facts.push(`ran ${duration(ended - began)}`);
  if (ended) facts.push(`ended ${dateAndTime(ended)}`);
  if (lastOutput && !finished) facts.push(`last output ${age(now - lastOutput)}`);
  else if (lastOutput && !ended) facts.push(`last output ${dateAndTime(lastOutput)}`);
  return facts;
}
