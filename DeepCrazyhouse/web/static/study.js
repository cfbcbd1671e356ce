// A study is one game or analysis: its start, its tags, its tree of moves, and the file that keeps it.

import { ask } from "./api.js";
import { allFrom, endOf, pathTo } from "./tree.js";

/**
 * @typedef {import("./tree.js").Node} Node
 * @typedef {import("./api.js").FlatStudy} FlatStudy
 * @typedef {import("./api.js").Color} Color
 *
 * @typedef {object} Study
 * @property {import("./api.js").Line} start
 * @property {Record<string, string>} tags
 * @property {Node} root
 * @property {Node} cursor The position that is shown.
 * @property {import("./api.js").KeptFile | null} file
 * @property {number} changes How often it has changed.
 * @property {number} savedChanges How many of those its file has.
 * @property {import("./api.js").Mistake[] | null} mistakes Those that a review of its main line has found.
 *
 * @typedef {Omit<Study, "root" | "cursor"> & FlatStudy & {cursor: number}} PackedStudy It can be stored as JSON.
 */

/** @param {FlatStudy["nodes"]} flat */
function linked(flat) {
  /** @type {Node[]} */
  const nodes = [];
  for (const fields of structuredClone(flat)) {
    const parent = nodes[fields.parent] ?? null;
    nodes.push({ ...fields, parent, children: [] });
    parent?.children.push(nodes[nodes.length - 1]);
  }
  return nodes;
}

/** @type {(flat: FlatStudy) => Study} */
export function studyOf({ start, tags, nodes }) {
  const [root] = linked(nodes);
  return { start, tags: { ...tags }, root, cursor: root, file: null, changes: 0, savedChanges: 0, mistakes: null };
}

/** @type {(study: Study) => FlatStudy} */
export function flatten({ start, tags, root }) {
  const places = new Map(allFrom(root).map((node, place) => [node, place]));
  const nodes = [...places.keys()].map(({ parent, children, ...fields }) => ({ ...fields, parent: places.get(parent ?? root) ?? 0 }));
  return { start, tags, nodes };
}

/** @type {(study: Study) => PackedStudy} */
export function pack(study) {
  const { root, cursor, ...rest } = study;
  return { ...rest, ...flatten(study), cursor: Math.max(allFrom(root).indexOf(cursor), 0) };
}

/** @type {(packed: PackedStudy) => Study} */
export function unpack({ nodes, cursor, ...rest }) {
  const all = linked(nodes);
  return { ...rest, root: all[0], cursor: all[cursor] };
}

/**
 * Return a copy that has no file yet, and no result.
 * @param {Study} study
 */
export function openCopy(study) {
  const copy = unpack({ ...pack(study), tags: { ...study.tags, Result: "*" }, file: null });
  delete copy.tags.Termination;
  return copy;
}

/**
 * Drop what is true only of the whole main line, since that has changed.
 * @param {Study} study
 */
export function forgetReview(study) {
  study.mistakes = null;
  for (const name of ["WhiteAccuracy", "BlackAccuracy", "PlyCount"]) delete study.tags[name];
}

/** @type {(study: Study, name: string) => string} */
export const knownTag = (study, name) => (/^[?.\-\s]*$/.test(study.tags[name] ?? "") ? "" : study.tags[name]);

/** @type {(study: Study) => Record<Color, string>} */
export const namesOf = (study) => ({ white: knownTag(study, "White") || "White", black: knownTag(study, "Black") || "Black" });

/** @type {(study: Study) => boolean} */
export const isOver = (study) => (study.tags.Result ?? "*") !== "*";

/**
 * Whether the main line tells what was played, so that no move which is only tried may get into it.
 * @type {(study: Study) => boolean}
 */
export const isPlayed = (study) => isOver(study) || Boolean(knownTag(study, "White") || knownTag(study, "Black"));

/** @type {(study: Study) => Node[]} */
export const mainLine = (study) => pathTo(endOf(study.root));

/** @type {(study: Study, node: Node) => import("./api.js").Line} */
export const lineTo = (study, node) => ({ ...study.start, moves: pathTo(node).map((each) => each.uci) });

/** @type {WeakMap<Node, Promise<import("./api.js").Position>>} */
const positions = new WeakMap();

/** @type {(study: Study, node: Node) => Promise<import("./api.js").Position>} */
export function positionAt(study, node) {
  const position = positions.get(node) ?? ask("position", { line: lineTo(study, node) });
  positions.set(node, position);
  position.catch(() => positions.delete(node));
  return position;
}
