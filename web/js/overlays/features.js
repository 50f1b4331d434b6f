import { el, setText } from "../dom.js";
import { featureAxis, HEAT, rampCss, SIGNED } from "../draw/palette.js";
import { ALIKE, CHANNEL, FEATURES } from "../draw/shaders.js";
import { fixed, range, signed } from "../numbers.js";
import { rampLegend } from "./legends.js";
import { channelCount, groupField, groupOption, numbered } from "./options.js";

const SAMPLE_COLOURS = ["#4fd1c5", "#7f8cf5", "#e879b9", "#f3c969"];
const LEAST_LIKENESS = 0.4;
const VALUES_SHOWN = 4;

const group = groupOption("features", "Main");
const keys = (settings) => [groupField("features", settings.group)];
const peakOf = (field) => 127 * field.step;

function summary(vector) {
  const shown = vector.slice(0, VALUES_SHOWN).map((value) => fixed(value));
  return [[`${vector.length} channels`, `${shown.join("  ")} …`]];
}

export const features = {
  id: "features",
  title: "Features",
  hint: "How it tells things apart",
  swatch: rampCss(SAMPLE_COLOURS, 135),
  options: [
    group,
    {
      key: "channel",
      label: "Channel",
      choices: (catalogue, settings) => [
        ["all", "All, as colour"],
        ...numbered(channelCount(catalogue[keys(settings)[0]]), (index) => `Channel ${index}`),
      ],
    },
  ],
  keys,
  sentence: ({ channel }) =>
    channel === "all"
      ? "Its own description of each spot, learned from motion alone: spots that it finds alike share a colour."
      : `Number ${channel} of those with which it describes each spot: blue below zero, orange above.`,

  paint({ easel, inputs: [field], settings: { channel }, strength }) {
    if (channel === "all") easel.shade(FEATURES, { field, strength, axes: range(field.planes).map(featureAxis) });
    else easel.shade(CHANNEL, { field, strength, ramp: SIGNED, channel: Number(channel), peak: peakOf(field) });
  },

  legend({ settings }) {
    if (settings.channel === "all") return { node: rampLegend(SAMPLE_COLOURS, "Near colours: alike", "Far: unlike") };
    const [low, high] = [el("b"), el("b")];
    return {
      node: rampLegend(SIGNED, low, high),
      update({ inputs: [field] }) {
        setText(low, signed(-peakOf(field), 1));
        setText(high, signed(peakOf(field), 1));
      },
    };
  },

  read({ inputs: [field], settings: { channel }, point }) {
    const vector = field.at(point);
    return channel === "all" ? summary(vector) : [[`Channel ${channel}`, fixed(vector[channel])]];
  },
};

export const alike = {
  id: "alike",
  title: "Look-alikes",
  hint: "Point, and see what matches",
  swatch: `radial-gradient(circle at 30% 35%, ${HEAT[8]} 12%, #0000 30%),
    radial-gradient(circle at 70% 68%, ${HEAT[6]} 12%, ${HEAT[1]} 36%)`,
  options: [group],
  keys,
  sentence: () => "Point at anything, and whatever looks the same to the learner glows.",

  paint({ easel, inputs: [field], point, strength }) {
    const spot = point ?? { x: easel.width / 2, y: easel.height / 2 };
    const vector = field.at(spot);
    const length = Math.hypot(...vector) || 1;
    easel.shade(ALIKE, { field, strength, least: LEAST_LIKENESS, chosen: vector.map((value) => value / length) });
    easel.ring(spot);
  },

  legend: () => ({ node: rampLegend(HEAT, `Unlike (cosine ${LEAST_LIKENESS})`, "The same (1)") }),
  read: ({ inputs: [field], point }) => summary(field.at(point)),
};
