// The list of moves, the graph over a game, and a run's Elo curve.

import { byId, element, shape } from "./dom.js";

/**
 * @param {import("./api.js").Label[]} labels
 * @param {number} ply The position that is shown.
 * @param {number} firstTried From this move on, the line has left the game.
 * @param {(ply: number) => void} goTo
 */
export function drawMoves(labels, ply, firstTried, goTo) {
  const list = byId("moves");
  list.replaceChildren();
  labels.forEach((label, index) => {
    if (label.white || index === 0) list.append(element("li", {}, element("span", {}, String(label.number))));
    const classes = `${label.white ? "white" : "black"} ${index >= firstTried ? "tried" : ""}`;
    const button = element("button", { class: classes, "aria-current": index + 1 === ply, tabindex: -1 }, label.san);
    button.onclick = () => goTo(index + 1);
    list.lastElementChild?.append(button);
  });
  // Only the list scrolls. On a phone, scrollIntoView would move the board off the screen.
  /** @type {HTMLElement | null} */
  const current = list.querySelector("[aria-current]");
  list.scrollTop = (current?.offsetTop ?? 0) - list.clientHeight / 2;
}

/**
 * @param {(number | undefined)[]} values For White, in each position. Those that are not known yet are undefined.
 * @param {number} ply
 * @param {(ply: number) => void} goTo
 */
export function drawGraph(values, ply, goTo) {
  const graph = byId("graph");
  const { width, height } = graph.viewBox.baseVal;
  const step = width / Math.max(values.length - 1, 1);
  const points = values.map((value, index) => `${index * step},${(height / 2) * (1 - (value ?? 0))}`);
  graph.replaceChildren(
    shape("polygon", { class: "area", points: `0,${height} ${points.join(" ")} ${width},${height / 2} ${width},${height}` }),
    shape("line", { x2: width, y1: height / 2, y2: height / 2 }),
    shape("line", { class: "here", x1: ply * step, x2: ply * step, y2: height }),
  );
  graph.onclick = (event) => {
    const box = graph.getBoundingClientRect();
    goTo(Math.round(((event.clientX - box.left) / box.width) * (values.length - 1)));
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
