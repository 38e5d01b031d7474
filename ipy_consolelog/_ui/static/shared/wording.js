// Puts counts, times, states and markers into words.

/** @import { IconName } from "./dom.js" */
/** @import { LogStatus } from "./protocol.js" */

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

/** @param {LogStatus} log @returns {{label: string, look: IconName}} */
export function stateOf(log) {
  if (log.death) return { label: "Died", look: "failed" };
  const isJob = log.type === "job";
  switch (log.status) {
    case "PENDING":
      return { label: "Pending", look: "pending" };
    case "RUNNING":
      return { label: isJob ? "Running" : "Recording", look: "running" };
    case "SUCCEEDED":
      if (hasFailedCell(log)) return { label: "Cell failed", look: "failed" };
      return { label: isJob ? "Succeeded" : "Ended", look: log.incomplete ? "warning" : "ok" };
    case "FAILED":
      return { label: "Failed", look: "failed" };
    case "STOPPED":
      return { label: "Stopped", look: "stopped" };
    case "LOST":
      return { label: "Lost", look: "unknown" };
    default:
      return { label: "File", look: "pending" };
  }
}

/** @param {LogStatus} log */
function hasFailedCell({ error, runner }) {
  return Boolean(error) && (runner === "kernel" || runner === "terminal");
}

/** @param {LogStatus} log */
export function errorSentence(log) {
  return hasFailedCell(log) ? `Its last cell failed: ${log.error}` : (log.error ?? "");
}

/** @param {LogStatus} log */
export function titleOf({ name, notebook, runner, type, id }) {
  // Drop the folders, because a whole path would push the file's name out of view.
  const short = (notebook ?? name).replace(runner === "kernel" ? /^.*\// : /^\/\S*\//, "");
  return short || `${runner || type} ${id}`;
}

/** @param {number} code */
const exitOf = (code) => (code < 0 ? `signal ${-code}` : `exit code ${code}`);

/** @type {(log: LogStatus, now: number) => string} */
export const factsOf = (log, now) => {
  const facts = [];
  if (log._slurm_id) facts.push(`slurm:${log._slurm_id}`);
  if (log.exit_code !== null) facts.push(log.death?.signal ?? exitOf(log.exit_code));
  if (log._began && log.ended) facts.push(`ran ${duration(log.ended - log._began)}`);
  if (log.ended) facts.push(`ended ${dateAndTime(log.ended)}`);
  if (!log.last_output) facts.push(log.finished ? "" : "no output yet");
  else if (!log.finished) facts.push(`last output ${age(now - log.last_output)}`);
  else if (!log.ended) facts.push(`last output ${dateAndTime(log.last_output)}`);
  return facts.filter(Boolean).join(" · ");
};

/** @param {Record<string, string | number>} death */
export function deathFacts({ reason, signal, exit_code, cell, cell_seconds, memory_mb }) {
  const running = cell_seconds === undefined ? "" : `, after ${duration(Number(cell_seconds))}`;
  return [
    reason,
    String(reason).includes(String(signal)) ? "" : signal,
    Number(exit_code) >= 0 ? exitOf(Number(exit_code)) : "",
    cell === undefined ? "" : `in cell ${cell}${running}`,
    memory_mb === undefined ? "" : `using ${Number(memory_mb).toLocaleString()} MB`,
  ].filter(Boolean);
}

/** @param {{keyword: string, fields: Record<string, string>}} marker @param {string} raw */
export function markerSentence({ keyword, fields }, raw) {
  const { host, pid, lost_lines: lost, reason, exit_code: code } = fields;
  /** @type {(lead: string, facts: unknown[]) => string} */
  const join = (lead, facts) => [lead, ...facts].filter(Boolean).join(" · ");
  switch (keyword) {
    case "start":
      return join("Log started", [host, pid && `pid ${pid}`]);
    case "gap":
      if (lost === "0") return join("Logging was delayed, and nothing was lost", [reason]);
      return join(lost ? `${Number(lost).toLocaleString()} lines missing` : "Gap in the log", [
        reason,
      ]);
    case "end":
      return join("Log ended", [reason, code && exitOf(Number(code))]);
    case "requeued":
      return join("Requeued", [reason]);
    case "resumed":
      return join("Copying resumed", [reason]);
    case "died":
      return join("Died", deathFacts(fields));
    default:
      return raw;
  }
}
