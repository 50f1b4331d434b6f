/** The last frames, with their surprise: pause, step, scrub and replay. */

import { el, refill, setText, svg } from "../dom.js";
import { CAPACITY } from "../frames/player.js";
import { clamp, fixed, range } from "../numbers.js";
import { mayControl, statusOf } from "../state.js";
import { attempt } from "./dialogs.js";
import { icon } from "./icons.js";
import { button, iconButton } from "./widgets.js";

const HEIGHT = 100;
const REDRAW_MS = 100; // Redrawing with every frame would cost as much as the picture does.
const MARKED = 0.5; // Surprise from which a frame stands out.
const GAP = 3; // In usual intervals between frames.
const LEAST_GAP_SECONDS = 0.5;

const bar = (x, { surprise = 0 }) => `M${x} ${HEIGHT}v${-8 - 88 * clamp(surprise, 0, 1)}h1V${HEIGHT}z`;

/** The paths for a run of shots that ends at the right. A gap is a frame that is unknown, or that came after a break. */
function pathsOf(shots) {
  const waits = shots.map((shot, index) => shot?.capturedAt - shots[index - 1]?.capturedAt);
  const known = waits.filter(Number.isFinite).sort((a, b) => a - b);
  const longest = Math.max(GAP * known[known.length >> 1], LEAST_GAP_SECONDS);
  const paths = { usual: "", surprising: "", gap: "" };
  shots.forEach((shot, index) => {
    const x = CAPACITY - shots.length + index;
    if (shot) paths[shot.surprise >= MARKED ? "surprising" : "usual"] += bar(x, shot);
    if (waits[index] > longest || (!shot && shots[index - 1])) paths.gap += `M${x} 0V${HEIGHT}`;
  });
  return paths;
}

export class Timeline {
  #parts;
  #due = null;
  #paths = { usual: svg("path.usual"), surprising: svg("path.surprising"), gap: svg("path.gap") };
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
      Object.values(this.#paths),
    );
    const key = el("small.key", {}, "Surprise", el("i.surprising"), `${MARKED} or more`, el("i.gap"), "gap in time");
    node.append(
      iconButton("back", "One frame back", () => this.step(-1)),
      toggle,
      iconButton("forward", "One frame on", () => this.step(1)),
      el("div.strip", {}, el("div.track", {}, chart, this.#scrubber), key),
      this.#clock,
      live,
      saveMenu,
    );

    this.#scrubber.addEventListener("input", () => {
      player.seek(player.span[1] + this.#scrubber.valueAsNumber);
      this.#showCursor();
    });
    const redraw = () => (this.#due ??= setTimeout(() => this.#show(), REDRAW_MS));
    player.onFrame(redraw);
    store.onChange(redraw);
    store.watch(
      (state) => [state.live, state.live || state.replaying],
      ([isLive, moving]) => {
        toggle.title = toggle.ariaLabel = moving ? "Pause the view" : "Play";
        refill(toggle, icon(moving ? "pause" : "play"));
        live.disabled = isLive;
        live.classList.toggle("primary", !isLive);
      },
    );
  }

  toggle() {
    const { store, player } = this.#parts;
    if (store.state.live || store.state.replaying) player.pause();
    else player.play();
  }

  step = attempt(async (by) => {
    const { store, player, server } = this.#parts;
    const pastTheEnd = player.step(by);
    if (pastTheEnd && mayControl(store.state) && statusOf(store.state)?.paused) await server.step();
  });

  #showCursor() {
    const { cursor, span } = this.#parts.player;
    this.#scrubber.value = cursor === null ? 0 : cursor - span[1];
  }

  #show() {
    const { store, player } = this.#parts;
    const { history, frame, span } = player;
    const [first, last] = span;
    const shots = frame ? range(last - first + 1).map((index) => history.shots.get(first + index)) : [];
    this.#due = null;
    if (shots.includes(undefined)) history.fillIn(first + shots.indexOf(undefined), last);
    for (const [name, path] of Object.entries(pathsOf(shots))) this.#paths[name].setAttribute("d", path);
    this.#showCursor();
    const age = frame && !store.state.live ? ` · ${fixed(frame.shot.capturedAt - shots.at(-1)?.capturedAt, 1)} s` : "";
    setText(this.#clock, frame ? `#${frame.shot.seq}${age}` : "");
    this.#scrubber.ariaValueText = this.#clock.textContent;
  }
}
