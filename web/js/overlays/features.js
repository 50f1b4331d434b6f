import { bothSigns, featureColours, glow } from "../draw/layers.js";
import { featureColour, HEAT, rampCss, SIGNED } from "../draw/palette.js";
import { dotProduct, fixed, norm, range, signed } from "../numbers.js";
import { channelCount, groupField, groupOption, numbered } from "./options.js";

const SAMPLE_COLOURS = ["#4fd1c5", "#7f8cf5", "#e879b9", "#f3c969"];
const LEAST_LIKENESS = 0.4;
const VALUES_SHOWN = 4;
const COLOURS_SHOWN = 6;
const SAMPLES_ACROSS = 16;

const group = groupOption("features", "Main");
const keys = (settings) => [groupField("features", settings.group)];
const peakOf = (field) => 127 * field.step;

function summary(vector) {
  const shown = vector.slice(0, VALUES_SHOWN).map((value) => fixed(value));
  return [[`${vector.length} channels`, `${shown.join("  ")} …`]];
}

/** The picture's commonest colours, each with the share of the picture that is near it. */
function commonColours(field) {
  const at = (index, cells) => ((index + 0.5) * cells * field.cell) / SAMPLES_ACROSS;
  const samples = range(SAMPLES_ACROSS).flatMap((row) =>
    range(SAMPLES_ACROSS).map((column) =>
      featureColour(field.at({ x: at(column, field.width), y: at(row, field.height) })),
    ),
  );
  const groups = Map.groupBy(samples, (colour) => `${colour.map((byte) => byte >> 6)}`).values();
  const mean = (colours, primary) =>
    Math.round(colours.reduce((sum, colour) => sum + colour[primary], 0) / colours.length);
  return [...groups]
    .sort((a, b) => b.length - a.length)
    .slice(0, COLOURS_SHOWN)
    .map((colours) => [
      `rgb(${range(3).map((primary) => mean(colours, primary))})`,
      `${Math.ceil((100 * colours.length) / samples.length)}%`,
    ]);
}

export const features = {
  id: "features",
  key: "2",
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
    if (channel === "all") easel.shade(featureColours(field), strength);
    else easel.shade(bothSigns(field, field.plane(Number(channel)), peakOf(field)), strength);
  },

  legend: ({ inputs: [field], settings: { channel } }) =>
    channel === "all"
      ? { swatches: commonColours(field), note: "Its commonest colours. Near ones are alike" }
      : { ramp: SIGNED, ends: [signed(-peakOf(field), 1), signed(peakOf(field), 1)] },

  read({ inputs: [field], settings: { channel }, point }) {
    const vector = field.at(point);
    return channel === "all" ? summary(vector) : [[`Channel ${channel}`, fixed(vector[channel])]];
  },
};

export const alike = {
  id: "alike",
  key: "3",
  title: "Look-alikes",
  hint: "Point, and see what matches",
  swatch: `radial-gradient(circle at 30% 35%, ${HEAT[8]} 12%, #0000 30%),
    radial-gradient(circle at 70% 68%, ${HEAT[6]} 12%, ${HEAT[1]} 36%)`,
  options: [group, ...["x", "y"].map((key) => ({ key, initial: 50, applies: () => false }))],
  spotted: true,
  keys,
  sentence: () => "Point at anything, and whatever looks the same to the learner glows. Click to keep that spot.",

  paint({ easel, inputs: [field], settings: { x, y }, point, strength }) {
    const spot = point ?? { x: (x * easel.width) / 100, y: (y * easel.height) / 100 };
    const chosen = field.at(spot);
    const length = norm(chosen);
    const cosines = field.map((vector) => dotProduct(vector, chosen) / (norm(vector) * length));
    easel.shade(glow(field, cosines, LEAST_LIKENESS), strength);
    easel.ring(spot);
  },

  legend: () => ({ ramp: HEAT, ends: [`Unlike (cosine ${LEAST_LIKENESS})`, "The same (1)"] }),
  read: ({ inputs: [field], point }) => summary(field.at(point)),
};
