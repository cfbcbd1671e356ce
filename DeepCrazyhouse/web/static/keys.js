// The keyboard's shortcuts, and keeping the focus out of their way.

import { byId } from "./dom.js";

/** @type {Record<string, string>} */
const ACTION_OF_KEY = {
  Home: "first",
  ArrowLeft: "back",
  ArrowRight: "forward",
  End: "last",
  ArrowUp: "previous-line",
  ArrowDown: "next-line",
  f: "flip",
};

/** Whether the user goes from control to control with Tab, and so needs the focus to stay where it is. */
let isTabbing = false;

/** @param {Event} event */
function dropFocus(event) {
  const { target, type } = event;
  if (event instanceof MouseEvent && !event.detail) return; // A key or a screen reader has made this click.
  const used = target instanceof Element && target.closest(type === "click" ? "button" : "select, [type=checkbox]");
  if (used instanceof HTMLElement && !isTabbing) used.blur();
}

/** @param {KeyboardEvent} event */
function isForField({ target, key }) {
  const field = byId("type-move").elements.move;
  if (target === field) return field.value !== "" || key.length === 1;
  return /** @type {Element} */ (target).matches("input:not([type=checkbox]), textarea, select");
}

/** @param {(action: string) => boolean} act It returns whether the action had a use. */
export function listenToKeys(act) {
  addEventListener("keydown", (event) => {
    isTabbing ||= event.key === "Tab";
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (hasModifier || !(event.key in ACTION_OF_KEY) || isForField(event) || byId("question").open) return;
    if (act(ACTION_OF_KEY[event.key])) event.preventDefault();
  });
  addEventListener("pointerdown", () => (isTabbing = false));
  addEventListener("click", dropFocus);
  addEventListener("change", dropFocus);
  // A dialog gives the focus back to its button.
  byId("question").addEventListener("close", () => {
    if (!isTabbing && document.activeElement instanceof HTMLElement) document.activeElement.blur();
  });
}
