// The list of moves: the main line in two columns, with the comments and the variations between its rows.

import { byId, element, shortResult } from "./dom.js";
import { judgementOf, markedSan, moveNumber } from "./marks.js";
import { isOver, mainLine } from "./study.js";
import { moverOf, siblingsOf } from "./tree.js";

/**
 * @typedef {import("./tree.js").Node} Node
 * @typedef {(node: Node, attributes?: import("./dom.js").Attributes) => HTMLElement} ButtonMaker
 */

/** @type {(text: string) => HTMLElement[]} */
const commentOf = (text) => (text ? [element("span", { class: "comment" }, text)] : []);

/**
 * Return the lines that could have been played in place of a move.
 * @type {(node: Node, buttonFor: ButtonMaker) => HTMLElement[]}
 */
function variationsOf(node, buttonFor) {
  const [first, ...others] = siblingsOf(node);
  return first === node ? others.map((start) => variationFrom(start, buttonFor)) : [];
}

/** @type {(start: Node, buttonFor: ButtonMaker) => HTMLElement} */
function variationFrom(start, buttonFor) {
  const line = element("div", { class: "variation" });
  let needsNumber = true;
  for (let node = start; node; node = node.children[0]) {
    const number = needsNumber || moverOf(node) === "white" ? moveNumber(node) : null;
    const notes = [...commentOf(node.text), ...variationsOf(node, buttonFor)];
    line.append(...commentOf(node.starting_comments.join(" ")), buttonFor(node, { "data-number": number }), ...notes);
    needsNumber = notes.length > 0;
  }
  return line;
}

/**
 * @param {import("./study.js").Study} study
 * @param {(node: Node) => void} goTo
 * @param {{showsNotes: boolean}} options Without the notes, only the main line is shown.
 */
export function drawMoves(study, goTo, { showsNotes }) {
  /** @type {ButtonMaker} */
  function buttonFor(node, attributes = {}) {
    const common = { class: judgementOf(node)?.kind, "aria-current": node === study.cursor, tabindex: -1 };
    const button = element("button", { ...common, ...attributes }, markedSan(node));
    button.onclick = () => goTo(node);
    return button;
  }

  const list = byId("moves");
  const scrolled = list.scrollTop;
  list.replaceChildren();
  /** @param {HTMLElement[]} notes */
  function interrupt(notes) {
    if (notes.length) list.append(element("li", { class: "notes" }, ...notes));
  }

  if (showsNotes) interrupt(commentOf(study.root.text));
  for (const node of mainLine(study)) {
    if (showsNotes) interrupt(commentOf(node.starting_comments.join(" ")));
    if (moverOf(node) === "white" || list.lastElementChild?.className !== "row") {
      list.append(element("li", { class: "row" }, element("span", {}, String(Math.ceil(node.ply / 2)))));
    }
    list.lastElementChild?.append(buttonFor(node, { "data-mover": moverOf(node), "data-score": showsNotes && node.score }));
    if (showsNotes) interrupt([...commentOf(node.text), ...variationsOf(node, buttonFor)]);
  }
  if (isOver(study)) list.append(element("li", { class: "result" }, shortResult(study.tags.Result)));

  // Only the list scrolls, and only if it must. On a phone, scrollIntoView would move the board off the screen.
  /** @type {HTMLElement | null} */
  const current = list.querySelector("[aria-current]");
  const top = current?.offsetTop ?? 0;
  const isInSight = top >= scrolled && top + 2 * (current?.offsetHeight ?? 0) <= scrolled + list.clientHeight;
  list.scrollTop = isInSight ? scrolled : top - list.clientHeight / 2;
}
