// Polling for the lists of logs.

const REPEAT_MS = 2000;

/**
 * Runs a task again and again, never twice at once, and only while the page is in sight.
 * @param {() => Promise<void>} task
 * @param {AbortSignal} [signal]
 */
export async function repeat(task, signal) {
  while (!signal?.aborted) {
    if (!document.hidden) await task();
    await new Promise((resolve) => setTimeout(resolve, REPEAT_MS));
  }
}
