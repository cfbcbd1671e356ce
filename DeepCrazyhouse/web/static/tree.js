// A tree of moves. A node's first child continues its line, and the others are variations.
//
// PGN has no way to go on after a game's last move. So such a line hangs on a twin of that move: 2... Nc6 (2... Nc6 3. f4).

/**
 * @typedef {import("./api.js").Move} Move
 * @typedef {import("./api.js").NodeFields & {parent: Node | null, children: Node[]}} Node
 */

/**
 * Return a node that its parent does not list yet.
 * @type {(parent: Node, move: Move) => Node}
 */
export function looseNode(parent, { uci, san }) {
  const notes = { text: "", comments: [], starting_comments: [], nags: [], clock: null, score: "", chances: null };
  return { uci, san, ply: parent.ply + 1, ...notes, parent, children: [] };
}

/** @type {(node: Node) => import("./api.js").Color} */
export const moverOf = (node) => (node.ply % 2 ? "white" : "black");

/**
 * Return the moves that lead to a node, with the node as the last.
 * @param {Node} node
 */
export function pathTo(node) {
  const path = [];
  for (let each = node; each.parent; each = each.parent) path.push(each);
  return path.reverse();
}

/** @param {Node} node */
export function endOf(node) {
  let end = node;
  while (end.children.length) end = end.children[0];
  return end;
}

/** @type {(node: Node) => Node[]} */
export const siblingsOf = (node) => node.parent?.children ?? [node];

/** @type {(node: Node) => boolean} */
export const isOnMainLine = (node) => pathTo(node).every((each) => siblingsOf(each)[0] === each);

/**
 * Return a node and all below it, each before its children.
 * @param {Node} node
 */
export function allFrom(node) {
  const nodes = [];
  const waiting = [node];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    nodes.push(next);
    waiting.push(...[...next.children].reverse());
  }
  return nodes;
}

/**
 * Return the child with this move, which is added if it is new.
 * @type {(parent: Node, move: Move) => Node}
 */
export function childFor(parent, move) {
  const known = parent.children.find((child) => child.uci === move.uci);
  return known ?? parent.children[parent.children.push(looseNode(parent, move)) - 1];
}

/** @param {Node} node */
export function remove(node) {
  siblingsOf(node).splice(siblingsOf(node).indexOf(node), 1);
}

/** @type {(node: Node, place: number) => void} */
export function moveAmongSiblings(node, place) {
  remove(node);
  siblingsOf(node).splice(place, 0, node);
}

/** @type {(node: Node) => Node | undefined} */
export const twinOf = (node) => siblingsOf(node).find((each) => each !== node && each.uci === node.uci);

/**
 * Return the twin of a move, which is added if there is none.
 * @param {Node} node
 */
export function twinFor(node) {
  const siblings = siblingsOf(node);
  return twinOf(node) ?? siblings[siblings.push(looseNode(node.parent ?? node, node)) - 1];
}

/** @type {(from: Node, to: Node) => void} */
export function handOverChildren(from, to) {
  for (const child of from.children.splice(0)) {
    child.parent = to;
    to.children.push(child);
  }
}

/**
 * Let a line end with this move, and keep what followed as a variation.
 * @param {Node} node
 */
export function endLineAt(node) {
  if (node.children.length) handOverChildren(node, twinFor(node));
}

/**
 * Play on from the end of a line. What had been tried there becomes the new move's variations.
 * @type {(end: Node, move: Move) => Node}
 */
export function extendLine(end, move) {
  const twin = twinOf(end);
  if (twin && !twin.text && !twin.nags.length) {
    handOverChildren(twin, end);
    remove(twin);
  }
  const node = childFor(end, move);
  moveAmongSiblings(node, 0);
  endLineAt(node);
  return node;
}
