// Keyboard shortcuts that work inside a notebook, which has many of its own.

/** @typedef {Record<string, (() => void) | undefined>} Actions By the key's name. */

/**
 * @param {HTMLElement} root
 * @param {{plain: Actions, typing: Actions, control: Actions}} keys
 * @param {AbortSignal} signal
 */
export function bindKeys(root, { plain, typing, control }, signal) {
  /** @param {KeyboardEvent} event */
  const actionFor = ({ target, key, ctrlKey, metaKey, altKey }) => {
    if (altKey) return undefined;
    if (ctrlKey || metaKey) return control[key];
    return (target instanceof HTMLInputElement ? typing : plain)[key];
  };

  root.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });

  // To Jupyter, D, D means "delete this cell". It may see a key before we do, and heeds its
  // opt-out only on the focused element itself. Other chords, such as Save, stay its own.
  /** @param {KeyboardEvent} event */
  const claim = (event) => {
    const { target, ctrlKey, metaKey, altKey } = event;
    if (!(target instanceof Element && root.contains(target))) return;
    const isOurs = !(ctrlKey || metaKey || altKey) || actionFor(event) !== undefined;
    target.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  };
  window.addEventListener("keydown", claim, { capture: true, signal });
}
