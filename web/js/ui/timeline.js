/** The last frames, with their surprise: pause, step and scrub. */

import { el, refill, setText, svg } from "../dom.js";
import { CAPACITY } from "../frames/history.js";
import { fixed } from "../numbers.js";
import { mayControl, statusOf } from "../state.js";
import { attempt } from "./dialogs.js";
import { icon } from "./icons.js";
import { button, iconButton } from "./widgets.js";

const HEIGHT = 100;
const REDRAW_MS = 100; // Redrawing with every frame would cost as much as the picture does.
const MARKED = 0.5; // Surprise from which a frame stands out.

function barsOf(shots, wanted) {
  const first = CAPACITY - shots.length;
  return shots
    .map(({ surprise = 0 }, index) =>
      wanted(surprise) ? `M${first + index} ${HEIGHT}v${-8 - 88 * surprise}h1V${HEIGHT}z` : "",
    )
    .join("");
}

export class Timeline {
  #parts;
  #due = null;
  #usual = svg("path.usual");
  #surprising = svg("path.surprising");
  #clock = el("output.clock");
  #scrubber = el("input", { type: "range", min: 1 - CAPACITY, max: 0, value: 0, "aria-label": "Frame" });

  constructor(node, parts, saveMenu) {
    const { store, player } = parts;
    this.#parts = parts;
    const toggle = iconButton("pause", "Pause the view", () => this.toggle());
    const live = button("Go live", () => player.resume(), { class: "small" });
    const chart = svg(
      "svg",
      { viewBox: `0 0 ${CAPACITY} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      this.#usual,
      this.#surprising,
    );
    node.append(
      iconButton("back", "One frame back", () => this.step(-1)),
      toggle,
      iconButton("forward", "One frame on", () => this.step(1)),
      el("div.track", {}, chart, el("small", {}, "Surprise"), this.#scrubber),
      this.#clock,
      live,
      saveMenu,
    );

    this.#scrubber.addEventListener("input", () => {
      player.seek(-this.#scrubber.valueAsNumber);
      this.#scrubber.value = -player.behind;
    });
    player.onFrame(() => (this.#due ??= setTimeout(() => this.#show(), REDRAW_MS)));
    store.watch(
      (state) => state.live,
      (isLive) => {
        toggle.title = toggle.ariaLabel = isLive ? "Pause the view" : "Play";
        refill(toggle, icon(isLive ? "pause" : "play"));
        live.disabled = isLive;
        live.classList.toggle("primary", !isLive);
      },
    );
  }

  toggle() {
    const { store, player } = this.#parts;
    if (store.state.live) player.pause();
    else player.resume();
  }

  step = attempt(async (by) => {
    const { store, player, server } = this.#parts;
    const pastTheEnd = player.step(by);
    if (pastTheEnd && mayControl(store.state) && statusOf(store.state)?.paused) await server.step();
  });

  #show() {
    const { store, player } = this.#parts;
    const { shots, newest } = player.history;
    this.#due = null;
    this.#usual.setAttribute(
      "d",
      barsOf(shots, (surprise) => surprise < MARKED),
    );
    this.#surprising.setAttribute(
      "d",
      barsOf(shots, (surprise) => surprise >= MARKED),
    );
    this.#scrubber.value = -player.behind;
    const shot = player.frame?.shot;
    const age = shot && !store.state.live ? ` · ${fixed(shot.capturedAt - newest.capturedAt, 1)} s` : "";
    setText(this.#clock, shot ? `#${shot.seq}${age}` : "");
    this.#scrubber.ariaValueText = this.#clock.textContent;
  }
}
