// The clocks of a game.

/**
 * @typedef {import("./state.js").Clock} Clock
 * @typedef {import("./api.js").Color} Color
 */

const LOW_MILLISECONDS = 10_000;

/**
 * @param {string} text Minutes and the increment in seconds, such as "3+2".
 * @returns {Clock}
 */
export function newClock(text) {
  const [minutes, increment] = text.split("+").map(Number);
  return { left: { white: minutes * 60_000, black: minutes * 60_000 }, increment: increment * 1000, running: null, since: 0 };
}

/** @type {(clock: Clock, color: Color) => number} */
export const timeLeft = (clock, color) =>
  Math.max(clock.left[color] - (clock.running === color ? Date.now() - clock.since : 0), 0);

/**
 * Stop the clock that runs, and start that of `color` unless it is null.
 * @type {(clock: Clock | null, color: Color | null) => void}
 */
export function runClock(clock, color) {
  if (!clock) return;
  if (clock.running) clock.left[clock.running] = timeLeft(clock, clock.running);
  clock.running = color;
  clock.since = Date.now();
}

/** @param {Clock} clock */
export function drawClocks(clock) {
  for (const color of /** @type {Color[]} */ (["white", "black"])) {
    const face = document.getElementById(`clock-${color}`);
    if (!face) continue;
    const left = timeLeft(clock, color);
    const isLow = left < LOW_MILLISECONDS;
    const seconds = String(Math.floor(left / 1000) % 60).padStart(2, "0");
    const tenths = isLow ? `.${Math.floor(left / 100) % 10}` : "";
    face.hidden = false;
    face.textContent = `${Math.floor(left / 60_000)}:${seconds}${tenths}`;
    face.classList.toggle("running", clock.running === color);
    face.classList.toggle("low", isLow);
  }
}
