// What the server offers: its variants, its levels and, for a run, the generations.

import { ask, pause, Refusal } from "./api.js";
import { drawCurve } from "./charts.js";
import { byId, say, setChoices } from "./dom.js";
import { commit, state, store } from "./state.js";

const LEVELS = [600, 900, 1200, 1500, 1800, 2100, 2400]; // As UCI_Elo.
const DEFAULT_LEVEL = 1200;
const RUN_POLL_MILLISECONDS = 5000;

/** @type {import("./api.js").Setup} */
export let offer;

/** @param {string} name */
export const variantNamed = (name) => offer.variants.find((variant) => variant.name === name);

/** @type {(elo: number | null, generation: number | null) => string} */
export function opponentName(elo, generation) {
  return `${offer.name}${generation === null ? "" : `, generation ${generation}`}${elo ? `, level ${LEVELS.indexOf(elo) + 1}` : ""}`;
}

/** @param {number} generation */
function choose(generation) {
  byId("generation").value = String(generation);
  byId("generation").dispatchEvent(new Event("change"));
}

function drawRun() {
  if (state.generation !== null && !offer.generations.some((each) => each.is_kept && each.number === state.generation)) {
    say(`Generation ${state.generation} is no longer kept, so the best one takes over.`);
    state.generation = null;
  }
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
    // A run's record may be unreadable for a moment, and the next poll will tell.
    offer = await ask("setup").catch((error) => (error instanceof Refusal ? offer : Promise.reject(error)));
    if (JSON.stringify(offer) !== before) drawRun();
  }
}

function fillNewGameForm() {
  const form = byId("new-game").elements;
  /** @type {[number, string][]} */
  const levels = LEVELS.map((elo, index) => [elo, `Level ${index + 1} (${elo})`]);
  setChoices(form.level, [...levels, ["", offer.is_bundled ? "Full strength" : "As the model plays"]]);
  form.level.value = offer.is_bundled ? String(DEFAULT_LEVEL) : "";
  const selects = [form.variant, form.level, form.color, form.clock];
  for (const select of selects) {
    const chosen = [...select.options].find((option) => option.value === state.choices[select.name]);
    if (chosen) chosen.selected = true;
  }
  form.chess960.checked = state.choices.chess960 === true;
  const offerChess960 = () => (form.chess960.disabled = !variantNamed(form.variant.value)?.has_chess960);
  offerChess960();
  byId("new-game").onchange = (event) => {
    for (const select of selects) state.choices[select.name] = select.value;
    state.choices.chess960 = form.chess960.checked;
    if (event.target === form.variant) state.likelyVariant = form.variant.value;
    offerChess960();
    store();
  };
}

/** Fill in the forms, with the choices that the user has made in this tab. */
export async function setUp() {
  offer = await ask("setup");
  /** @type {[string, string][]} */
  const variants = offer.variants.map(({ name, title }) => [name, title]);
  setChoices(byId("new-game").elements.variant, variants);
  setChoices(byId("open").elements.variant, [["", "Any variant"], ...variants]);
  if (!variantNamed(state.likelyVariant ?? "")) state.likelyVariant = null;
  fillNewGameForm();
  byId("generation").onchange = () => {
    state.generation = byId("generation").value ? Number(byId("generation").value) : null;
    drawRun();
    commit();
  };
  drawRun();
  if (offer.generations.length) watchRun();
}
