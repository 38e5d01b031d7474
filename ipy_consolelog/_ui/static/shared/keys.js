// Keyboard shortcuts that work inside a notebook, which has many of its own.

/** @typedef {Record<string, (() => void) | undefined>} KeyActions By the key's name. */

/**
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
    return isTyping && key === "a" ? undefined : control[key];
  };
  const isInNotebookOrConsole = () => root.closest(".jp-Notebook, .jp-CodeConsole") !== null;

  root.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (action || !hasModifier(event)) event.stopPropagation();
    if (action) {
      event.preventDefault();
      action();
    } else if (hasModifier(event) && isInNotebookOrConsole()) {
      // Pressed on the page's body, it can mean Save or the palette, but nothing about a cell.
      if (!document.body.dispatchEvent(new KeyboardEvent("keydown", event))) event.preventDefault();
    }
  });

  // To Jupyter, D, D means "delete this cell". It may see a key before we do, and heeds its
  // opt-out only on the focused element itself.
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
