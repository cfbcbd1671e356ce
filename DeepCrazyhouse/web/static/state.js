// All that a reload must keep. It lives in the tab's own storage, so two tabs are two games.

import { pack, unpack } from "./study.js";

/**
 * @typedef {import("./api.js").Color} Color
 * @typedef {import("./study.js").Study} Study
 * @typedef {"play" | "analyse" | "learn" | "games"} Mode
 *
 * @typedef {object} State
 * @property {Mode} mode
 * @property {Record<"play" | "analyse", boolean>} flipped
 * @property {number | null} generation Null follows the run's best.
 * @property {Study} game The one against the engine.
 * @property {{spent: number, since: number | null}} watch The milliseconds of the move that is due, as of `since`.
 * @property {Study} study The one that is analysed, which may be the game.
 * @property {{color: Color, step: number}} lesson
 * @property {Record<string, string | boolean>} choices Those that the user has made in forms, by the fields' names.
 * @property {string | null} likelyVariant The one that the user has chosen last.
 */

const KEY = "deepcrazyhouse-2";

/** @type {(key: string) => any} */
export const recall = (key) => JSON.parse(sessionStorage.getItem(key) ?? "null");

/**
 * Store a value for as long as the tab lives. Returns whether there was room.
 * @type {(key: string, value: unknown) => boolean}
 */
export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    // An older value would come back as if it were the newest.
    sessionStorage.removeItem(key);
    return false;
  }
}

const stored = recall(KEY);
const storedGame = stored && unpack(stored.game);

/** @type {State} */
export const state = {
  mode: "play",
  flipped: { play: false, analyse: false },
  generation: null,
  watch: { spent: 0, since: null },
  lesson: { color: "white", step: 0 },
  choices: {},
  likelyVariant: null,
  ...stored,
  game: storedGame,
  study: stored?.study ? unpack(stored.study) : storedGame,
};

/** The server keeps this tab's search trees under names that begin with this. */
export const TAB = Math.random().toString(36).slice(2);

/** It gets an event "change" after each change of the state. */
export const changes = new EventTarget();

export function store() {
  remember(KEY, { ...state, game: pack(state.game), study: state.study === state.game ? null : pack(state.study) });
}

export function commit() {
  store();
  changes.dispatchEvent(new Event("change"));
}

/** @type {(color: Color) => Color} */
export const other = (color) => (color === "white" ? "black" : "white");
