// The course of the game against the engine, whatever is on the screen. All of it is in the game's tree and tags.

import { ask, connection, isLost, pause, Refusal } from "./api.js";
import { clocksAt, resetWatch, runWatch, secondsSpent, TIME_FORFEIT, timeControlOf } from "./clock.js";
import { capitalized, sayWhile } from "./dom.js";
import { changed } from "./saving.js";
import { opponentName, variantNamed } from "./setup.js";
import { commit, other, state, store, TAB } from "./state.js";
import { forgetReview, isOver, lineTo, mainLine, openCopy, positionAt, studyOf } from "./study.js";
import { allFrom, endLineAt, endOf, extendLine, moverOf, pathTo } from "./tree.js";

/**
 * @typedef {import("./api.js").Color} Color
 * @typedef {import("./study.js").Study} Study
 *
 * @typedef {object} Turn The move that is due.
 * @property {import("./tree.js").Node | null} head The game's last move.
 * @property {import("./api.js").Position | null} position Null until the server has sent it.
 * @property {boolean} isTimed Whether the engine's clock still counts.
 * @property {string} failure Why the game cannot go on.
 */

const COMPILING = "This is the first start, so the engine is weak until it has compiled its search, in half a minute.";
const MIN_THINKING_MILLISECONDS = 250; // A quicker reply hides which move was whose.
const NAME_SEPARATOR = " / ";

/** @type {Turn} */
export let turn = { head: null, position: null, isTimed: true, failure: "" };

/** @type {(color: Color) => string} */
export const winOf = (color) => (color === "white" ? "1-0" : "0-1");

/**
 * Return the user's side in a game that was played on the page, and otherwise null.
 * @type {(study: Study) => Color | null}
 */
export function usersColor({ tags }) {
  if (!tags.EngineLevel) return null;
  return tags.WhiteType === "human" ? "white" : "black";
}

export const userColor = () => usersColor(state.game) ?? "white";
const engineColor = () => other(userColor());
const level = () => Number(state.game.tags.EngineLevel) || null;
export const isUsersTurn = () => turn.position?.turn === userColor() && !isOver(state.game);
export const usersLastMove = () => mainLine(state.game).filter((node) => moverOf(node) === userColor()).pop();

/**
 * Name the engine in the tags. If several generations have played its moves, all of them are named.
 * @param {number | null} generation
 */
function nameEngine(generation) {
  const tag = capitalized(engineColor());
  const hasMoved = mainLine(state.game).some((node) => moverOf(node) === engineColor());
  const earlier = hasMoved ? state.game.tags[tag].split(NAME_SEPARATOR) : [];
  state.game.tags[tag] = [...new Set([...earlier, opponentName(level(), generation)])].join(NAME_SEPARATOR);
}

/**
 * Return a game that has not begun.
 * @param {{variant: string, chess960: boolean, color: Color, level: string, clock: string}} choices
 */
export async function newGame({ variant, chess960, color, level, clock }) {
  const game = studyOf(await ask("new", { variant, chess960 }));
  const [date, time] = new Date().toLocaleString("sv").split(" "); // Swedish dates begin with the year.
  const [minutes, increment] = clock.split("+").map(Number);
  const user = capitalized(color);
  const engine = capitalized(other(color));
  Object.assign(game.tags, {
    Event: "Casual game",
    Date: date.replaceAll("-", "."),
    Time: time,
    [user]: "You",
    [engine]: opponentName(Number(level) || null, state.generation),
    [`${user}Type`]: "human",
    [`${engine}Type`]: "program",
    EngineLevel: level || "full",
    TimeControl: clock ? `${60 * minutes}+${increment}` : "-",
  });
  return game;
}

/**
 * Put a game on the board, to be played on from its last move.
 * @param {Study} game
 */
export function sitDownTo(game) {
  if (game !== state.game) resetWatch();
  state.game = game;
  state.study ??= game;
  game.cursor = endOf(game.root);
  state.flipped.play = userColor() === "black" && !variantNamed(game.start.variant)?.is_one_sided;
  state.mode = "play";
}

/** Return the clocks as they are now. */
export function liveClocks() {
  const clocks = clocksAt(state.game, endOf(state.game.root));
  const mover = other(moverOf(endOf(state.game.root)));
  const left = clocks[mover];
  if (left !== null) clocks[mover] = Math.max(left - secondsSpent(), 0);
  return clocks;
}

