// Asking the server. routes.py has the other side.

import { say } from "./dom.js";

/**
 * @typedef {{variant: string, chess960: boolean, fen: string | null, moves: string[]}} Line
 * @typedef {{uci: string, san: string, origin: string, targets: string[], promotion: string | null}} LegalMove
 * @typedef {{pocket: Record<string, number> | null, checks: number | null, can_win: boolean}} Side
 * @typedef {"white" | "black"} Color
 * @typedef {{fen: string, pieces: Record<string, string>, turn: Color, check: string | null, last_move: string[],
 *   legal: LegalMove[], white: Side, black: Side, result: string, ending: string}} Position
 * @typedef {{san: string, number: number, white: boolean}} Label
 * @typedef {{number: number, elo: number, margin: number, is_kept: boolean}} Generation
 * @typedef {{name: string, variants: string[], without_chess960: string[], is_bundled: boolean,
 *   generations: Generation[]}} Setup
 * @typedef {{uci: string, line: string[], prior: number, visits: number, value: number, centipawns: number | null,
 *   mate: number | null}} Move
 * @typedef {{value: number, visits: number, moves: Move[], is_compiling: boolean}} Analysis
 *
 * @typedef {object} Answers By route.
 * @property {Setup} setup
 * @property {Line} new
 * @property {{position: Position, labels: Label[]}} position
 * @property {{move: string, is_compiling: boolean}} move
 * @property {Analysis} analyse
 * @property {{pgn: string}} pgn
 * @property {{studies: import("./state.js").Study[], remark: string}} open
 */

const GONE = "The server does not answer. Your game is kept, and goes on when `deepcrazyhouse play` runs again.";
const RETRY_MILLISECONDS = 1500;

/** A request that the server has refused. Its message is meant for the user. */
export class Refusal extends Error {}

/** It gets an event "lost" when the server stops answering, and "found" when it is back. */
export const connection = new EventTarget();
let isLost = false;

/** @param {boolean} lost */
function setLost(lost) {
  if (lost === isLost) return;
  isLost = lost;
  say(lost ? GONE : "");
  connection.dispatchEvent(new Event(lost ? "lost" : "found"));
}

/** @type {(milliseconds: number) => Promise<void>} */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Post a request, and repeat it until it is answered. That is safe, since no request changes anything on the server.
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {string | Blob} body
 * @returns {Promise<Answers[Route]>}
 */
export async function send(route, body, query = "") {
  for (;;) {
    const response = await fetch(`/api/${route}${query}`, { method: "POST", body }).catch(() => null);
    setLost(!response);
    if (response) {
      const answer = await response.json().catch(() => ({ error: "The server has failed. Its terminal says why." }));
      if (answer.error) throw new Refusal(answer.error);
      return answer;
    }
    await pause(RETRY_MILLISECONDS);
  }
}

/** @type {<Route extends keyof Answers>(route: Route, fields?: object) => Promise<Answers[Route]>} */
export const ask = (route, fields = {}) => send(route, JSON.stringify(fields));
