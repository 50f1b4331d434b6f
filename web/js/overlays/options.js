/**
 * An overlay's options. Each has a `key`, a `label`, and one of:
 * `choices(catalogue, settings)`, pairs of a value and its name, the first being the default;
 * or `initial`, for a slider from 0 to 100.
 */

import { clamp, range } from "../numbers.js";

export const channelCount = (spec) => spec.shape[2];

export const numbered = (count, name) => range(count).map((index) => [String(index), name(index)]);

/** Chooses between a field and those of its numbered groups. */
export const groupOption = (base, wholeName) => ({
  key: "group",
  label: "Group",
  choices: (catalogue) => [
    ["all", wholeName],
    ...Object.keys(catalogue)
      .filter((name) => name.startsWith(`${base}.`))
      .map((name) => name.slice(base.length + 1))
      .map((group) => [group, group]),
  ],
});

export const groupField = (base, group) => (group === "all" ? base : `${base}.${group}`);

/** The overlay's settings under the user's choices. One that is not on offer gives way to the default. */
export function settingsOf(overlay, catalogue, choices) {
  const settings = {};
  for (const option of overlay.options) {
    const chosen = choices[`${overlay.id}.${option.key}`];
    if (option.choices) {
      const offered = option.choices(catalogue, settings).map(([value]) => value);
      settings[option.key] = offered.includes(chosen) ? chosen : offered[0];
    } else {
      settings[option.key] = Number.isFinite(Number(chosen)) ? clamp(Number(chosen), 0, 100) : option.initial;
    }
  }
  return settings;
}
