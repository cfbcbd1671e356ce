// Drawing the board, the pockets and the arrows.

import { byId, element, pieceUrl, shape } from "./dom.js";

/**
 * @typedef {import("./api.js").Position} Position
 * @typedef {import("./api.js").Color} Color
 * @typedef {{position: Position, flipped: boolean, names: Record<Color, string>}} Scene
 * @typedef {{uci: string, weight: number, kind?: "bad"}} Arrow A weight runs from 0 to 1.
 */

const FILES = "abcdefgh";
/** @type {Record<string, string>} */
export const PIECE_NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

/** The buttons stay, so that the one with the keyboard's focus does. They are in the order in which they are seen. */
export const cells = Array.from({ length: 64 }, (_, index) => element("button", { tabindex: index === 52 ? 0 : -1 }));
byId("board").append(...cells);

/** @type {(letter: string) => Color} */
const colorOf = (letter) => (letter === letter.toUpperCase() ? "white" : "black");

/** @param {Scene} scene */
export function drawBoard(scene) {
  const { position, flipped } = scene;
  cells.forEach((cell, index) => {
    const seen = flipped ? 63 - index : index;
    const file = seen % 8;
    const rank = 8 - Math.floor(seen / 8);
    const square = FILES[file] + rank;
    const letter = position.pieces[square];
    cell.dataset.place = square;
    cell.dataset.rank = index % 8 === 0 ? String(rank) : "";
    cell.dataset.file = index >= 56 ? FILES[file] : "";
    cell.className = "square";
    cell.classList.toggle("dark", (file + rank) % 2 === 1);
    cell.classList.toggle("goal", position.goals.includes(square));
    cell.classList.toggle("blast", position.blast.includes(square));
    cell.classList.toggle("last", position.last_move.includes(square));
    cell.classList.toggle("check", position.check === square);
    cell.ariaLabel = letter ? `${square}, ${colorOf(letter)} ${PIECE_NAMES[letter.toLowerCase()]}` : square;
    const url = letter ? pieceUrl(colorOf(letter), letter) : null;
    if (url === (cell.firstElementChild?.getAttribute("src") ?? null)) return;
    cell.replaceChildren(...(url ? [element("img", { src: url, alt: "" })] : []));
  });
  drawArrows([], position.turn);
  byId("advice").textContent = position.advice;
  drawPlayer(byId("top"), flipped ? "white" : "black", scene);
  drawPlayer(byId("bottom"), flipped ? "black" : "white", scene);
}

/** @type {(row: HTMLElement, color: Color, scene: Scene) => void} */
function drawPlayer(row, color, { position, names }) {
  const { pocket, checks_to_win: checks } = position[color];
  row.replaceChildren(element("span", { class: "name" }, names[color]));
  if (checks !== null) row.append(element("span", { class: "checks" }, `${checks} check${checks === 1 ? "" : "s"} to win`));
  if (pocket) {
    const buttons = Object.entries(pocket).map(([letter, count]) => {
      const attributes = {
        "data-place": color === position.turn && `${letter.toUpperCase()}@`,
        "aria-label": `${color} ${PIECE_NAMES[letter]}, ${count} in the pocket`,
        disabled: !count,
      };
      const image = element("img", { src: pieceUrl(color, letter), alt: "" });
      return element("button", attributes, image, count ? element("b", {}, String(count)) : "");
    });
    row.append(element("div", { class: "pocket" }, ...buttons));
  }
  row.append(element("span", { class: "clock", id: `clock-${color}`, hidden: true }));
}

/** @param {string} square */
function centreOf(square) {
  const index = cells.findIndex((cell) => cell.dataset.place === square);
  return { x: (index % 8) + 0.5, y: Math.floor(index / 8) + 0.5 };
}

/** @type {(move: Arrow, turn: Color) => Element} */
function arrow({ uci, weight, kind }, turn) {
  const to = centreOf(uci.slice(2, 4));
  const opacity = 0.25 + 0.45 * weight;
  if (uci[1] === "@") {
    const ring = shape("circle", { class: "drop", cx: to.x, cy: to.y, r: 0.45 });
    const piece = shape("image", { href: pieceUrl(turn, uci[0]), x: to.x - 0.35, y: to.y - 0.35, width: 0.7, height: 0.7 });
    return shape("g", { class: kind, opacity }, ring, piece);
  }
  const from = centreOf(uci.slice(0, 2));
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const degrees = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const half = 0.045 + 0.055 * weight;
  const neck = length - 4.2 * half;
  const upperEdge = [[0.2, half], [neck, half], [neck, 2.8 * half]];
  const outline = [...upperEdge, [length, 0], ...upperEdge.map(([x, y]) => [x, -y]).reverse()];
  const transform = `translate(${from.x} ${from.y}) rotate(${degrees})`;
  return shape("polygon", { class: kind, points: outline.join(" "), opacity, transform });
}

/**
 * @param {Arrow[]} moves
 * @param {Color} turn
 */
export function drawArrows(moves, turn) {
  byId("arrows").replaceChildren(...moves.map((move) => arrow(move, turn)));
}
