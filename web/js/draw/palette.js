/** The colour maps, from the file that the server's pictures use too. */

const palettes = await (await fetch(new URL("../../palettes.json", import.meta.url))).json();

export const HEAT = palettes.heat;
export const SIGNED = palettes.signed;
export const WHEEL = [...palettes.wheel, palettes.wheel[0]];

export const category = (index) => palettes.categories[index % palettes.categories.length];

export const labelColour = (index) => category(index - 1);

export const bytesOf = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

/** The share of red, green and blue that this channel of a feature vector carries. */
export const featureAxis = (channel) =>
  palettes.featureAxes[channel % palettes.featureAxes.length].map((share) => share * palettes.featureGain);

/** The colour of a feature vector, as bytes. The shader FEATURES does the same for every pixel. */
export function featureColour(vector) {
  const length = Math.hypot(...vector) || 1;
  const along = (primary) => vector.reduce((sum, value, channel) => sum + value * featureAxis(channel)[primary], 0);
  return [0, 1, 2].map((primary) => 127.5 * (1 + Math.tanh(along(primary) / length)));
}

export const rampCss = (stops, angle = 90) => `linear-gradient(${angle}deg, ${stops})`;

export const heatCss = (share) => HEAT[Math.round(Math.min(share, 1) * (HEAT.length - 1))];

export const WHEEL_CSS = `radial-gradient(closest-side, #16181d, #16181d00 90%), conic-gradient(from 90deg, ${WHEEL})`;
