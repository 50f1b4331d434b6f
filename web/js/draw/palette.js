/** The colour maps, from the file that the server's pictures use too. */

import { dotProduct, norm, range } from "../numbers.js";

const palettes = await (await fetch(new URL("../../palettes.json", import.meta.url))).json();

export const HEAT = palettes.heat;
export const SIGNED = palettes.signed;
export const WHEEL = [...palettes.wheel, palettes.wheel[0]];

export const category = (index) => palettes.categories[index % palettes.categories.length];

export const labelColour = (index) => category(index - 1);

export const bytesOf = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

/** For red, green and blue, the share of it that each channel of a feature vector carries. */
const featureAxes = [];
const axesFor = (channels) =>
  (featureAxes[channels] ??= range(3).map((primary) =>
    range(channels).map((at) => palettes.featureGain * palettes.featureAxes[at % palettes.featureAxes.length][primary]),
  ));

/** The colour of a feature vector, as bytes. */
export function featureColour(vector) {
  const length = norm(vector);
  return axesFor(vector.length).map((axis) => 127.5 * (1 + Math.tanh(dotProduct(vector, axis) / length)));
}

export const rampCss = (stops, angle = 90) => `linear-gradient(${angle}deg, ${stops})`;

export const heatCss = (share) => HEAT[Math.round(Math.min(share, 1) * (HEAT.length - 1))];

export const WHEEL_CSS = `radial-gradient(closest-side, #16181d, #16181d00 90%), conic-gradient(from 90deg, ${WHEEL})`;
