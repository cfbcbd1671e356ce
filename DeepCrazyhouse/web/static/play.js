// The game against the engine, as it is shown and steered.

import { ask } from "./api.js";
import { drawArrows, drawBoard } from "./board.js";
import { clocksAt, drawClocks, TIME_FORFEIT } from "./clock.js";
import { byId, confirmed, say, shortResult } from "./dom.js";
import * as game from "./game.js";
import { acceptMoves } from "./input.js";
import { drawMoves } from "./moves.js";
import { mayLeave } from "./saving.js";
import { commit, other, state, TAB } from "./state.js";
import { isOver, lineTo, namesOf, positionAt } from "./study.js";
import { endOf, isOnMainLine } from "./tree.js";

const HINT_SECONDS = 0.5;
const CLOCK_MILLISECONDS = 100;

const head = () => endOf(state.game.root);
const isLookingBack = () => state.game.cursor !== head();

/** @param {import("./tree.js").Node} node */
function goTo(node) {
  state.game.cursor = node;
  commit();
}

/** @returns {{kind: string, text: string}} */
function status() {
  const { Result: result, Termination: termination = "" } = state.game.tags;
  if (isOver(state.game)) {
    const kind = result === "1/2-1/2" ? "drawn" : result === game.winOf(game.userColor()) ? "won" : "lost";
    const verdict = { drawn: "Draw", won: "You win", lost: "You lose" }[kind];
    return { kind: `over ${kind}`, text: `${verdict}: ${termination.replace(TIME_FORFEIT, "out of time")} (${shortResult(result)})` };
  }
  if (game.turn.failure) return { kind: "failed", text: `The game is paused. ${game.turn.failure}` };
  if (isLookingBack()) return { kind: "", text: "This is an earlier position" };
  return { kind: "", text: game.isUsersTurn() ? "Your move" : "Thinking…" };
}

function drawControls() {
  const { kind, text } = status();
  const isRunning = !isOver(state.game);
  byId("status").textContent = text;
  byId("status").className = kind;
  byId("retry").hidden = !game.turn.failure || !isRunning;
  byId("return").hidden = !isLookingBack() || !isRunning;
  byId("take-back").disabled = !game.usersLastMove();
  byId("hint").disabled = !game.isUsersTurn();
  byId("resign").disabled = !isRunning || !head().parent;
  byId("review-game").disabled = !head().parent;
  byId("review-game").classList.toggle("primary", !isRunning);
}

function drawTimes() {
  const showsPast = isOver(state.game) && isLookingBack();
  const running = state.watch.since === null ? null : (game.turn.position?.turn ?? null);
  drawClocks(showsPast ? clocksAt(state.game, state.game.cursor) : game.liveClocks(), running);
}

/** @param {() => boolean} isStale Whether the state has changed since this call. */
export async function show(isStale) {
  const study = state.game;
  if (!isOnMainLine(study.cursor)) study.cursor = head();
  if (game.turn.failure) drawControls();
  const [position] = await Promise.all([positionAt(study, study.cursor), positionAt(study, head())]);
  if (isStale()) return;
  drawBoard({ position, flipped: state.flipped.play, names: namesOf(study) });
  drawMoves(study, goTo, { showsNotes: false });
  drawControls();
  drawTimes();
  if (game.isUsersTurn() && !isLookingBack()) acceptMoves(position, lineTo(study, head()), game.push);
}

/** Begin the game that the form describes. */
export async function beginGame() {
  const form = byId("new-game").elements;
  const isWhite = form.color.value === "random" ? Math.random() < 0.5 : form.color.value === "white";
  const chess960 = form.chess960.checked && !form.chess960.disabled;
  const choices = { variant: form.variant.value, chess960, level: form.level.value, clock: form.clock.value };
  game.sitDownTo(await game.newGame({ ...choices, color: isWhite ? "white" : "black" }));
}

async function hint() {
  const asked = game.turn;
  goTo(head());
  const request = { line: lineTo(state.game, head()), tree: `${TAB} analyse`, generation: state.generation };
  const { moves } = await ask("analyse", { ...request, seconds: HINT_SECONDS });
  if (game.turn !== asked || isLookingBack() || state.mode !== "play") return;
  drawArrows([{ uci: moves[0].uci, weight: 1 }], game.userColor());
}

async function resign() {
  if (await confirmed("Resign this game?", "Resign")) game.finish(game.winOf(other(game.userColor())), "resignation");
}

function retry() {
  game.forgetFailure();
  commit();
}

byId("new-game").onsubmit = async (event) => {
  event.preventDefault();
  // Otherwise the next Space or Enter would begin yet another game.
  byId("new-game").querySelector("button")?.blur();
  if (!(await mayLeave(state.game))) return;
  await beginGame();
  state.likelyVariant = state.game.start.variant;
  say("");
  commit();
  scrollTo(0, 0);
};
byId("take-back").onclick = game.takeBack;
byId("hint").onclick = hint;
byId("resign").onclick = resign;
byId("retry").onclick = retry;
byId("generation").addEventListener("change", game.forgetFailure);
byId("return").onclick = () => goTo(head());
byId("board").addEventListener("pointerdown", () => {
  if (state.mode === "play" && isLookingBack() && !isOver(state.game)) goTo(head());
});
setInterval(() => {
  if (!state.game || state.watch.since === null) return;
  game.checkFlag();
  if (state.mode === "play") drawTimes();
}, CLOCK_MILLISECONDS);
