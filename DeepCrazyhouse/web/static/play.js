// A game against the engine.

import { ask, connection, pause } from "./api.js";
import { drawArrows, drawBoard } from "./board.js";
import { drawMoves } from "./charts.js";
import { drawClocks, newClock, runClock, timeLeft } from "./clock.js";
import { byId, say } from "./dom.js";
import { acceptMoves } from "./input.js";
import { opponentName } from "./setup.js";
import { commit, other, save, state, TAB } from "./state.js";

/** @typedef {import("./api.js").Color} Color */

export const COMPILING = "This is the first start, so the engine is weak until it has compiled its search, in half a minute.";
const MIN_THINKING_MILLISECONDS = 250; // A quicker reply hides which move was whose.

/** @type {import("./api.js").Position | null} The game's newest position, or null until the server has sent it. */
let current = null;

/** @type {(color: Color) => string} */
const winOf = (color) => (color === "white" ? "1-0" : "0-1");

function names() {
  const { color, elo } = state.game;
  return /** @type {Record<Color, string>} */ ({ [color]: "You", [other(color)]: opponentName(elo) });
}

/** @type {(result: string, ending: string) => void} */
function finish(result, ending) {
  runClock(state.game.clock, null);
  state.game.end = { result, ending };
  commit();
}

/** @param {string} uci */
function push(uci) {
  const { clock, line } = state.game;
  const mover = clock?.running;
  runClock(clock, null);
  if (clock && mover) clock.left[mover] += clock.increment;
  line.moves.push(uci);
  current = null;
  state.game.ply = null;
  commit();
}

function drawStatus() {
  const { end, color, line } = state.game;
  const isUsersTurn = current?.turn === color;
  let text = isUsersTurn ? "Your move" : "Thinking…";
  if (end) {
    const verdict = end.result === "1/2-1/2" ? "Draw" : end.result === winOf(color) ? "You win" : "You lose";
    text = `${verdict}: ${end.ending} (${end.result.replaceAll("1/2", "½")})`;
  }
  byId("status").textContent = text;
  byId("status").classList.toggle("over", Boolean(end));
  byId("take-back").disabled = line.moves.length < (color === "white" ? 1 : 2);
  byId("hint").disabled = Boolean(end) || !isUsersTurn;
  byId("resign").disabled = Boolean(end);
}

/** @param {number} ply */
export function goTo(ply) {
  state.game.ply = ply < state.game.line.moves.length ? Math.max(ply, 0) : null;
  commit();
}

export const shownPly = () => state.game.ply ?? state.game.line.moves.length;

/** @param {() => boolean} isStale Whether the state has changed since this call. */
export async function show(isStale) {
  const game = state.game;
  const { position, labels } = await ask("position", { line: game.line });
  const shown = game.ply === null ? position : (await ask("position", { line: game.line, ply: game.ply })).position;
  if (isStale()) return;
  current = position;
  if (!game.end && position.result !== "*") return finish(position.result, position.ending);

  // As on Lichess, the clocks start once both sides have moved.
  runClock(game.clock, !game.end && game.line.moves.length >= 2 ? position.turn : null);
  save();
  drawBoard({ position: shown, variant: game.line.variant, flipped: state.flipped.play, names: names() });
  drawArrows([], position.turn);
  drawMoves(labels, shownPly(), Infinity, goTo);
  drawStatus();
  if (game.clock) drawClocks(game.clock);
  const userMayMove = !game.end && game.ply === null && position.turn === game.color;
  acceptMoves(userMayMove ? position.legal : [], position.turn, push);
  if (!game.end && position.turn !== game.color) await letEngineMove();
}

/** The game and its moves, while the engine thinks about them. Looking at earlier moves must not start it again. */
let pending = { game: {}, moves: "" };

async function letEngineMove() {
  const game = state.game;
  const request = { game, moves: game.line.moves.join() };
  if (pending.game === game && pending.moves === request.moves) return;
  pending = request;
  const { clock, line, elo } = game;
  const time = clock ? { clock: timeLeft(clock, other(game.color)) / 1000, increment: clock.increment / 1000 } : {};
  try {
    const answer = ask("move", { line, elo, tree: `${TAB} play`, generation: state.generation, ...time });
    const [{ move, is_compiling }] = await Promise.all([answer, pause(MIN_THINKING_MILLISECONDS)]);
    if (pending !== request || state.game !== game || game.end || line.moves.join() !== request.moves) return;
    if (is_compiling || byId("message").textContent === COMPILING) say(is_compiling ? COMPILING : "");
    push(move);
  } finally {
    if (pending === request) pending = { game: {}, moves: "" };
  }
}

/** Begin the game that the form describes. */
export async function newGame() {
  const form = byId("new-game").elements;
  const line = await ask("new", { variant: form.variant.value, chess960: form.chess960.checked && !form.chess960.disabled });
  const isWhite = form.color.value === "random" ? Math.random() < 0.5 : form.color.value === "white";
  const color = isWhite ? "white" : "black";
  const clock = form.clock.value ? newClock(form.clock.value) : null;
  state.game = { line, color, elo: Number(form.level.value) || null, clock, end: null, ply: null };
  // In racing kings, both sides run up the board.
  state.flipped.play = color === "black" && line.variant !== "racingkings";
  current = null;
  say("");
}

/** @returns {import("./state.js").Study} */
export function asStudy() {
  const { line, end } = state.game;
  const date = new Date().toLocaleDateString("sv").replaceAll("-", "."); // Swedish dates begin with the year.
  const tags = { Event: "Casual game", Date: date, White: names().white, Black: names().black, Result: end?.result ?? "*" };
  return { line: structuredClone(line), tags, comments: [], tried: [] };
}

function takeBack() {
  const game = state.game;
  const whiteIsToMove = game.line.moves.length % 2 === 0;
  game.line.moves.splice(whiteIsToMove === (game.color === "white") ? -2 : -1);
  // A flag that has fallen would fall again at once, so the game goes on without clocks.
  if (game.end?.ending.includes("time")) game.clock = null;
  runClock(game.clock, null);
  Object.assign(game, { end: null, ply: null });
  current = null;
  commit();
}

async function hint() {
  const position = current;
  const request = { line: state.game.line, tree: `${TAB} analyse`, generation: state.generation, seconds: 0.5 };
  const { moves } = await ask("analyse", request);
  if (!position || current !== position || state.game.ply !== null) return;
  drawArrows([{ uci: moves[0].uci, weight: 1 }], position.turn);
}

function watchClock() {
  const clock = state.game?.clock;
  if (!clock || state.mode !== "play") return;
  drawClocks(clock);
  if (!current || !clock.running || timeLeft(clock, clock.running) > 0) return;
  const winner = other(clock.running);
  if (current[winner].can_win) finish(winOf(winner), "out of time");
  else finish("1/2-1/2", "out of time against too little material");
}

/** Stop the clocks, for as long as the game is not on the screen or cannot go on. */
export function stopClock() {
  runClock(state.game?.clock, null);
  save();
}

byId("new-game").onsubmit = async (event) => {
  event.preventDefault();
  await newGame();
  commit();
  scrollTo(0, 0);
};
byId("take-back").onclick = takeBack;
byId("hint").onclick = hint;
byId("resign").onclick = () => finish(winOf(other(state.game.color)), "resignation");
connection.addEventListener("lost", stopClock);
setInterval(watchClock, 100);
