import { el } from "../dom.js";
import { HEAT, heatCss } from "../draw/palette.js";
import { range } from "../numbers.js";
import { dot, rampLegend } from "./legends.js";
import { channelCount, numbered } from "./options.js";
import { isFaint, paintHeat, partColour, partName, readChannels } from "./shares.js";

const partCount = (catalogue) => channelCount(catalogue.parts);

/** Channel i·n + j is where part j has acted on part i. */
const pairName = (channel, count) => `${partName(channel % count)} on ${partName(Math.floor(channel / count))}`;

export const interaction = {
  id: "interaction",
  title: "Interaction",
  hint: "What has just touched what",
  swatch: `radial-gradient(circle at 32% 50%, #8b90a0 20%, #0000 22%),
    radial-gradient(circle at 68% 50%, ${HEAT[7]} 14%, ${HEAT[4]} 26%, ${HEAT[1]} 48%)`,
  options: [
    {
      key: "pair",
      label: "Pair",
      choices(catalogue) {
        const count = partCount(catalogue);
        return [["all", "All pairs"], ...numbered(count ** 2, (channel) => pairName(channel, count))];
      },
    },
  ],
  keys: () => ["interaction"],
  sentence: () =>
    "A thing glows when another has just struck, pushed or carried it. Pick a square to see one pair of parts.",
  paint: (scene) => paintHeat(scene, scene.settings.pair),
  remark: ({ inputs: [field] }) => (isFaint(field) ? "Nothing has touched anything lately." : ""),

  legend({ catalogue, settings, choose }) {
    const count = partCount(catalogue);
    const squares = range(count ** 2).map((channel) => {
      const chosen = settings.pair === String(channel);
      return el("button", {
        title: pairName(channel, count),
        "aria-label": pairName(channel, count),
        "aria-pressed": String(chosen),
        "data-key": `pair ${channel}`,
        onclick: () => choose("pair", chosen ? "all" : String(channel)),
      });
    });
    const rows = range(count).map((row) =>
      [dot(partColour(row)), squares.slice(row * count, (row + 1) * count)].flat(),
    );
    const heads = range(count).map((column) => dot(partColour(column)));
    const matrix = el("div.matrix", { style: { "--parts": count } }, el("i"), heads, rows);
    const guide = el("div", {}, el("p", {}, "Columns act on rows"), rampLegend(HEAT, "0", "1: just now"));
    return {
      node: el("div.matrix-legend", {}, matrix, guide),
      update: ({ inputs: [field] }) =>
        squares.forEach((square, channel) => (square.style.background = heatCss(field.peak(channel)))),
    };
  },

  read: ({ inputs: [field], catalogue, settings, point }) =>
    readChannels(field.at(point), settings.pair, (channel) => pairName(channel, partCount(catalogue)), 2),
};
