// Keyboard shortcuts that work inside a notebook, which has many of its own.

/**
 * @typedef {Record<string, (() => void) | undefined>} KeyActions What to do for each
 *   `KeyboardEvent.key`.
 */

/**
 * Handles keys inside `root`, and keeps them from Jupyter's shortcuts. `typing` applies in a text
 * field, `plain` elsewhere, and `control` while Ctrl or Cmd is down. In a text field, the only one
 * of those that applies is F, since the others edit the text.
 * @param {HTMLElement} root
 * @param {{plain: KeyActions, typing: KeyActions, control: KeyActions}} keys
 * @param {AbortSignal} signal
 */
export function bindKeys(root, { plain, typing, control }, signal) {
  /** @param {KeyboardEvent} event */
  const actionFor = (event) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (!hasModifier(event)) return (isTyping ? typing : plain)[event.key];
    if (event.altKey || event.shiftKey) return undefined;
    const key = event.key.toLowerCase();
    return isTyping && key !== "f" ? undefined : control[key];
  };
  const isInNotebookOrConsole = () => root.closest(".jp-Notebook, .jp-CodeConsole") !== null;

  root.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (action || !hasModifier(event)) event.stopPropagation();
    if (action) {
      event.preventDefault();
      action();
    } else if (hasModifier(event) && isInNotebookOrConsole()) {
      // Replay the shortcut on the page's body. There it can still save the notebook or open the
      // command palette, but it cannot act on a cell.
      if (!document.body.dispatchEvent(new KeyboardEvent("keydown", event))) event.preventDefault();
    }
  });

  // To Jupyter, pressing D twice means "delete this cell". Jupyter may see a key before we do, and
  // it honours the attribute that turns its shortcuts off only on the focused element itself.
  /** @param {KeyboardEvent} event */
  const suppressJupyterShortcuts = (event) => {
    const { target } = event;
    if (!(target instanceof Element && root.contains(target))) return;
    const isOurs = !hasModifier(event) || isInNotebookOrConsole() || actionFor(event) !== undefined;
    target.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  };
  window.addEventListener("keydown", suppressJupyterShortcuts, { capture: true, signal });
}

/** @param {KeyboardEvent} event */
function hasModifier({ ctrlKey, metaKey, altKey }) {
  return ctrlKey || metaKey || altKey;
}
