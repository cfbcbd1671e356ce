// Asking the server. routes.py has the other side.

import { sayWhile } from "./dom.js";

/**
 * @typedef {{variant: string, chess960: boolean, fen: string | null, moves: string[]}} Line
 * @typedef {{uci: string, san: string}} Move
 * @typedef {Move & {origin: string, targets: string[], promotion: string | null}} LegalMove
 * @typedef {{pocket: Record<string, number> | null, checks_to_win: number | null, can_win: boolean}} Side
 * @typedef {"white" | "black"} Color
 * @typedef {{fen: string, pieces: Record<string, string>, turn: Color, check: string | null, last_move: string[],
 *   blast: string[], goals: string[], legal: LegalMove[], advice: string, white: Side, black: Side, result: string,
 *   ending: string}} Position
 * @typedef {{number: number, elo: number, margin: number, is_kept: boolean}} Generation
 * @typedef {{name: string, title: string, has_chess960: boolean, is_one_sided: boolean}} Variant
 * @typedef {{name: string, variants: Variant[], plain_variant: string, is_bundled: boolean,
 *   generations: Generation[]}} Setup
 * @typedef {{uci: string, line: string[], prior: number, visits: number, score: string}} Candidate
 * @typedef {{wdl: number[] | null, knows_draws: boolean, visits: number, moves: Candidate[],
 *   is_compiling: boolean}} Analysis
 * @typedef {Move & {ply: number, text: string, comments: string[], starting_comments: string[], nags: number[],
 *   clock: number | null, score: string, chances: number | null}} NodeFields
 * @typedef {{start: Line, tags: Record<string, string>, nodes: (NodeFields & {parent: number})[]}} FlatStudy
 * @typedef {{name: string, version: string}} KeptFile
 * @typedef {{title: string, pgn: string, remark: string}} ListedGame
 * @typedef {{games: ListedGame[], first: number, study: FlatStudy, remark: string}} OpenedFile
 * @typedef {{name: string, title: string, tags: Record<string, string>, changed: number, is_own: boolean}} Entry
 * @typedef {Move & {index: number, word: string}} Mistake Its move is the best one.
 *
 * @typedef {object} Answers By route.
 * @property {Setup} setup
 * @property {FlatStudy} new
 * @property {Position} position
 * @property {{uci: string}} typed
 * @property {Move & {generation: number | null, is_compiling: boolean}} move
 * @property {Analysis} analyse
 * @property {{progress: number, is_compiling: boolean, study: FlatStudy | null, mistakes: Mistake[],
 *   generation: number | null}} review
 * @property {{is_good: boolean}} judge
 * @property {{pgn: string, name: string}} pgn
 * @property {OpenedFile} open
 * @property {{folder: string, games: Entry[]}} games
 * @property {KeptFile} save
 * @property {OpenedFile & {file: KeptFile}} load
 * @property {{}} delete
 */

const GONE = "The server does not answer. This tab keeps your game, which goes on when `deepcrazyhouse play` runs again.";
const RETRY_MILLISECONDS = 1500;

/** A request that the server has refused. Its message is meant for the user. */
export class Refusal extends Error {}

/** It gets an event "lost" when the server stops answering, and "found" when it is back. */
export const connection = new EventTarget();
export let isLost = false;

/** @param {boolean} lost */
function setLost(lost) {
  if (lost === isLost) return;
  isLost = lost;
  sayWhile(lost, GONE);
  connection.dispatchEvent(new Event(lost ? "lost" : "found"));
}

/** @type {(milliseconds: number) => Promise<void>} */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Post a request, and repeat it until it is answered. That is safe, since every route may be asked twice.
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
