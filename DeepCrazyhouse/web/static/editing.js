// Commenting, marking, promoting and deleting the move that is shown.

import { byId, confirmed, element, say } from "./dom.js";
import { judgementOf, JUDGEMENTS, numberedSan } from "./marks.js";
import { changed } from "./saving.js";
import { commit, state } from "./state.js";
import { forgetReview, isPlayed, namesOf, openCopy } from "./study.js";
import { allFrom, isOnMainLine, moveAmongSiblings, pathTo, remove, siblingsOf } from "./tree.js";

/** @typedef {import("./tree.js").Node} Node */

const COPIED = "The game stays in My games as it was played. This is now an analysis of it.";
const TAGS_OF_THE_PLAYERS = /^(White|Black|Engine|TimeControl|Link|Site)/;

/** Return the move to edit, in a study whose main line may change. What was played is left alone, and copied. */
function moveInOwnMainLine() {
  if (isPlayed(state.study)) {
    const { white, black } = namesOf(state.study);
    const copy = openCopy(state.study);
    const tags = Object.entries(copy.tags).filter(([name]) => !TAGS_OF_THE_PLAYERS.test(name));
    copy.tags = { ...Object.fromEntries(tags), Event: `Analysis of ${white} – ${black}` };
    state.study = copy;
    say(COPIED);
  }
  forgetReview(state.study);
  return state.study.cursor;
}

function finishEdit() {
  changed(state.study);
  commit();
}

/**
 * Return the first move of each variation that leads to a node, from the outermost.
 * @param {Node} node
 */
const forksTo = (node) => pathTo(node).filter((each) => siblingsOf(each)[0] !== each);

function promote() {
  const forks = forksTo(state.study.cursor);
  const place = siblingsOf(forks[forks.length - 1]).indexOf(forks[forks.length - 1]) - 1;
  if (forks.length === 1 && place === 0) return makeMainLine();
  moveAmongSiblings(forks[forks.length - 1], place);
  finishEdit();
}

function makeMainLine() {
  for (const fork of forksTo(moveInOwnMainLine())) moveAmongSiblings(fork, 0);
  finishEdit();
}

async function deleteMove() {
  const asked = state.study.cursor;
  const later = allFrom(asked).length - 1;
  const rest = later ? ` and the ${later === 1 ? "move" : `${later} moves`} after it` : "";
  if (!(await confirmed(`Delete ${numberedSan(asked)}${rest}?`, "Delete")) || state.study.cursor !== asked) return;
  const node = isOnMainLine(asked) ? moveInOwnMainLine() : asked;
  remove(node);
  state.study.cursor = node.parent ?? node;
  finishEdit();
}

/** @param {number} nag */
function toggleMark(nag) {
  const node = state.study.cursor;
  const others = node.nags.filter((each) => !JUDGEMENTS.some((judgement) => judgement.nag === each));
  node.nags = node.nags.includes(nag) ? others : [nag, ...others];
  finishEdit();
}

/** @type {Node | null} The move whose comment is in the field. */
let commented = null;

/** @param {() => void} drawList It is called while a comment is typed. */
export function drawEditor(drawList) {
  const study = state.study;
  const node = study.cursor;
  byId("edited").textContent = node.parent ? numberedSan(node) : "The start";
  const marks = JUDGEMENTS.map(({ nag, symbol, kind }) => {
    const isSet = judgementOf(node)?.nag === nag;
    const button = element("button", { class: kind, title: kind, "aria-pressed": String(isSet), disabled: !node.parent }, symbol);
    button.onclick = () => toggleMark(nag);
    return button;
  });
  byId("marks").replaceChildren(...marks);
  byId("promote").disabled = byId("make-main").disabled = isOnMainLine(node);
  byId("delete-move").disabled = !node.parent;
  if (commented !== node) byId("comment").value = node.text;
  commented = node;
  byId("comment").oninput = () => {
    // Braces would end a comment in PGN.
    node.text = byId("comment").value.replaceAll("{", "(").replaceAll("}", ")").trim();
    changed(study);
    drawList();
  };
}

byId("promote").onclick = promote;
byId("make-main").onclick = makeMainLine;
byId("delete-move").onclick = deleteMove;
