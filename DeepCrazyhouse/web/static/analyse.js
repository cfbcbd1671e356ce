// Stepping through a game, with what the network and the search think of each position.

import { ask, Refusal, send } from "./api.js";
import { drawArrows, drawBoard } from "./board.js";
import { drawGraph, drawMoves } from "./charts.js";
import { byId, element, say, setChoices } from "./dom.js";
import { acceptMoves } from "./input.js";
import { commit, state, TAB } from "./state.js";

/**
 * @typedef {import("./state.js").Study} Study
 * @typedef {import("./api.js").Move} Move
 * @typedef {import("./api.js").Analysis} Analysis
 */

const MAX_UPLOAD_BYTES = 2_000_000;
const SECONDS_FOR_THE_GRAPH = 0.04; // For each position.
const SECONDS_BETWEEN_UPDATES = 0.3;
const MAX_UPDATES = 200; // A tab that was forgotten must not keep a core busy.
const LINES_SHOWN = 5;
const MIN_ARROW_WEIGHT = 0.08;

/** @type {Map<string, number>} White's value in the positions that have been searched. */
const values = new Map();
/** @type {Study[]} The games of the file that was opened last. */
let opened = [];

const shownMoves = () => (state.study.tried.length ? state.study.tried : state.study.line.moves);
/** @param {string[]} moves */
const keyOf = (moves) => [state.generation, state.study.line.variant, state.study.line.fen, ...moves].join(" ");
/** @type {(moves: string[], tree: string, seconds: number) => Promise<Analysis>} */
const search = (moves, tree, seconds) =>
  ask("analyse", { line: { ...state.study.line, moves }, tree: `${TAB} ${tree}`, generation: state.generation, seconds });

export const shownPly = () => state.ply;
export const asStudy = () => state.study;

/** @param {number} ply */
export function goTo(ply) {
  state.ply = Math.min(Math.max(ply, 0), shownMoves().length);
  commit();
}

/** @param {Study} study */
export function load(study) {
  state.study = study;
  state.ply = study.line.moves.length;
}

/** @param {string} uci */
function tryMove(uci) {
  const study = state.study;
  const moves = [...shownMoves().slice(0, state.ply), uci];
  /** @param {string[]} line */
  const follows = (line) => moves.every((move, ply) => move === line[ply]);
  if (follows(study.line.moves)) study.tried = [];
  else if (!follows(study.tried)) study.tried = moves;
  goTo(moves.length);
}

function firstTried() {
  const index = state.study.tried.findIndex((move, ply) => move !== state.study.line.moves[ply]);
  return index < 0 ? Infinity : index;
}

/** @param {Move} move */
function scoreOf({ mate, centipawns }) {
  if (mate !== null) return `#${mate}`;
  return `${Number(centipawns) > 0 ? "+" : ""}${(Number(centipawns) / 100).toFixed(2)}`;
}

/** @type {(kind: string, share: number) => HTMLElement} */
function shareBar(kind, share) {
  const bar = element("span", { class: `share ${kind}` }, `${(100 * share).toFixed(1)}%`);
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}

/** @type {(moves: Move[], visits: number) => void} */
function drawLines(moves, visits) {
  // The table keeps its height, so that nothing below it jumps.
  const rows = Array.from({ length: LINES_SHOWN }, (_, rank) => {
    const move = moves[rank];
    if (!move) return element("tr", {}, element("td", { colspan: 4 }));
    const contents = [
      [element("button", { tabindex: -1 }, move.line[0])],
      [shareBar("prior", move.prior), shareBar("visits", move.visits / Math.max(visits, 1))],
      [scoreOf(move)],
      [move.line.slice(1).join(" ")],
    ];
    const row = element("tr", { title: move.line.join(" ") }, ...contents.map((content) => element("td", {}, ...content)));
    // The row may be drawn anew before a whole click has happened.
    row.onpointerdown = () => tryMove(move.uci);
    return row;
  });
  byId("lines").tBodies[0].replaceChildren(...rows);
}

/** @type {(analysis: Analysis, position: import("./api.js").Position) => void} */
function drawAnalysis({ value, visits, moves, is_compiling }, position) {
  byId("bar-fill").style.height = `${50 + 50 * value}%`;
  byId("score").textContent = moves.length ? scoreOf(moves[0]) : position.result.replaceAll("1/2", "½");
  const effort = is_compiling ? "Compiling, once only…" : `${visits.toLocaleString("en")} visits`;
  byId("effort").textContent = moves.length ? effort : position.ending;
  drawLines(moves, visits);
  const maxVisits = Math.max(1, ...moves.map((move) => move.visits));
  const arrows = moves.slice(0, 3).map((move, rank) => ({ uci: move.uci, weight: rank ? move.visits / maxVisits : 1 }));
  drawArrows(arrows.filter((arrow) => arrow.weight >= MIN_ARROW_WEIGHT), position.turn);
}