// As on Lichess, the clocks start once both sides have moved.
const haveClocksStarted = () => Boolean(timeControlOf(state.game)) && mainLine(state.game).length >= 2;

/** Run the clock of the side to move, but only while that side can move. */
function setWatch() {
  const canMove = isUsersTurn() ? state.mode === "play" : turn.isTimed;
  runWatch(haveClocksStarted() && Boolean(turn.position) && !turn.failure && !isLost && !isOver(state.game) && canMove);
  store();
}

/** @type {(result: string, termination: string) => void} */
export function finish(result, termination) {
  if (isOver(state.game)) return;
  runWatch(false);
  Object.assign(state.game.tags, { Result: result, Termination: termination });
  changed(state.game);
  commit();
}

/** End the game if the side to move has no time left. */
export function checkFlag() {
  const position = turn.position;
  if (!position || state.watch.since === null || liveClocks()[position.turn] !== 0) return;
  const winner = other(position.turn);
  if (position[winner].can_win) finish(winOf(winner), TIME_FORFEIT);
  else finish("1/2-1/2", `${TIME_FORFEIT} against insufficient material`);
}

/** @param {import("./api.js").Move} move */
export function push(move) {
  // A hidden tab's timers are slow, so a flag may have fallen unnoticed.
  checkFlag();
  const game = state.game;
  if (isOver(game)) return;
  const head = endOf(game.root);
  const left = liveClocks()[other(moverOf(head))];
  const increment = haveClocksStarted() ? Number(timeControlOf(game)?.increment) : 0;
  const node = extendLine(head, move);
  node.clock = left === null ? null : Math.ceil((left + increment) * 10) / 10;
  if (game.cursor === head && state.mode === "play") game.cursor = node;
  if (!allFrom(game.root).includes(game.cursor)) game.cursor = head;
  resetWatch();
  forgetReview(game);
  changed(game);
  commit();
}

/** Return to before the user's last move. The moves that are taken back stay as a variation. */
export function takeBack() {
  const place = pathTo(usersLastMove() ?? state.game.root).length - 1;
  if (place < 0) return;
  // A result is never undone, and a game without moves has no variations. So there the game goes on as a copy.
  const game = isOver(state.game) || !place ? openCopy(state.game) : state.game;
  if (place) endLineAt(mainLine(game)[place - 1]);
  else game.root.children = [];
  state.game = game;
  game.cursor = endOf(game.root);
  resetWatch();
  forgetReview(game);
  if (place) changed(game);
  commit();
}

/** @param {Turn} own */
async function letEngineMove(own) {
  const game = state.game;
  const clock = liveClocks()[engineColor()];
  const time = clock === null ? {} : { clock, increment: timeControlOf(game)?.increment };
  const line = lineTo(game, endOf(game.root));
  const shortest = pause(MIN_THINKING_MILLISECONDS);
  const answer = await ask("move", { line, elo: level(), tree: `${TAB} play`, generation: state.generation, ...time });
  if (turn !== own) return;
  checkFlag();
  own.isTimed = false;
  setWatch();
  await shortest;
  if (turn !== own || isOver(game)) return;
  sayWhile(answer.is_compiling, COMPILING);
  nameEngine(answer.generation);
  push(answer);
}

/** Do what the game's last move calls for, unless that is being done. */
export async function proceed() {
  const game = state.game;
  const head = endOf(game.root);
  if (!head.parent && !isOver(game)) nameEngine(state.generation);
  if (turn.head === head) return setWatch();
  /** @type {Turn} */
  const own = (turn = { head, position: null, isTimed: true, failure: "" });
  // After a reload or a failure the engine begins to think anew, and so does its clock.
  if (moverOf(head) === userColor() && !isOver(game)) resetWatch();
  try {
    own.position = await positionAt(game, head);
    if (turn !== own || isOver(game)) return;
    if (own.position.result !== "*") return finish(own.position.result, own.position.ending);
    setWatch();
    if (!isUsersTurn()) await letEngineMove(own);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (turn !== own) return;
    own.failure = error.message;
    if (moverOf(head) === userColor()) resetWatch();
    commit();
  }
}

/** Have the next `proceed` try again what has failed. */
export function forgetFailure() {
  if (turn.failure) turn = { ...turn, head: null };
}

connection.addEventListener("lost", () => {
  if (!state.game) return;
  if (turn.position && !isUsersTurn() && !isOver(state.game)) {
    turn.isTimed = false;
    resetWatch();
  }
  setWatch();
});
connection.addEventListener("found", () => state.game && setWatch());
