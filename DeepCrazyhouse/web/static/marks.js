// The marks of moves, which PGN numbers.

/** @typedef {import("./tree.js").Node} Node */

/** A move has at most one of these. */
export const JUDGEMENTS = [
  { nag: 3, symbol: "!!", kind: "brilliant" },
  { nag: 1, symbol: "!", kind: "good" },
  { nag: 5, symbol: "!?", kind: "interesting" },
  { nag: 6, symbol: "?!", kind: "inaccuracy" },
  { nag: 2, symbol: "?", kind: "mistake" },
  { nag: 4, symbol: "??", kind: "blunder" },
];

/** @type {Record<number, string>} */
const OTHER_SYMBOLS = {
  7: "□", 10: "=", 13: "∞", 14: "⩲", 15: "⩱", 16: "±", 17: "∓", 18: "+−", 19: "−+", 22: "⨀", 23: "⨀", 32: "↑↑", 33: "↑↑",
  36: "↑", 37: "↑", 40: "→", 41: "→", 44: "=∞", 45: "=∞", 132: "⇆", 133: "⇆", 138: "⊕", 139: "⊕", 140: "∆", 146: "N",
};

/** @param {Node} node */
export const judgementOf = (node) => JUDGEMENTS.find(({ nag }) => node.nags.includes(nag));

/** @param {Node} node */
export function markedSan(node) {
  const judgement = judgementOf(node);
  const others = node.nags.filter((nag) => nag !== judgement?.nag).map((nag) => OTHER_SYMBOLS[nag] ?? `$${nag}`);
  return [node.san + (judgement?.symbol ?? ""), ...others].join(" ");
}

/** @type {(node: Node) => string} */
export const moveNumber = (node) => `${Math.ceil(node.ply / 2)}${node.ply % 2 ? "." : "…"}`;

/** @type {(node: Node) => string} */
export const numberedSan = (node) => `${moveNumber(node)} ${markedSan(node)}`;
