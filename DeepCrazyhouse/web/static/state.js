// All that a reload must keep. It lives in the tab's own storage, so two tabs are two games.

/**
 * @typedef {import("./api.js").Line} Line
 * @typedef {import("./api.js").Color} Color
 *
 * @typedef {object} Clock
 * @property {Record<Color, number>} left Milliseconds, as of `since`.
 * @property {number} increment
 * @property {Color | null} running
 * @property {number} since
 *
 * @typedef {object} Game
 * @property {Line} line
 * @property {Color} color The user's.
 * @property {number | null} elo
 * @property {Clock | null} clock
 * @property {{result: string, ending: string} | null} end
 * @property {number | null} ply An earlier position that the user looks at.
 *
 * @typedef {object} Study
 * @property {Line} line
 * @property {Record<string, string>} tags
 * @property {string[]} comments
 * @property {string} [movetext]
 * @property {string[]} tried A line that leaves the game, with all its moves from the start. It is empty if none does.
 *
 * @typedef {object} State
 * @property {"play" | "analyse"} mode
 * @property {Record<"play" | "analyse", boolean>} flipped
 * @property {number | null} generation Null follows the run's best.
 * @property {Game} game
 * @property {Study} study
 * @property {boolean} studyWasOpened From a FEN or PGN, and not from the game.
 * @property {number} ply Of the study.
 */

const KEY = "deepcrazyhouse-1";

/** @type {State} */
export const state = JSON.parse(sessionStorage.getItem(KEY) ?? "null") ?? {
  mode: "play",
  flipped: { play: false, analyse: false },
  generation: null,
  game: null,
  study: null,
  studyWasOpened: false,
  ply: 0,
};

/** The server keeps this tab's search trees under names that begin with this. */
export const TAB = Math.random().toString(36).slice(2);

/** It gets an event "change" after each change of the state. */
export const changes = new EventTarget();

export function save() {
  sessionStorage.setItem(KEY, JSON.stringify(state));
}

export function commit() {
  save();
  changes.dispatchEvent(new Event("change"));
}

/** @type {(color: Color) => Color} */
export const other = (color) => (color === "white" ? "black" : "white");
