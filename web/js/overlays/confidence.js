/** Where the flow cannot be trusted. Doubt is what glows, since most of a picture is sure. */

import { glow } from "../draw/layers.js";
import { HEAT } from "../draw/palette.js";
import { fixed } from "../numbers.js";

export const confidence = {
  id: "confidence",
  key: "f",
  title: "Confidence",
  hint: "Where the motion is a guess",
  swatch: `radial-gradient(circle at 62% 50%, ${HEAT[0]} 30%, #0000 33%),
    radial-gradient(circle at 44% 50%, ${HEAT[7]} 28%, ${HEAT[3]} 40%, ${HEAT[0]} 55%)`,
  options: [],
  keys: () => ["confidence"],
  sentence: () =>
    "Places glow where Motion cannot be trusted: they are too plain to match, or have just come into view.",
  paint: ({ easel, inputs: [field], strength }) => easel.shade(glow(field, field.plane(0), 1, 0), strength),
  legend: () => ({ ramp: HEAT, ends: ["1: sure", "0: a guess"] }),
  read: ({ inputs: [field], point }) => [["Confidence", fixed(field.at(point)[0])]],
};
