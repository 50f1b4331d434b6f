import { el } from "../dom.js";
import { HEAT, heatCss } from "../draw/palette.js";
import { range } from "../numbers.js";
import { channelCount } from "./options.js";
import { isFaint, paintHeat, partColour, partName, readChannels } from "./shares.js";

const LEAST_READ = 0.03;

const partCount = (catalogue) => channelCount(catalogue.parts);

/** Part 0 is the background, which neither acts nor is acted on. */
const thingParts = (count) => range(count).slice(1);

/** Channel i·n + j is where part j has acted on part i. */
const pairName = (channel, count) => `${partName(channel % count)} on ${partName(Math.floor(channel / count))}`;

export const interaction = {
  id: "interaction",
  key: "5",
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
        const pairs = thingParts(count).flatMap((part) => thingParts(count).map((actor) => part * count + actor));
        return [["all", "All pairs"], ...pairs.map((channel) => [String(channel), pairName(channel, count)])];
      },
    },
  ],
  keys: () => ["interaction"],
  sentence: () =>
    "A thing glows when another has just struck, pushed or carried it. Pick a square to see one pair of parts.",
  paint: (scene) => paintHeat(scene, scene.settings.pair),
  remark: ({ inputs: [field] }) => (isFaint(field) ? "Nothing has touched anything lately." : ""),

  legend: () => ({ ramp: HEAT, ends: ["0", "1: just now"] }),

  picker({ catalogue, settings, choose }) {
    const count = partCount(catalogue);
    const squares = new Map();
    function square(channel) {
      const chosen = settings.pair === String(channel);
      const node = el("button", {
        title: pairName(channel, count),
        "aria-label": pairName(channel, count),
        "aria-pressed": String(chosen),
        "data-key": `pair ${channel}`,
        onclick: () => choose("pair", chosen ? "all" : String(channel)),
      });
      squares.set(channel, node);
      return node;
    }
    const head = (scope, part, text) =>
      el("th", { scope, title: partName(part), style: { "--part": partColour(part) } }, text);
    const actors = thingParts(count).map((actor) => head("col", actor, String(actor)));
    const rows = thingParts(count).map((part) =>
      el(
        "tr",
        {},
        head("row", part, `on ${partName(part)}`),
        thingParts(count).map((actor) => el("td", {}, square(part * count + actor))),
      ),
    );
    return {
      node: el("table.matrix", {}, el("tr", {}, el("th", {}, "Acting part"), actors), rows),
      update: ({ inputs: [field] }) =>
        squares.forEach((node, channel) => (node.style.background = heatCss(field.peak(channel)))),
    };
  },

  read({ inputs: [field], catalogue, settings: { pair }, point }) {
    const values = field.at(point);
    if (pair === "all" && Math.max(...values) < LEAST_READ) return [["Interaction", "none"]];
    return readChannels(values, pair, (channel) => pairName(channel, partCount(catalogue)), 1);
  },
};
