// What the network and the search think of the position that is analysed.

import { ask, Refusal } from "./api.js";
import { drawArrows } from "./board.js";
import { byId, element, shortResult } from "./dom.js";
import { state, TAB } from "./state.js";

/**
 * @typedef {import("./api.js").Position} Position
 * @typedef {(move: import("./api.js").Move) => void} Player
 */

const SECONDS_TO_FIRST_UPDATE = 0.04;
const SECONDS_BETWEEN_UPDATES = 0.3;
const MAX_UPDATES = 200; // A tab that was forgotten must not keep a core busy.
const LINES_SHOWN = 5;
const MIN_ARROW_WEIGHT = 0.08;
/** @type {Record<string, number[]>} */
const WDL_OF_RESULT = { "1-0": [1000, 0, 0], "1/2-1/2": [0, 1000, 0], "0-1": [0, 0, 1000] };

/** @type {(kind: string, share: number) => HTMLElement} */
function shareBar(kind, share) {
  const bar = element("span", { class: `share ${kind}` }, `${(100 * share).toFixed(1)}%`);
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}

/** @type {(moves: import("./api.js").Candidate[], visits: number, play: Player) => void} */
function drawLines(moves, visits, play) {
  // The table keeps its height, so that nothing below it jumps.
  const rows = Array.from({ length: LINES_SHOWN }, (_, rank) => {
    const move = moves[rank];
    if (!move) return element("tr", {}, element("td", { colspan: 4 }));
    const contents = [
      [element("button", { tabindex: -1 }, move.line[0])],
      [shareBar("prior", move.prior), shareBar("visits", move.visits / Math.max(visits, 1))],
      [move.score],
      [move.line.slice(1).join(" ")],
    ];
    const row = element("tr", { title: move.line.join(" ") }, ...contents.map((content) => element("td", {}, ...content)));
    // The row may be drawn anew before a whole click has happened.
    row.onpointerdown = () => play({ uci: move.uci, san: move.line[0] });
    return row;
  });
  byId("lines").tBodies[0].replaceChildren(...rows);
}

/**
 * @param {number[] | null} wdl White's wins, the draws and Black's wins, of a thousand. Null empties the bar.
 * @param {boolean} knowsDraws
 */
function drawChances(wdl, knowsDraws) {
  byId("bar").classList.toggle("unknown", !wdl);
  ["White", "Draw", "Black"].forEach((name, index) => {
    const percent = wdl ? wdl[index] / 10 : 0;
    const isKnown = wdl && (knowsDraws || name !== "Draw");
    /** @type {HTMLElement} */ (byId("bar").children[index]).style.height = `${percent}%`;
    byId("wdl").children[index].textContent = `${name} ${isKnown ? `${Math.round(percent)}%` : "–"}`;
  });
  byId("wdl").title = knowsDraws ? "" : "This network counts a draw as half a win for each side.";
}

/** @type {(score: string, remark: string) => void} */
function drawHeading(score, remark) {
  byId("score").textContent = score;
  byId("effort").textContent = remark;
}

/** @type {(analysis: import("./api.js").Analysis, position: Position, play: Player) => void} */
function drawAnalysis({ wdl, knows_draws, visits, moves, is_compiling }, position, play) {
  drawChances(wdl, knows_draws);
  drawHeading(moves[0].score, is_compiling ? "Compiling, once only…" : `${visits.toLocaleString("en")} visits`);
  drawLines(moves, visits, play);
  const maxVisits = Math.max(1, ...moves.map((move) => move.visits));
  const arrows = moves.slice(0, 3).map((move, rank) => ({ uci: move.uci, weight: rank ? move.visits / maxVisits : 1 }));
  drawArrows(arrows.filter((arrow) => arrow.weight >= MIN_ARROW_WEIGHT), position.turn);
}

/**
 * Show the position's value, and keep improving it while the engine is on.
 * @type {(position: Position, line: import("./api.js").Line, play: Player, isStale: () => boolean) => Promise<void>}
 */
export async function evaluate(position, line, play, isStale) {
  const isOn = byId("thinks").checked;
  const hasEnded = position.result !== "*";
  byId("lines").hidden = byId("wdl").hidden = !isOn;
  byId("lines").inert = false;
  drawLines([], 0, play);
  drawHeading(hasEnded ? shortResult(position.result) : "–", position.ending);
  // While the engine is on, the bar glides from the last value to the next, which comes at once.
  if (hasEnded || !isOn) return drawChances(WDL_OF_RESULT[position.result] ?? null, true);
  let visitsBefore = -1;
  try {
    for (let update = 0; update < MAX_UPDATES; update++) {
      const seconds = update ? SECONDS_BETWEEN_UPDATES : SECONDS_TO_FIRST_UPDATE;
      const analysis = await ask("analyse", { line, tree: `${TAB} analyse`, generation: state.generation, seconds });
      if (isStale()) return;
      drawAnalysis(analysis, position, play);
      // A position that is solved gets no more visits.
      if (analysis.visits === visitsBefore && !analysis.is_compiling) return;
      visitsBefore = analysis.visits;
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (isStale()) return;
    drawChances(null, true);
    drawHeading("–", error.message);
  }
}
