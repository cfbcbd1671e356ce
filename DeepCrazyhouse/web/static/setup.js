// What the server offers: its variants, its levels and, for a run, the generations.

import { ask, pause } from "./api.js";
import { drawCurve } from "./charts.js";
import { byId, setChoices } from "./dom.js";
import { commit, state } from "./state.js";

/** @type {Record<string, string>} */
const VARIANT_NAMES = {
  crazyhouse: "Crazyhouse",
  chess: "Chess",
  kingofthehill: "King of the Hill",
  "3check": "Three-check",
  antichess: "Antichess",
  atomic: "Atomic",
  horde: "Horde",
  racingkings: "Racing Kings",
};
const LEVELS = [600, 900, 1200, 1500, 1800, 2100, 2400]; // As UCI_Elo.
const DEFAULT_LEVEL = 1200;
const RUN_POLL_MILLISECONDS = 5000;

/** @type {import("./api.js").Setup} */
let offer;

/** @param {number | null} elo */
export function opponentName(elo) {
  const generation = offer.generations.length && state.generation !== null ? `, generation ${state.generation}` : "";
  return `${offer.name}${generation}${elo ? `, level ${LEVELS.indexOf(elo) + 1}` : ""}`;
}

/** @param {number | null} generation */
function choose(generation) {
  state.generation = generation;
  drawRun();
  commit();
}

function drawRun() {
  byId("learning").hidden = !offer.generations.length;
  if (!offer.generations.length) return;
  const kept = offer.generations.filter((each) => each.is_kept).reverse();
  /** @type {[number, string][]} */
  const choices = kept.map((each) => [each.number, `Generation ${each.number}, ${Math.round(each.elo)} Elo`]);
  setChoices(byId("generation"), [["", "The best so far"], ...choices]);
  byId("generation").value = String(state.generation ?? "");
  drawCurve(offer.generations, state.generation, choose);
}

async function watchRun() {
  for (;;) {
    await pause(RUN_POLL_MILLISECONDS);
    const before = JSON.stringify(offer);
    offer = await ask("setup");
    if (JSON.stringify(offer) !== before) drawRun();
  }
}

/** Fill in the forms, with the choices of the game that goes on. */
export async function setUp() {
  offer = await ask("setup");
  const form = byId("new-game").elements;
  const variants = Object.entries(VARIANT_NAMES).filter(([name]) => offer.variants.includes(name));
  setChoices(form.variant, variants);
  setChoices(byId("open").elements.variant, variants);
  /** @type {[number, string][]} */
  const levels = LEVELS.map((elo, index) => [elo, `Level ${index + 1} (${elo})`]);
  setChoices(form.level, [...levels, ["", offer.is_bundled ? "Full strength" : "As the model plays"]]);
  form.level.value = offer.is_bundled ? String(DEFAULT_LEVEL) : "";
  if (state.game && offer.variants.includes(state.game.line.variant)) {
    form.variant.value = state.game.line.variant;
    form.level.value = String(state.game.elo ?? "");
  }
  const offerChess960 = () => {
    form.chess960.disabled = offer.without_chess960.includes(form.variant.value);
  };
  form.variant.onchange = offerChess960;
  offerChess960();

  if (!offer.generations.some((each) => each.is_kept && each.number === state.generation)) state.generation = null;
  byId("generation").onchange = () => choose(byId("generation").value ? Number(byId("generation").value) : null);
  drawRun();
  if (offer.generations.length) watchRun();
}
