// "My games": the list of the files in the user's folder.

import { ask } from "./api.js";
import { byId, confirmed, element, shortResult } from "./dom.js";
import { openKept } from "./opening.js";
import { save } from "./saving.js";
import { commit, state } from "./state.js";

/** @typedef {import("./api.js").Entry} Entry */

const MAX_ROWS = 300;

/** @type {Entry[]} */
let entries = [];

/** @param {Entry} entry */
function detailsOf({ tags, changed }) {
  const clock = /^(\d+)\+(\d+)$/.exec(tags.TimeControl ?? "");
  const time = new Date(1000 * changed).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return [tags.Variant, clock && `${Number(clock[1]) / 60}+${clock[2]}`, tags.Termination, time].filter(Boolean).join(" · ");
}

/** @param {Entry} entry */
async function deleteGame({ name, title, changed }) {
  if (!(await confirmed(`Delete ${title} from your disk?`, "Delete"))) return;
  await ask("delete", { name, changed }).finally(commit);
}

/** @param {Entry} entry */
function rowOf(entry) {
  const { Result: result = "*", EngineLevel: isAgainstEngine } = entry.tags;
  const outcome = result !== "*" ? shortResult(result) : isAgainstEngine ? "Continue" : "";
  const texts = [element("strong", {}, entry.title), element("b", {}, outcome), element("small", {}, detailsOf(entry))];
  const open = element("button", { class: "open", title: entry.name }, ...texts);
  open.onclick = () => openKept(entry.name);
  const title = entry.is_own ? "Delete" : "The page deletes only files that it wrote";
  const remove = element("button", { class: "delete", "aria-label": `Delete ${entry.title}`, title, disabled: !entry.is_own }, "✕");
  remove.onclick = () => deleteGame(entry);
  return element("li", {}, open, remove);
}

function drawEntries() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const fitting = entries.filter(({ name, tags }) => {
    const text = [name, ...Object.values(tags)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  byId("kept").replaceChildren(...fitting.slice(0, MAX_ROWS).map(rowOf));
  const rest = fitting.length > MAX_ROWS ? `Search to find the ${fitting.length - MAX_ROWS} older ones.` : "";
  byId("kept-remark").textContent = fitting.length ? rest : entries.length ? "No game fits." : "Each game that you play or analyse will be here.";
}

/** @param {() => boolean} isStale Whether the state has changed since this call. */
export async function show(isStale) {
  await Promise.all([save(state.game), save(state.study)]);
  const { folder, games } = await ask("games");
  if (isStale()) return;
  entries = games;
  byId("folder").textContent = `They are PGN files in ${folder}`;
  drawEntries();
}

byId("filter").oninput = drawEntries;
