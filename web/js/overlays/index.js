/**
 * All overlays. Each is an object with:
 *
 * - `id`, `key` (on the keyboard), `title`, `hint` and `swatch` (a CSS background), for the list;
 * - `options`, which give its `settings` (see options.js);
 * - `keys(settings)`: the fields that it needs, which arrive decoded as a scene's `inputs`;
 * - `sentence(settings, catalogue)`: what it shows, in plain words;
 * - `paint(scene)`, `read(scene)` for the values at `scene.point`, and `legend(scene)` (see legends.js).
 *
 * It may also have:
 *
 * - `offered(catalogue)`, false to leave it out of the list;
 * - `remark(scene)`, which says why the picture is empty;
 * - `picker(…)` → `{ node, update(scene) }`, a control beside the legend;
 * - `dragged`, the slider that a drag across the picture moves, or `spotted`, true if a click sets its `x` and `y`;
 * - `opaque(settings)`, true when the strength has no effect, and `named`, true if it draws the taught things itself.
 */

import { statusOf, thingsOf } from "../state.js";
import { added } from "./added.js";
import { confidence } from "./confidence.js";
import { alike, features } from "./features.js";
import { flow } from "./flow.js";
import { interaction } from "./interaction.js";
import { settingsOf } from "./options.js";
import { prediction } from "./prediction.js";
import { affordance, parts, roles, surprise } from "./shares.js";
import { things, video } from "./things.js";
import { tracks } from "./tracks.js";

export const SECTIONS = [
  ["Sees", [tracks, flow, confidence, features, alike, parts]],
  ["Understands", [interaction, affordance, roles]],
  ["Expects", [prediction, surprise]],
  ["Yours", [things, added, video]],
];

export const OVERLAYS = SECTIONS.flatMap(([, overlays]) => overlays);

export const offeredIn = (catalogue) => OVERLAYS.filter(({ offered }) => !offered || (catalogue && offered(catalogue)));

export function overlayOf({ catalogue, overlay }) {
  const offered = offeredIn(catalogue);
  return offered.find(({ id }) => id === overlay) ?? offered[0];
}

/** What an overlay works from. `inputs` is null unless this very frame has every field that it needs. */
export function sceneOf(overlay, state, frame, choices = state.choices) {
  const settings = settingsOf(overlay, state.catalogue, choices);
  const keys = overlay.keys(settings);
  const inputs = keys.map((key) => frame?.fields[key]);
  return {
    settings,
    keys,
    inputs: inputs.every(Boolean) ? inputs : null,
    trail: frame?.trail,
    catalogue: state.catalogue,
    strength: state.strength / 100,
    taught: thingsOf(state),
    lost: (state.live && statusOf(state)?.lost) || [],
  };
}

export function choose(store, overlay, key, value) {
  store.set({ choices: { ...store.state.choices, [`${overlay.id}.${key}`]: String(value) } });
}

/** Paints an overlay, or the bare frame when its fields are lacking. */
export const paintScene = (easel, overlay, scene) => (scene.inputs ? overlay.paint({ ...scene, easel }) : easel.show());

export const lackOf = (overlay, { keys }) =>
  keys.some((key) => key.includes("@"))
    ? "There is no forecast of this frame. Step on or go live."
    : `${overlay.title} could not be fetched for this frame. Step on or go live.`;
