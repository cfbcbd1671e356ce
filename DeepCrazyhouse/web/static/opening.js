// Opening a FEN, a PGN or one of the user's games, and the list of a file's games.

import { ask, Refusal, send } from "./api.js";
import { byId, say, sayWhile, setChoices } from "./dom.js";
import { sitDownTo, usersColor } from "./game.js";
import { changed, mayLeave } from "./saving.js";
import { offer, variantNamed } from "./setup.js";
import { commit, recall, remember, state } from "./state.js";
import { isOver, studyOf } from "./study.js";

/**
 * @typedef {import("./study.js").Study} Study
 * @typedef {import("./api.js").ListedGame & {name?: string}} Listed It has a name once it is among the user's games.
 */

const KEY = "deepcrazyhouse-file";
const MAX_TEXT_BYTES = 4_000_000; // Of a longer file only the beginning is read, which holds the games that are listed.
const SLOW = "Opening… At the first start, the reader has to be compiled, which may take half a minute.";
const PATIENCE_MILLISECONDS = 1000;

/** @type {{games: Listed[], index: number}} The games of the file that was opened last. */
let listing = recall(KEY) ?? { games: [], index: 0 };

function drawListing() {
  const { games, index } = listing;
  setChoices(byId("games"), games.map(({ title, pgn }, place) => [place, pgn ? title : `${title} (unreadable)`]));
  byId("games").value = String(index);
  byId("games").hidden = games.length < 2;
  if (!remember(KEY, listing)) say("The list of these games is too large to outlive a reload.");
}

/** @type {<Answer>(request: Promise<Answer>) => Promise<Answer>} */
function withSignOfLife(request) {
  const timer = setTimeout(() => say(SLOW), PATIENCE_MILLISECONDS);
  return request.finally(() => {
    clearTimeout(timer);
    sayWhile(false, SLOW);
  });
}

/** @param {Study} study */
export function analyse(study) {
  state.study = study;
  state.flipped.analyse = usersColor(study) === "black" && !variantNamed(study.start.variant)?.is_one_sided;
  state.mode = "analyse";
  commit();
  scrollTo(0, 0);
}

/**
 * Analyse a game that has just been read, and keep it among the user's.
 * @type {(flat: import("./api.js").FlatStudy, listed: Listed | undefined) => Promise<void>}
 */
async function analyseNew(flat, listed) {
  const study = studyOf(flat);
  analyse(study);
  await changed(study);
  if (listed) listed.name = study.file?.name;
  drawListing();
}

/** @param {Blob} text */
async function openText(text) {
  const field = byId("open").elements.variant;
  const query = new URLSearchParams({ variant: field.value || (state.likelyVariant ?? offer.plain_variant) });
  if (field.value) query.set("firm", "");
  if (text.size > MAX_TEXT_BYTES) query.set("cut", "");
  // The content is copied, since a file that changes on disk could not be sent again.
  const content = new Blob([await text.slice(0, MAX_TEXT_BYTES).arrayBuffer()]);
  const { games, first, study, remark } = await withSignOfLife(send("open", content, `?${query}`));
  if (!(await mayLeave(state.study))) return;
  listing = { games, index: first };
  state.likelyVariant = field.value || state.likelyVariant;
  byId("open").reset();
  // The arrow keys step through the game only outside a field.
  byId("open").elements.text.blur();
  say(remark);
  drawListing();
  await analyseNew(study, games[first]);
}

/**
 * Return a game of the user's. If this tab has it open, and the file is no newer, that is the same study.
 * @param {string} name
 */
async function loadKept(name) {
  const opened = await withSignOfLife(ask("load", { name }));
  const open = [state.game, state.study].find(({ file }) => file?.name === name && file.version === opened.file.version);
  return { ...opened, study: open ?? { ...studyOf(opened.study), file: opened.file } };
}

/**
 * Open one of the user's games. One against the engine goes on if it is unfinished.
 * @param {string} name
 */
export async function openKept(name) {
  const { games, first, study, remark } = await loadKept(name);
  const goesOn = usersColor(study) && !isOver(study) && variantNamed(study.start.variant);
  if (!(await mayLeave(goesOn ? state.game : state.study))) return;
  say(remark);
  if (goesOn) {
    sitDownTo(study);
    return commit();
  }
  if (games.length > 1) listing = { games, index: first };
  else listing.index = listing.games.findIndex((game) => game.name === name);
  drawListing();
  analyse(study);
}

async function openListed() {
  const index = Number(byId("games").value);
  const listed = listing.games[index];
  // The list goes on naming the game on the board until this one is there.
  byId("games").value = String(listing.index);
  say(listed.remark);
  if (!listed.pgn || !(await mayLeave(state.study))) return;
  listing.index = index;
  const kept = listed.name && (await loadKept(listed.name).catch((error) => (error instanceof Refusal ? null : Promise.reject(error))));
  if (kept) analyse(kept.study);
  else await analyseNew((await send("open", listed.pgn)).study, listed);
  drawListing();
}

byId("open").onsubmit = (event) => {
  event.preventDefault();
  return openText(new Blob([byId("open").elements.text.value]));
};
byId("choose-file").onclick = () => byId("file").click();
byId("file").onchange = async () => {
  const file = byId("file").files?.[0];
  if (file) await openText(file).finally(() => (byId("file").value = ""));
};
byId("games").onchange = openListed;
drawListing();
