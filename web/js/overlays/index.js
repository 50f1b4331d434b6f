/**
 * All overlays. Each is an object with:
 *
 * - `id`, `title`, `hint` and `swatch` (a CSS background), for the list;
 * - `options`, which give its `settings` (see options.js);
 * - `keys(settings)`: the fields that it needs, which arrive decoded as a scene's `inputs`;
 * - `sentence(settings)`: what it shows, in plain words;
 * - `paint(scene)`, `read(scene)` for the values at `scene.point`, and `legend(…)` → `{ node, update(scene) }`;
 * - optionally `remark(scene)`, which says why the picture is empty; `dragged`, the slider that a drag across the
 *   picture moves; and `opaque(settings)`, true when the strength has no effect.
 */

import { thingsOf } from "../state.js";
import { alike, features } from "./features.js";
import { flow } from "./flow.js";
import { interaction } from "./interaction.js";
import { settingsOf } from "./options.js";
import { prediction } from "./prediction.js";
import { affordance, parts, roles, surprise } from "./shares.js";
import { things, video } from "./things.js";

export const SECTIONS = [
  ["Sees", [flow, features, alike, parts]],
  ["Understands", [interaction, affordance, roles]],
  ["Expects", [prediction, surprise]],
  ["Yours", [things, video]],
];

export const OVERLAYS = SECTIONS.flatMap(([, overlays]) => overlays);

export const overlayOf = (state) => OVERLAYS.find(({ id }) => id === state.overlay) ?? flow;

/** What an overlay works from. `inputs` is null unless this very frame has every field that it needs. */
export function sceneOf(overlay, state, frame, choices = state.choices) {
  const settings = settingsOf(overlay, state.catalogue, choices);
  const keys = overlay.keys(settings);
  const inputs = keys.map((key) => frame?.fields[key]);
  return {
    settings,
    keys,
    inputs: inputs.every(Boolean) ? inputs : null,
    shot: frame?.shot,
    catalogue: state.catalogue,
    strength: state.strength / 100,
    taught: thingsOf(state),
  };
}

export function choose(store, overlay, key, value) {
  store.set({ choices: { ...store.state.choices, [`${overlay.id}.${key}`]: String(value) } });
}
