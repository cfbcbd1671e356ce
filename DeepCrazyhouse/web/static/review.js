// Reviewing a study's main line: the progress, and then the graph and each side's accuracy.

import { ask } from "./api.js";
import { drawGraph } from "./charts.js";
import { byId, capitalized, element } from "./dom.js";
import { judgementOf } from "./marks.js";
import { changed } from "./saving.js";
import { commit, state } from "./state.js";
import { flatten, mainLine, namesOf, studyOf } from "./study.js";
import { moverOf, pathTo, siblingsOf } from "./tree.js";

/**
 * @typedef {import("./study.js").Study} Study
 * @typedef {import("./tree.js").Node} Node
 */

const PLURALS = { inaccuracy: "inaccuracies", mistake: "mistakes", blunder: "blunders" };

/** @type {Study | null} */
let underReview = null;

/**
 * Give a study its reviewed tree, and stay at the same move, or as near to it as that tree allows.
 * @type {(study: Study, reviewed: Study) => void}
 */
function adopt(study, { root, tags }) {
  let cursor = root;
  for (const step of pathTo(study.cursor)) {
    const atSamePlace = cursor.children[siblingsOf(step).indexOf(step)];
    const next = [atSamePlace, ...cursor.children].find((child) => child?.uci === step.uci);
    if (!next) break;
    cursor = next;
  }
  Object.assign(study, { root, tags, cursor });
}

/** Review the study that is analysed, for as long as it is. */
export async function review() {
  const study = state.study;
  if (underReview === study) return;
  underReview = study;
  byId("progress").value = 0;
  commit();
  let generation = state.generation;
  try {
    while (state.study === study && underReview === study) {
      const changes = study.changes;
      const answer = await ask("review", { study: flatten(study), generation });
      generation = answer.generation;
      byId("progress").value = answer.progress;
      byId("progress-text").textContent = answer.is_compiling ? "Compiling, once only…" : `Reviewing… ${Math.floor(100 * answer.progress)}%`;
      // If the user has changed the study meanwhile, the server writes the review into that.
      if (!answer.study || study.changes !== changes) continue;
      adopt(study, studyOf(answer.study));
      study.mistakes = answer.mistakes;
      changed(study);
      break;
    }
  } finally {
    if (underReview === study) underReview = null;
    byId("progress-text").textContent = "Reviewing…";
    commit();
  }
}

/** @type {(color: import("./api.js").Color, goTo: (node: Node) => void) => HTMLElement} */
function summaryOf(color, goTo) {
  const study = state.study;
  const moves = mainLine(study).filter((node) => moverOf(node) === color);
  const counts = Object.entries(PLURALS).map(([kind, plural]) => {
    const marked = moves.filter((node) => judgementOf(node)?.kind === kind);
    const label = `${marked.length} ${marked.length === 1 ? kind : plural}`;
    const button = element("button", { class: marked.length > 0 && kind, disabled: !marked.length }, label);
    button.onclick = () => goTo(marked.find((node) => node.ply > study.cursor.ply) ?? marked[0]);
    return button;
  });
  const accuracy = study.tags[`${capitalized(color)}Accuracy`];
  const name = element("strong", { class: `side ${color}` }, namesOf(study)[color]);
  return element("div", {}, name, element("b", { class: "accuracy" }, accuracy ? `${accuracy}% accuracy` : ""), ...counts);
}

/** @param {(node: Node) => void} goTo */
export function drawReview(goTo) {
  const study = state.study;
  const line = mainLine(study);
  const isRunning = underReview === study;
  const isReviewed = Boolean(study.tags.WhiteAccuracy ?? study.tags.BlackAccuracy) && !isRunning;
  byId("reviewing").hidden = !isRunning;
  byId("review").hidden = isRunning || isReviewed;
  byId("review").disabled = !line.length;
  byId("summary").hidden = byId("learn").hidden = !isReviewed;
  byId("summary").replaceChildren(summaryOf("white", goTo), summaryOf("black", goTo));
  byId("graph").toggleAttribute("hidden", !line.some((node) => node.score));
  drawGraph(line, study.cursor, goTo);
}

byId("review").onclick = review;
byId("stop-review").onclick = () => {
  underReview = null;
};
