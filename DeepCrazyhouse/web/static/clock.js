// The clocks. Each move of a game holds its mover's time, so the clocks of any position follow from the tree.

import { state } from "./state.js";
import { endOf, moverOf, pathTo } from "./tree.js";

/**
 * @typedef {import("./study.js").Study} Study
 * @typedef {import("./tree.js").Node} Node
 * @typedef {import("./api.js").Color} Color
 * @typedef {Record<Color, number | null>} Clocks In seconds. Null stands for a time that is not known.
 */

export const TIME_FORFEIT = "time forfeit";
const LOW_SECONDS = 10;

/**
 * Return the seconds at the start and for each move, or null for a game without such a clock.
 * @param {Study} study
 */
export function timeControlOf(study) {
  const found = /^(\d+)(?:\+(\d+))?$/.exec(study.tags.TimeControl ?? "");
  return found && { base: Number(found[1]), increment: Number(found[2] ?? 0) };
}

/** @type {(study: Study, node: Node) => Clocks} */
export function clocksAt(study, node) {
  const base = timeControlOf(study)?.base ?? null;
  const clocks = { white: base, black: base };
  for (const move of pathTo(node).slice(-2)) clocks[moverOf(move)] = move.clock;
  const hasFallen = node === endOf(study.root) && study.tags.Termination?.toLowerCase().startsWith(TIME_FORFEIT);
  if (hasFallen) clocks[node.ply % 2 ? "black" : "white"] = 0;
  return clocks;
}

/** Return how long the move that is due has taken. */
export function secondsSpent() {
  const { spent, since } = state.watch;
  return (spent + (since === null ? 0 : Math.max(Date.now() - since, 0))) / 1000;
}

/** @param {boolean} runs */
export function runWatch(runs) {
  state.watch = { spent: secondsSpent() * 1000, since: runs ? Date.now() : null };
}

export function resetWatch() {
  state.watch = { spent: 0, since: null };
}

/** @type {(clocks: Clocks, running: Color | null) => void} */
export function drawClocks(clocks, running) {
  for (const color of /** @type {Color[]} */ (["white", "black"])) {
    const face = document.getElementById(`clock-${color}`);
    const left = clocks[color];
    if (!face) continue;
    face.hidden = left === null;
    if (left === null) continue;
    const isLow = left < LOW_SECONDS;
    const seconds = String(Math.floor(left) % 60).padStart(2, "0");
    const tenths = isLow ? `.${Math.floor(left * 10) % 10}` : "";
    face.textContent = `${Math.floor(left / 60)}:${seconds}${tenths}`;
    face.classList.toggle("running", running === color);
    face.classList.toggle("low", isLow);
  }
}
