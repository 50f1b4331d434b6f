/** Small pieces of arithmetic, and numbers as people read them. */

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const range = (count) => Array.from({ length: count }, (_, index) => index);

export function dotProduct(a, b) {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += a[index] * b[index];
  return sum;
}

/** A vector's length, or 1 if it has none, to divide by. */
export const norm = (vector) => Math.sqrt(dotProduct(vector, vector)) || 1;

export function fixed(value, digits = 2) {
  if (!Number.isFinite(value)) return "–";
  return Number(value.toFixed(digits)).toFixed(digits).replace("-", "−");
}

export const signed = (value, digits) => (value > 0 ? "+" : "") + fixed(value, digits);

export const whole = (value) => (Number.isFinite(value) ? Math.round(value).toLocaleString("en") : "–");

export const perSecond = (rate) => fixed(rate, rate > 0 && rate < 9.95 ? 1 : 0);

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const quoted = (names) => new Intl.ListFormat("en-GB").format(names.map((name) => `“${name}”`));

/** Three significant digits, for values of any size. */
export function brief(value) {
  if (!Number.isFinite(value)) return "–";
  if (Number.isInteger(value) || Math.abs(value) >= 100) return whole(value);
  return (Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toPrecision(3)).replaceAll("-", "−");
}

const METER_MS = 2000;

/** How much of something has passed per second, lately. */
export class Meter {
  #events = [];

  add(amount = 1) {
    this.#forget();
    this.#events.push({ at: performance.now(), amount });
  }

  get rate() {
    this.#forget();
    return (this.#events.reduce((sum, { amount }) => sum + amount, 0) * 1000) / METER_MS;
  }

  #forget() {
    const oldest = performance.now() - METER_MS;
    while (this.#events[0]?.at < oldest) this.#events.shift();
  }
}
