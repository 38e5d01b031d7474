// Polling for the lists of logs.

const REPEAT_MS = 2000;
const SLOWEST_REPEAT_MS = 15_000;

/**
 * Runs a task again and again, never twice at once, and only while the page is in sight.
 * @param {() => Promise<void>} task
 * @param {AbortSignal} [signal]
 */
export async function repeat(task, signal) {
  while (!signal?.aborted) {
    const started = performance.now();
    if (!document.hidden) await task();
    // Among thousands of runs, an open list must not take more than a tenth of the server's time.
    const rest = Math.min(10 * (performance.now() - started), SLOWEST_REPEAT_MS);
    await new Promise((resolve) => setTimeout(resolve, Math.max(rest, REPEAT_MS)));
  }
}