function drawValues() {
  const moves = shownMoves();
  const known = Array.from({ length: moves.length + 1 }, (_, ply) => values.get(keyOf(moves.slice(0, ply))));
  drawGraph(known, state.ply, goTo);
  return known;
}

/** @param {() => boolean} isStale */
async function fillGraph(isStale) {
  for (let ply = drawValues().indexOf(undefined); ply >= 0; ply = drawValues().indexOf(undefined)) {
    const moves = shownMoves().slice(0, ply);
    const key = keyOf(moves);
    const { value, is_compiling } = await search(moves, "graph", SECONDS_FOR_THE_GRAPH);
    if (!is_compiling) values.set(key, value);
    if (isStale()) return;
  }
}

/** @type {(position: import("./api.js").Position, isStale: () => boolean) => Promise<void>} */
async function think(position, isStale) {
  const moves = shownMoves().slice(0, state.ply);
  let graph = null;
  let visitsBefore = -1;
  for (let update = 0; update < MAX_UPDATES; update++) {
    const analysis = await search(moves, "analyse", update ? SECONDS_BETWEEN_UPDATES : SECONDS_FOR_THE_GRAPH);
    if (isStale()) return;
    drawAnalysis(analysis, position);
    if (analysis.is_compiling) continue;
    values.set(keyOf(moves), analysis.value);
    graph ??= fillGraph(isStale);
    // A position that is solved gets no more visits.
    if (analysis.visits === visitsBefore) return;
    visitsBefore = analysis.visits;
  }
}

/** @param {() => boolean} isStale Whether the state has changed since this call. */
export async function show(isStale) {
  const { line, tags, comments, tried } = state.study;
  const { position, labels } = await ask("position", { line: { ...line, moves: shownMoves() }, ply: state.ply });
  if (isStale()) return;
  const names = { white: tags.White ?? "White", black: tags.Black ?? "Black" };
  drawBoard({ position, variant: line.variant, flipped: state.flipped.analyse, names });
  drawArrows([], position.turn);
  drawMoves(labels, state.ply, firstTried(), goTo);
  drawLines([], 0);
  byId("lines").inert = false;
  drawValues();
  acceptMoves(position.legal, position.turn, tryMove);
  byId("bar").classList.toggle("flipped", state.flipped.analyse);
  byId("comment").textContent = state.ply <= firstTried() ? (comments[state.ply] ?? "").replace(/\[%[^\][]*\]/g, "").trim() : "";
  byId("fen").textContent = position.fen;
  byId("leave-branch").hidden = !tried.length || !line.moves.length;
  byId("score").textContent = "–";
  byId("effort").textContent = "";
  if (byId("thinks").checked) await think(position, isStale);
}

/** @param {Blob} text */
async function open(text) {
  if (text.size > MAX_UPLOAD_BYTES) throw new Refusal("The text is too large. The limit is 2 MB.");
  const { studies, remark } = await send("open", text, `?variant=${byId("open").elements.variant.value}`);
  opened = studies;
  /** @type {[number, string][]} */
  const choices = opened.map(({ tags }, index) => [index, `${index + 1}. ${tags.White ?? "?"} – ${tags.Black ?? "?"}`]);
  setChoices(byId("games"), choices);
  byId("games").value = "0";
  byId("games").hidden = opened.length < 2;
  byId("open").elements.text.value = "";
  // The arrow keys step through the game only outside a field.
  byId("open").elements.text.blur();
  say(remark);
  load(opened[0]);
  state.studyWasOpened = true;
  commit();
}

byId("open").onsubmit = (event) => {
  event.preventDefault();
  return open(new Blob([byId("open").elements.text.value]));
};
byId("choose-file").onclick = () => byId("file").click();
byId("file").onchange = async () => {
  const file = byId("file").files?.[0];
  if (!file) return;
  // The content is copied, since a file that changes on disk could not be sent again.
  const content = new Blob([await file.slice(0, MAX_UPLOAD_BYTES + 1).arrayBuffer()]);
  byId("file").value = "";
  await open(content);
};
byId("games").onchange = () => {
  load(opened[Number(byId("games").value)]);
  commit();
};
byId("leave-branch").onclick = () => {
  const ply = firstTried();
  state.study.tried = [];
  goTo(ply);
};
byId("thinks").onchange = commit;
