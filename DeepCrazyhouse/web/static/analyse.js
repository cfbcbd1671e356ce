// Stepping through a study, and trying moves in it.

import { drawBoard } from "./board.js";
import { clocksAt, drawClocks } from "./clock.js";
import { byId } from "./dom.js";
import { drawEditor } from "./editing.js";
import { evaluate } from "./evaluation.js";
import { acceptMoves } from "./input.js";
import { drawMoves } from "./moves.js";
import { drawReview } from "./review.js";
import { changed } from "./saving.js";
import { commit, state } from "./state.js";
import { flatten, forgetReview, isPlayed, knownTag, lineTo, namesOf, positionAt, studyOf } from "./study.js";
import { childFor, endOf, twinFor } from "./tree.js";

/** @typedef {import("./tree.js").Node} Node */

/** @param {Node} node */
function goTo(node) {
  state.study.cursor = node;
  commit();
}

/** @param {import("./api.js").Move} move */
function tryMove(move) {
  // A game without moves can have no variation, so what is tried from its start is an analysis of its own.
  if (isPlayed(state.study) && !state.study.root.children.length) state.study = studyOf({ ...flatten(state.study), tags: {} });
  const study = state.study;
  const isAtEnd = study.cursor === endOf(study.root);
  const parent = isAtEnd && isPlayed(study) ? twinFor(study.cursor) : study.cursor;
  const isNew = !parent.children.some((child) => child.uci === move.uci);
  study.cursor = childFor(parent, move);
  if (isAtEnd && !isPlayed(study)) forgetReview(study);
  if (isNew) changed(study);
  commit();
}

const drawList = () => drawMoves(state.study, goTo, { showsNotes: true });

/** @param {() => boolean} isStale Whether the state has changed since this call. */
export async function show(isStale) {
  const study = state.study;
  const position = await positionAt(study, study.cursor);
  if (isStale()) return;
  const line = lineTo(study, study.cursor);
  drawBoard({ position, flipped: state.flipped.analyse, names: namesOf(study) });
  if (study.cursor.clock !== null) drawClocks(clocksAt(study, study.cursor), null);
  drawEditor(drawList);
  drawReview(goTo);
  acceptMoves(position, line, tryMove);
  byId("bar").classList.toggle("flipped", state.flipped.analyse);
  byId("fen").textContent = position.fen;
  const facts = ["Event", "Date", "Termination"].map((name) => knownTag(study, name));
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  const evaluation = evaluate(position, line, tryMove, isStale);
  // The list comes last, since the panels above it decide how high it is.
  drawList();
  await evaluation;
}

byId("thinks").checked = state.choices.thinks !== false;
byId("thinks").onchange = () => {
  state.choices.thinks = byId("thinks").checked;
  commit();
};
