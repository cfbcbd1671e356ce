// The way in. Every action changes the state and commits it, and the mode that is open then shows it anew.

import * as analyse from "./analyse.js";
import { ask, Refusal } from "./api.js";
import { byId, element, say } from "./dom.js";
import { proceed } from "./game.js";
import * as games from "./games.js";
import { refuseMoves } from "./input.js";
import { listenToKeys } from "./keys.js";
import * as learn from "./learn.js";
import * as opening from "./opening.js";
import * as play from "./play.js";
import { review } from "./review.js";
import { mayLeave, save } from "./saving.js";
import { setUp } from "./setup.js";
import { changes, commit, state } from "./state.js";
import { flatten } from "./study.js";
import { endOf, siblingsOf } from "./tree.js";

/** @typedef {import("./tree.js").Node} Node */

const MODES = { play, analyse, learn, games };
const THEME_KEY = "deepcrazyhouse-theme";
let version = 0;
/** Whether the game is what the user has dealt with last, so that Analyse should show it. */
let analysesGame = state.study === state.game;

const shownStudy = () => (state.mode === "play" ? state.game : state.study);

function show() {
  const own = ++version;
  // Until the server has sent the new position, the moves of the old one must not be played.
  refuseMoves();
  byId("lines").inert = true;
  document.body.dataset.mode = state.mode;
  const tab = state.mode === "learn" ? "analyse" : state.mode;
  for (const name of ["play", "analyse", "games"]) byId(`mode-${name}`).ariaPressed = String(name === tab);
  if (tab === "analyse") analysesGame = state.study === state.game;
  proceed();
  return MODES[state.mode].show(() => own !== version);
}

/** @param {import("./state.js").Mode} mode */
function switchTo(mode) {
  state.mode = mode;
  if (mode === "play") state.game.cursor = endOf(state.game.root);
  commit();
}

/** Returns whether the game is now analysed. */
async function analyseGame() {
  if (state.study !== state.game && !(await mayLeave(state.study))) return false;
  opening.analyse(state.game);
  return true;
}

async function download() {
  const { pgn, name } = await ask("pgn", flatten(shownStudy()));
  const url = URL.createObjectURL(new Blob([pgn], { type: "application/x-chess-pgn" }));
  element("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

/** @param {string | null} theme Null follows the system. */
function setTheme(theme) {
  if (!theme) return;
  document.documentElement.dataset.theme = theme;
  localStorage.setItem(THEME_KEY, theme);
}

/** @type {(node: Node, distance: number) => Node | undefined} */
const siblingOf = (node, distance) => (state.mode === "analyse" ? siblingsOf(node)[siblingsOf(node).indexOf(node) + distance] : undefined);

/** @type {Record<string, (node: Node) => Node | null | undefined>} Where each step leads from a move. */
const STEPS = {
  first: () => shownStudy().root,
  back: (node) => node.parent,
  forward: (node) => node.children[0],
  last: () => endOf(shownStudy().root),
  "previous-line": (node) => siblingOf(node, -1),
  "next-line": (node) => siblingOf(node, 1),
};

/**
 * Take a step or flip the board. Returns whether that was possible.
 * @param {string} action
 */
function navigate(action) {
  if (state.mode === "games") return false;
  if (action === "flip") {
    const view = state.mode === "play" ? "play" : "analyse";
    state.flipped[view] = !state.flipped[view];
  } else {
    const target = state.mode !== "learn" && STEPS[action](shownStudy().cursor);
    if (!target) return false;
    shownStudy().cursor = target;
  }
  commit();
  return true;
}

/** @type {Record<string, () => unknown>} The other buttons, by their ids. */
const ACTIONS = {
  download,
  "review-game": async () => (await analyseGame()) && review(),
  "mode-analyse": () => (analysesGame && state.mode === "play" ? analyseGame() : switchTo("analyse")),
  "mode-play": () => switchTo("play"),
  "mode-games": () => switchTo("games"),
  message: () => say(""),
  theme: () => {
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    setTheme((document.documentElement.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark");
  },
};

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  say(event.reason.message);
});
setTheme(localStorage.getItem(THEME_KEY));
await setUp();
if (!state.game) await play.beginGame();

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => void action();
for (const id of ["first", "back", "forward", "last", "flip"]) byId(id).onclick = () => void navigate(id);
byId("new-game").addEventListener("submit", () => (analysesGame = true));
listenToKeys(navigate);
changes.addEventListener("change", show);
commit();
save(state.game);
save(state.study);
