// Keeping each change of a study in its file among the user's games.

import { ask, isLost, Refusal } from "./api.js";
import { byId, confirmed, say } from "./dom.js";
import { state, store } from "./state.js";
import { flatten } from "./study.js";

/** @typedef {import("./study.js").Study} Study */

/** @type {Map<Study, Promise<void>>} A study has one request at a time, since each must name the last one's version. */
const underWay = new Map();

/** @type {(study: Study | null) => boolean} */
const isUnsaved = (study) => Boolean(study && study.savedChanges !== study.changes);

/** @param {Study} study */
async function write(study) {
  try {
    while (isUnsaved(study)) {
      const changes = study.changes;
      study.file = await ask("save", { study: flatten(study), file: study.file });
      study.savedChanges = changes;
      store();
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(`The game is not saved, but you can download it. ${error.message}`);
  }
}

function drawState() {
  const isBehind = [state.game, state.study].some(isUnsaved);
  byId("saved").textContent = underWay.size ? "Saving…" : isBehind ? "Not saved" : state.game.file || state.study.file ? "Saved" : "";
}

/**
 * Save a study unless its file is up to date.
 * @param {Study} study
 */
export async function save(study) {
  if (isUnsaved(study) && !underWay.has(study)) underWay.set(study, write(study).finally(() => underWay.delete(study)));
  drawState();
  await underWay.get(study);
  drawState();
}

/**
 * Note that a study has changed, and save it.
 * @param {Study} study
 */
export function changed(study) {
  study.changes++;
  store();
  return save(study);
}

/**
 * Return whether another study may take the place of this one. If it cannot be saved, the user decides.
 * @param {Study} study
 */
export async function mayLeave(study) {
  if (!isLost) await save(study);
  return !isUnsaved(study) || confirmed("The game on the board could not be saved. Discard it?", "Discard");
}

addEventListener("beforeunload", (event) => {
  if ([state.game, state.study].some(isUnsaved)) event.preventDefault();
});
