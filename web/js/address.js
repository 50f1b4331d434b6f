/** Keeps the current view in the address's fragment, so that a link or a reload brings it back. */

import { INITIAL, View } from "./state.js";

const KEPT = ["stream", "view", "overlay", "strength", "outlines", "theme"];

const fragment = () => new URLSearchParams(location.hash.slice(1));

function read() {
  const given = fragment();
  const strength = Number.parseInt(given.get("strength"), 10);
  return {
    stream: given.get("stream"),
    view: Object.values(View).includes(given.get("view")) ? given.get("view") : INITIAL.view,
    overlay: given.get("overlay") ?? INITIAL.overlay,
    strength: strength >= 0 && strength <= 100 ? strength : INITIAL.strength,
    outlines: given.get("outlines") !== "false",
    theme: ["light", "dark"].includes(given.get("theme")) ? given.get("theme") : null,
    choices: Object.fromEntries([...given].filter(([key]) => key.includes("."))),
  };
}

function write(state) {
  const changed = KEPT.filter((key) => state[key] !== INITIAL[key]);
  return `#${new URLSearchParams([...changed.map((key) => [key, state[key]]), ...Object.entries(state.choices)])}`;
}

/** The token in the address that `ownflow serve` prints, if any. It is taken out of the address at once. */
function takeToken() {
  const given = fragment();
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token"); // Not a space.
  given.delete("token");
  if (token !== null) history.replaceState(null, "", `#${given}`);
  return token;
}

export function followAddress(store, onToken) {
  let known;
  const load = () => {
    const token = takeToken();
    known = location.hash;
    store.set(read());
    return token ? onToken(token) : null;
  };
  const loaded = load();
  addEventListener("hashchange", load);

  // A new address shows in `location` before its event arrives, and must not be overwritten meanwhile.
  const save = (address) => {
    if (location.hash !== known) return;
    history.replaceState(null, "", address);
    known = location.hash;
  };
  // Browsers limit how often the address may change, and a slider changes the view many times a second.
  let timer;
  store.watch(write, (address) => {
    clearTimeout(timer);
    timer = setTimeout(save, 150, address);
  });
  return loaded;
}
