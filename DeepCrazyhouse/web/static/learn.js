// "Learn from your mistakes": the position before each marked move of one side, until the user finds a good move.

import { ask, pause } from "./api.js";
import { drawArrows, drawBoard } from "./board.js";
import { byId, capitalized } from "./dom.js";
import { usersColor } from "./game.js";
import { acceptMoves } from "./input.js";
import { numberedSan } from "./marks.js";
import { review } from "./review.js";
import { commit, other, state, TAB } from "./state.js";
import { lineTo, mainLine, namesOf, positionAt } from "./study.js";
import { looseNode, moverOf } from "./tree.js";

/**
 * @typedef {import("./tree.js").Node} Node
 * @typedef {{kind: "judging" | "right" | "wrong" | "solution", node: Node}} Attempt
 */

const WRONG_MOVE_MILLISECONDS = 700; // For so long it stays on the board.

/** @type {Attempt | null} */
let attempt = null;

/** @param {import("./api.js").Color} color */
function tasksOf(color) {
  const line = mainLine(state.study);
  const tasks = (state.study.mistakes ?? []).map((best) => ({ best, played: line[best.index], before: line[best.index - 1] ?? state.study.root }));
  return tasks.filter(({ played }) => moverOf(played) === color);
}

const currentTask = () => tasksOf(state.lesson.color).at(state.lesson.step);

/** @param {Attempt | null} next */
function setAttempt(next) {
  attempt = next;
  commit();
}

/** @param {import("./api.js").Color} color */
function begin(color) {
  if (color !== state.lesson.color && state.mode === "learn") state.flipped.analyse = !state.flipped.analyse;
  state.lesson = { color, step: 0 };
  state.mode = "learn";
  setAttempt(null);
  scrollTo(0, 0);
}

/** @param {import("./api.js").Move} move */
async function judge(move) {
  const task = currentTask();
  if (!task) return;
  const node = looseNode(task.before, move);
  setAttempt({ kind: "judging", node });
  const request = { line: lineTo(state.study, task.before), uci: move.uci, tree: `${TAB} judge`, generation: state.generation };
  const isGood = async () => move.uci === task.best.uci || (move.uci !== task.played.uci && (await ask("judge", request)).is_good);
  try {
    const shortest = pause(WRONG_MOVE_MILLISECONDS);
    const isRight = await isGood();
    if (!isRight) await shortest;
    if (attempt?.node === node) setAttempt({ kind: isRight ? "right" : "wrong", node });
  } finally {
    if (attempt?.node === node && attempt.kind === "judging") setAttempt(null);
  }
}

/** Return the heading and the text that tell the user where the lesson stands. */
function words() {
  const task = currentTask();
  const side = capitalized(state.lesson.color);
  if (!task) return [state.lesson.step ? `Those were all of ${side}'s mistakes.` : `${side} made no mistakes.`, ""];
  const request = `Find a better move for ${side}.`;
  if (!attempt) return [`${task.best.word}: ${numberedSan(task.played)} was played`, request];
  const tried = attempt.node.san;
  return {
    judging: [`Looking at ${tried}…`, ""],
    right: ["Good move!", tried === task.best.san ? `${tried} is best.` : `${tried} is about as good as ${task.best.san}.`],
    wrong: [`You can do better than ${tried}`, request],
    solution: [`${tried} was best`, `In the game, ${numberedSan(task.played)} was played.`],
  }[attempt.kind];
}

function drawLesson() {
  const { color, step } = state.lesson;
  const task = currentTask();
  const isSolved = attempt?.kind === "right" || attempt?.kind === "solution";
  const [heading, text] = words();
  byId("lesson-count").textContent = task ? `${step + 1} / ${tasksOf(color).length}` : "";
  byId("feedback").textContent = heading;
  byId("feedback").className = attempt?.kind ?? "";
  byId("lesson-text").textContent = text;
  byId("solution").hidden = !task || isSolved;
  byId("next-mistake").hidden = !task;
  byId("next-mistake").textContent = isSolved ? "Next" : "Skip";
  byId("next-mistake").classList.toggle("primary", isSolved);
  byId("other-side").hidden = Boolean(task);
  byId("other-side").textContent = `${capitalized(other(color))}'s mistakes`;
}

/** @param {() => boolean} isStale Whether the state has changed since this call. */
export async function show(isStale) {
  const study = state.study;
  const task = currentTask();
  const tried = attempt?.kind === "wrong" ? undefined : attempt?.node;
  study.cursor = task?.before ?? study.cursor;
  const position = await positionAt(study, tried ?? study.cursor);
  if (isStale()) return;
  drawBoard({ position, flipped: state.flipped.analyse, names: namesOf(study) });
  drawLesson();
  if (!task || tried) return;
  drawArrows([{ uci: task.played.uci, weight: 1, kind: "bad" }], position.turn);
  acceptMoves(position, lineTo(study, task.before), judge);
}

byId("learn").onclick = async () => {
  // A file keeps the marks, but not which of them are the review's, nor its best moves.
  if (!state.study.mistakes) await review();
  if (state.study.mistakes) begin(usersColor(state.study) ?? (state.flipped.analyse ? "black" : "white"));
};
byId("solution").onclick = () => {
  const task = currentTask();
  if (task) setAttempt({ kind: "solution", node: looseNode(task.before, task.best) });
};
byId("next-mistake").onclick = () => {
  state.lesson.step++;
  setAttempt(null);
};
byId("other-side").onclick = () => begin(other(state.lesson.color));
byId("end-lesson").onclick = () => {
  state.mode = "analyse";
  setAttempt(null);
};
