/** The overlays of fields that lie between 0 and 1: parts, affordance, roles and surprise. */

import { glow, strongest } from "../draw/layers.js";
import { category, HEAT, rampCss } from "../draw/palette.js";
import { fixed, range } from "../numbers.js";
import { channelCount, numbered } from "./options.js";

const UNTINTED = "#3a3d45";
const ROWS_SHOWN = 4;
const FAINT = 0.2;
const NO_INTERACTION_YET = "Nothing stands out yet. It first has to see things push or carry each other.";

export const partName = (index) => (index ? `Part ${index}` : "Background");
export const partColour = (index) => (index ? category(index - 1) : UNTINTED);

const roleName = (index, spec) => spec.channel_names[index].replace(/^./, (first) => first.toUpperCase());
const roleColour = (index, spec) => (index < channelCount(spec) - 1 ? category(index) : UNTINTED);

/** Paints one channel, or the largest of all, as a heat map. */
export function paintHeat({ easel, inputs: [field], strength }, channel = "all") {
  const values = channel === "all" ? field.map((vector) => Math.max(...vector)) : field.plane(Number(channel));
  easel.shade(glow(field, values), strength);
}

/** Whether these channels are too weak everywhere to be seen. */
export const isFaint = (field, channels = range(field.planes)) => channels.every((plane) => field.peak(plane) < FAINT);

/** Rows for the chosen channel, or else for the largest few. */
export function readChannels(values, channel, nameOf, most = ROWS_SHOWN) {
  const largest = range(values.length).sort((a, b) => values[b] - values[a]);
  const shown = channel === "all" ? largest.slice(0, most) : [Number(channel)];
  return shown.map((index) => [nameOf(index), fixed(values[index])]);
}

/** An overlay of a field with named channels. With `colourOf`, all show at once, each in its own colour. */
function channelled({ id, optionLabel, nameOf, colourOf, ends, whenFaint, ...description }) {
  const mixes = (settings) => colourOf && settings.channel === "all";
  const channelsOf = (spec) => range(channelCount(spec));
  const tintedOf = (spec) => channelsOf(spec).filter((index) => colourOf?.(index, spec) !== UNTINTED);
  const choices = ({ [id]: spec }) => [["all", "All"], ...numbered(channelCount(spec), (index) => nameOf(index, spec))];
  return {
    id,
    ...description,
    options: [{ key: "channel", label: optionLabel, choices }],
    keys: () => [id],

    paint(scene) {
      const { easel, inputs, catalogue, settings, strength } = scene;
      if (!mixes(settings)) return paintHeat(scene, settings.channel);
      const colours = tintedOf(catalogue[id]).map((index) => [index, colourOf(index, catalogue[id])]);
      return easel.shade(strongest(inputs[0], colours), strength);
    },

    remark: ({ inputs: [field], catalogue }) => (isFaint(field, tintedOf(catalogue[id])) ? whenFaint : ""),

    legend: ({ settings, catalogue: { [id]: spec } }) =>
      mixes(settings)
        ? {
            swatches: channelsOf(spec).map((index) => [colourOf(index, spec), nameOf(index, spec)]),
            note: "The strongest shows; faint where it is weak",
          }
        : { ramp: HEAT, ends },

    read: ({ inputs: [field], catalogue, settings, point }) =>
      readChannels(field.at(point), settings.channel, (index) => nameOf(index, catalogue[id])),
  };
}

export const parts = channelled({
  id: "parts",
  key: "4",
  title: "Parts",
  hint: "Kinds of thing it has found",
  swatch: `conic-gradient(${range(4).map((index) => `${category(index)} 0 ${25 * (index + 1)}%`)})`,
  sentence: () => "The kinds of thing that it has discovered by itself, each in its own colour. Nobody named them.",
  optionLabel: "Part",
  nameOf: partName,
  colourOf: partColour,
  whenFaint: "Nothing stands out yet. It finds kinds of thing by watching them move.",
  ends: ["0: not this part", "1: this part"],
});

export const affordance = channelled({
  id: "affordance",
  key: "6",
  title: "Affordance",
  hint: "What tends to get handled",
  swatch: `radial-gradient(circle, ${HEAT.slice(1).reverse()})`,
  sentence: () => "Things glow if their kind tends to push, carry or be pushed here, even while they lie still.",
  optionLabel: "Part",
  nameOf: partName,
  whenFaint: NO_INTERACTION_YET,
  ends: ["0: left alone", "1: often involved"],
});

export const roles = channelled({
  id: "roles",
  key: "7",
  title: "Roles",
  hint: "Who pushes, who is pushed",
  swatch: rampCss([`${category(0)} 50%`, `${category(1)} 50%`], 135),
  sentence: () =>
    "What usually happens to each thing here. Things that are treated alike share a role, however they look.",
  optionLabel: "Role",
  nameOf: roleName,
  colourOf: roleColour,
  whenFaint: NO_INTERACTION_YET,
  ends: ["0: never", "1: usually"],
});

export const surprise = {
  id: "surprise",
  key: "9",
  title: "Surprise",
  hint: "What it did not expect",
  swatch: `radial-gradient(circle at 62% 40%, ${HEAT[8]} 6%, ${HEAT[5]} 22%, ${HEAT[2]} 42%, ${HEAT[0]} 75%)`,
  options: [],
  keys: () => ["surprise"],
  sentence: () => "Places glow where something moves or looks unlike what is usual here, or was not in the forecast.",
  paint: (scene) => paintHeat(scene),
  legend: () => ({ ramp: HEAT, ends: ["0: as expected", "1: surprising"] }),
  read: ({ inputs: [field], point }) => [["Surprise", fixed(field.at(point)[0])]],
};
