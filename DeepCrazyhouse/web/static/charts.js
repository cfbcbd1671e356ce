// The graph over a game, and a run's Elo curve.

import { byId, shape } from "./dom.js";
import { judgementOf } from "./marks.js";

/** @typedef {import("./tree.js").Node} Node */

/**
 * Draw White's chances after each move. Where a move has no score, the graph has a gap.
 * @param {Node[]} line
 * @param {Node} shown
 * @param {(node: Node) => void} goTo
 */
export function drawGraph(line, shown, goTo) {
  const graph = byId("graph");
  const { width, height } = graph.viewBox.baseVal;
  const step = width / line.length;
  const x = (/** @type {number} */ index) => (index + 0.5) * step;
  const y = (/** @type {Node} */ node) => (height / 2) * (1 - 0.94 * Number(node.chances));
  const areas = line.flatMap((node, index) => {
    if (node.chances === null) return [];
    /** @param {Node | undefined} neighbour */
    const edge = (neighbour) => (neighbour && neighbour.chances !== null ? (y(node) + y(neighbour)) / 2 : y(node));
    const left = index * step;
    const right = left + step;
    const outline = `${left},${edge(line[index - 1])} ${x(index)},${y(node)} ${right},${edge(line[index + 1])}`;
    return [{ white: `M${right},${height} H${left} L${outline}Z`, black: `M${right},0 H${left} L${outline}Z` }];
  });
  const dots = line.flatMap((node, index) => {
    const judgement = judgementOf(node);
    return judgement && node.chances !== null ? [shape("circle", { class: judgement.kind, cx: x(index), cy: y(node), r: 3 })] : [];
  });
  const here = x(line.indexOf(shown));
  graph.replaceChildren(
    shape("path", { class: "white", d: areas.map((area) => area.white).join("") }),
    shape("path", { class: "black", d: areas.map((area) => area.black).join("") }),
    shape("line", { x2: width, y1: height / 2, y2: height / 2 }),
    line.includes(shown) ? shape("line", { class: "here", x1: here, x2: here, y2: height }) : "",
    ...dots,
  );
  graph.onclick = (event) => {
    const box = graph.getBoundingClientRect();
    goTo(line[Math.min(Math.floor(((event.clientX - box.left) / box.width) * line.length), line.length - 1)]);
  };
}

/**
 * @param {import("./api.js").Generation[]} generations
 * @param {number | null} chosen
 * @param {(generation: number) => void} choose
 */
export function drawCurve(generations, chosen, choose) {
  const plot = { left: 44, right: 388, top: 10, bottom: 108 };
  const last = Math.max(generations[generations.length - 1].number, 1);
  const lowest = Math.min(...generations.map((each) => each.elo - each.margin));
  const highest = Math.max(100, ...generations.map((each) => each.elo + each.margin));
  /** @param {number} number */
  const x = (number) => plot.left + ((plot.right - plot.left) * number) / last;
  /** @param {number} elo */
  const y = (elo) => plot.bottom - ((plot.bottom - plot.top) * (elo - lowest)) / (highest - lowest);
  /** @param {number} side -1 and 1 are the ends of the interval. */
  const edge = (side) => generations.map((each) => `${x(each.number)},${y(each.elo + side * each.margin)}`);

  const ticks = [0, 0.5, 1].map((share) => Math.floor((share * highest) / 50) * 50);
  const grid = ticks.flatMap((elo) => [
    shape("line", { x1: plot.left, x2: plot.right, y1: y(elo), y2: y(elo) }),
    shape("text", { x: plot.left - 8, y: y(elo) + 4, "text-anchor": "end" }, String(elo)),
  ]);
  const dots = generations.filter((each) => each.is_kept).map((each) => {
    const title = shape("title", {}, `Generation ${each.number}: ${Math.round(each.elo)} Elo`);
    const dot = shape("circle", { class: each.number === chosen && "chosen", cx: x(each.number), cy: y(each.elo), r: 3.5 }, title);
    dot.addEventListener("click", () => choose(each.number));
    return dot;
  });
  byId("curve").replaceChildren(
    ...grid,
    shape("polygon", { class: "band", points: [...edge(1), ...edge(-1).reverse()].join(" ") }),
    shape("polyline", { class: "elo", points: edge(0).join(" ") }),
    shape("text", { x: plot.left, y: 126 }, "Elo over the start, in self-play"),
    shape("text", { x: plot.right, y: 126, "text-anchor": "end" }, `generation ${last}`),
    ...dots,
  );
}
