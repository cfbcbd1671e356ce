// Entering a move: by clicks, by dragging, by the keyboard or by typing it.
// A place is a square such as "e2", or a slot of the pocket such as "N@".

import { ask, isLost } from "./api.js";
import { cells, PIECE_NAMES } from "./board.js";
import { byId, element, pieceUrl, say } from "./dom.js";

/** @typedef {import("./api.js").LegalMove} LegalMove */

const DRAG_PIXELS = 4;
/** @type {Record<string, number>} */
const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -8, ArrowDown: 8 };

/** @type {LegalMove[]} */
let legal = [];
let turn = "white";
/** @type {import("./api.js").Line | null} */
let line = null;
/** @type {(move: LegalMove) => void} */
let onMove = () => {};
/** @type {string | null} */
let selected = null;
/** @type {{source: HTMLElement, x: number, y: number, wasSelected: boolean, image?: HTMLElement} | null} */
let drag = null;

/**
 * Let the user enter a move in a position.
 * @param {import("./api.js").Position} position
 * @param {import("./api.js").Line} lineToIt
 * @param {(move: LegalMove) => void} play
 */
export function acceptMoves(position, lineToIt, play) {
  legal = position.legal;
  turn = position.turn;
  line = lineToIt;
  onMove = play;
  startOver();
}

export function refuseMoves() {
  legal = [];
  line = null;
  startOver();
}

function startOver() {
  byId("promotion").hidden = true;
  endDrag();
  select(null);
}

/** @param {string | null} place */
function select(place) {
  selected = legal.some((move) => move.origin === place) ? place : null;
  const targets = legal.filter((move) => move.origin === selected).flatMap((move) => move.targets);
  /** @type {NodeListOf<HTMLElement>} */
  const places = byId("table").querySelectorAll("[data-place]");
  for (const node of places) {
    node.classList.toggle("selected", node.dataset.place === selected);
    node.classList.toggle("target", targets.includes(String(node.dataset.place)));
    node.classList.toggle("movable", legal.some((move) => move.origin === node.dataset.place));
  }
}

/** @param {LegalMove} move */
function play(move) {
  // No second move can be entered before the new position is known.
  refuseMoves();
  if (!isLost) say("");
  onMove(move);
}

/** @param {LegalMove[]} moves */
function askForPromotion(moves) {
  const buttons = moves.map((move) => {
    const letter = String(move.promotion);
    const button = element("button", { "aria-label": PIECE_NAMES[letter] }, element("img", { src: pieceUrl(turn, letter), alt: "" }));
    button.onclick = () => play(move);
    return button;
  });
  byId("promotion").replaceChildren(...buttons);
  byId("promotion").hidden = false;
  buttons[0].focus();
}

/**
 * Move the selected piece to a place. Returns whether it can go there.
 * @param {string | undefined} place
 */
function moveTo(place) {
  const moves = legal.filter((move) => move.origin === selected && move.targets.includes(String(place)));
  if (moves.length > 1) askForPromotion(moves);
  if (moves.length === 1) play(moves[0]);
  return moves.length > 0;
}

/** @type {(target: EventTarget | null) => HTMLElement | null} */
const placeAt = (target) => (target instanceof Element ? target.closest("[data-place]") : null);

function endDrag() {
  drag?.image?.remove();
  drag?.source.classList.remove("lifted");
  drag = null;
}

/** @param {PointerEvent} event */
function press(event) {
  if (event.target === byId("promotion")) return startOver();
  const source = placeAt(event.target);
  if (!source || event.button !== 0 || moveTo(source.dataset.place)) return;
  endDrag();
  const wasSelected = selected === source.dataset.place;
  select(source.dataset.place ?? null);
  if (selected) drag = { source, x: event.clientX, y: event.clientY, wasSelected };
}

/** @param {PointerEvent} event */
function follow(event) {
  if (!drag || (!drag.image && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < DRAG_PIXELS)) return;
  if (!drag.image) {
    const src = drag.source.querySelector("img")?.src;
    drag.image = element("img", { class: "dragged", src, width: cells[0].offsetWidth, alt: "" });
    drag.source.classList.add("lifted");
    document.body.append(drag.image);
  }
  drag.image.style.left = `${event.clientX}px`;
  drag.image.style.top = `${event.clientY}px`;
}

/** @param {PointerEvent} event */
function release(event) {
  if (!drag) return;
  const { source, wasSelected } = drag;
  endDrag();
  const target = placeAt(document.elementFromPoint(event.clientX, event.clientY));
  const keepsSelection = target === source ? !wasSelected : moveTo(target?.dataset.place);
  if (!keepsSelection) select(null);
}

/** @param {KeyboardEvent} event */
function steer(event) {
  if (event.key === "Escape") startOver();
  const index = cells.indexOf(/** @type {HTMLElement} */ (event.target));
  if (index < 0 || !(event.key in STEPS)) return;
  event.preventDefault();
  event.stopPropagation();
  const next = cells[index + STEPS[event.key]];
  if (!next) return;
  cells[index].tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

/** @param {MouseEvent} event */
function pickByKeyboard(event) {
  const place = placeAt(event.target)?.dataset.place;
  // A click that counts no presses of a button comes from the keyboard or from a screen reader.
  if (event.detail === 0 && place && !moveTo(place)) select(place);
}

/** @param {SubmitEvent} event */
async function playTyped(event) {
  event.preventDefault();
  const field = byId("type-move").elements.move;
  const asked = line;
  if (!asked) return say(`${field.value} cannot be played now.`);
  const { uci } = await ask("typed", { line: asked, text: field.value });
  const move = legal.find((each) => each.uci === uci);
  if (!move || String(line?.moves) !== String(asked.moves)) return;
  field.value = "";
  play(move);
}

byId("table").addEventListener("pointerdown", press);
byId("table").addEventListener("click", pickByKeyboard);
byId("table").addEventListener("keydown", steer);
// A square that the mouse had focused would take the arrow keys, which step through the game.
byId("board").addEventListener("mousedown", (event) => event.preventDefault());
byId("type-move").addEventListener("submit", playTyped);
addEventListener("pointermove", follow);
addEventListener("pointerup", release);
addEventListener("pointercancel", endDrag);
