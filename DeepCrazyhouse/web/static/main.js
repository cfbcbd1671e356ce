// The way in. Every action changes the state and commits it, and the mode that is open then shows it anew.

import * as analyse from "./analyse.js";
import { ask, connection, Refusal } from "./api.js";
import { byId, element, say } from "./dom.js";
import { acceptMoves } from "./input.js";
import * as play from "./play.js";
import { setUp } from "./setup.js";
import { changes, commit, state } from "./state.js";

const MODES = { play, analyse };
const THEME_KEY = "deepcrazyhouse-theme";
const mode = () => MODES[state.mode];
let version = 0;

function show() {
  const own = ++version;
  // Until the server has sent the new position, the moves of the old one must not be played.
  acceptMoves([], "white", () => {});
  byId("lines").inert = true;
  document.body.dataset.mode = state.mode;
  for (const name of Object.keys(MODES)) byId(`mode-${name}`).ariaPressed = String(name === state.mode);
  return mode().show(() => own !== version);
}

/**
 * Switch to the analysis.
 * @param {boolean} reviewsGame Otherwise an earlier study is kept, if the user has opened it or tried a move in it.
 */
function openAnalysis(reviewsGame) {
  const isEmpty = !state.study || (!state.studyWasOpened && !state.study.tried.length);
  if (reviewsGame || isEmpty) {
    analyse.load(play.asStudy());
    state.studyWasOpened = false;
    state.flipped.analyse = state.flipped.play;
  }
  // A FEN of crazyhouse shows its pockets, so one without them is taken for chess until the user says otherwise.
  const choice = byId("open").elements.variant;
  choice.value = state.study.line.variant === "crazyhouse" ? "chess" : state.study.line.variant;
  choice.selectedIndex = Math.max(choice.selectedIndex, 0);
  play.stopClock();
  state.mode = "analyse";
  commit();
}

async function download() {
  const { pgn } = await ask("pgn", mode().asStudy());
  const url = URL.createObjectURL(new Blob([pgn], { type: "application/x-chess-pgn" }));
  element("a", { href: url, download: "game.pgn" }).click();
  URL.revokeObjectURL(url);
}

/** @param {string | null} theme Null follows the system. */
function setTheme(theme) {
  if (!theme) return;
  document.documentElement.dataset.theme = theme;
  localStorage.setItem(THEME_KEY, theme);
}

/** @type {Record<string, () => void>} The buttons, by their ids. */
const ACTIONS = {
  first: () => mode().goTo(0),
  back: () => mode().goTo(mode().shownPly() - 1),
  forward: () => mode().goTo(mode().shownPly() + 1),
  last: () => mode().goTo(Infinity),
  flip: () => {
    state.flipped[state.mode] = !state.flipped[state.mode];
    commit();
  },
  download,
  review: () => openAnalysis(true),
  "mode-analyse": () => openAnalysis(false),
  "mode-play": () => {
    state.mode = "play";
    commit();
  },
  message: () => say(""),
  theme: () => {
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    setTheme((document.documentElement.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark");
  },
};
/** @type {Record<string, string>} */
const KEYS = { Home: "first", ArrowLeft: "back", ArrowRight: "forward", End: "last", f: "flip" };

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  say(event.reason.message);
});
setTheme(localStorage.getItem(THEME_KEY));
await setUp();
if (!state.game) await play.newGame();

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
addEventListener("keydown", (event) => {
  const isInField = /** @type {Element} */ (event.target).matches("input:not([type=checkbox]), textarea, select");
  if (isInField || event.ctrlKey || event.metaKey || event.altKey || !(event.key in KEYS)) return;
  event.preventDefault();
  ACTIONS[KEYS[event.key]]();
});
changes.addEventListener("change", show);
// This starts the clock again.
connection.addEventListener("found", show);
commit();
