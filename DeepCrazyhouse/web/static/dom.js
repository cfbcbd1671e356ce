// Building elements. Text only ever becomes a text node, so a PGN's tags and comments cannot turn into markup.

/**
 * @template Fields
 * @typedef {HTMLFormElement & {elements: Fields}} Form
 */

/**
 * The elements of index.html that are used as more than an HTMLElement, by their ids.
 * @typedef {Record<"take-back" | "hint" | "resign" | "review" | "review-game" | "promote" | "make-main" | "delete-move"
 *     | "learn", HTMLButtonElement>
 *   & Record<"file" | "thinks" | "filter", HTMLInputElement>
 *   & Record<"games" | "generation", HTMLSelectElement>
 *   & {comment: HTMLTextAreaElement, question: HTMLDialogElement, progress: HTMLProgressElement}
 *   & Record<"arrows" | "curve" | "graph", SVGSVGElement>
 *   & {lines: HTMLTableElement}
 *   & {"new-game": Form<Record<"variant" | "level" | "color" | "clock", HTMLSelectElement> & {chess960: HTMLInputElement}>}
 *   & {open: Form<{variant: HTMLSelectElement, text: HTMLTextAreaElement}>}
 *   & {"type-move": Form<{move: HTMLInputElement}>}} Elements
 */

/**
 * @template {string} Id
 * @param {Id} id
 */
export const byId = (id) =>
  /** @type {Id extends keyof Elements ? Elements[Id] : HTMLElement} */ (document.getElementById(id));

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes An attribute that is null, undefined or false is left out.
 * @param {(Node | string)[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false) node.setAttribute(name, String(value));
  }
  node.append(...children);
  return node;
}

/** @type {(tag: string, attributes?: Attributes, ...children: (Node | string)[]) => HTMLElement} */
export const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: (Node | string)[]) => Element} */
export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(color: string, letter: string) => string} */
export const pieceUrl = (color, letter) => `/pieces/${color}-${letter.toLowerCase()}.svg`;

/**
 * Give a select its options, and keep its choice if that is still among them.
 * @param {HTMLSelectElement} select
 * @param {[string | number, string][]} choices Each is a value and its label.
 */
export function setChoices(select, choices) {
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, label]) => element("option", { value }, label)));
  if (choices.some(([value]) => String(value) === chosen)) select.value = chosen;
}

/** @param {string} text An empty one hides the message. */
export function say(text) {
  byId("message").textContent = text;
  byId("message").hidden = !text;
}

/**
 * Show a message while something holds, and leave any other message alone afterwards.
 * @type {(holds: boolean, text: string) => void}
 */
export function sayWhile(holds, text) {
  if (holds || byId("message").textContent === text) say(holds ? text : "");
}

/**
 * Ask before a step that cannot be undone.
 * @type {(question: string, yes: string) => Promise<boolean>}
 */
export function confirmed(question, yes) {
  const dialog = byId("question");
  byId("question-text").textContent = question;
  byId("yes").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** @type {(word: string) => string} */
export const capitalized = (word) => word[0].toUpperCase() + word.slice(1);

/** @type {(result: string) => string} */
export const shortResult = (result) => result.replaceAll("1/2", "½");
