import { drawArrows } from "../draw/arrows.js";
import { directions } from "../draw/layers.js";
import { WHEEL_CSS } from "../draw/palette.js";
import { fixed } from "../numbers.js";
import { groupField, groupOption } from "./options.js";

const LEAST_FULL_SPEED = 1 / 256; // Of the frame's width, so that the noise of a still scene stays dark.
const SAMPLE_EVERY = 3;

/** The speed that only the fastest hundredth of the picture exceeds. */
function briskSpeed(flow) {
  const counts = new Uint32Array(256);
  let samples = 0;
  for (let row = 0; row < flow.height; row += SAMPLE_EVERY) {
    for (let column = 0; column < flow.width; column += SAMPLE_EVERY, samples++) {
      const speed = Math.sqrt(flow.value(0, column, row) ** 2 + flow.value(1, column, row) ** 2);
      counts[Math.round(speed / flow.step)] += 1;
    }
  }
  let faster = 0;
  return counts.findLastIndex((count) => (faster += count) > samples / 100) * flow.step;
}

/** The automatic scale comes from this frame's pixel flow alone: it is the same for all groups, and on every visit. */
function fullSpeed({ settings, inputs }) {
  if (settings.scale !== "auto") return Number(settings.scale);
  const pixels = inputs.at(-1);
  const speed = Math.max(briskSpeed(pixels), LEAST_FULL_SPEED * pixels.width * pixels.cell);
  const octave = 2 ** Math.floor(Math.log2(speed));
  return octave * (speed <= 1.5 * octave ? 1.5 : 2); // In steps, so that it does not flicker.
}

export const flow = {
  id: "flow",
  key: "1",
  title: "Motion",
  hint: "What moves, and which way",
  swatch: WHEEL_CSS,
  options: [
    {
      key: "style",
      label: "Show",
      choices: () => [
        ["both", "Both"],
        ["colour", "Colour"],
        ["arrows", "Arrows"],
      ],
    },
    groupOption("flow", "Pixels"),
    {
      key: "scale",
      label: "Top speed",
      choices: () => [["auto", "Auto"], ...["0.5", "1", "2", "4", "8", "16", "32"].map((px) => [px, `${px} px`])],
    },
  ],
  keys: ({ group, scale }) => [groupField("flow", group), ...(scale === "auto" ? ["flow"] : [])],
  sentence: ({ group }) =>
    group === "all"
      ? "Whatever moves lights up: the colour tells which way it goes, and the stronger it is, the faster."
      : `How the patterns of feature group ${group} travel, which can differ from how the pixels seem to move.`,

  paint({ easel, inputs, settings, strength }) {
    const [[field], speed] = [inputs, fullSpeed({ settings, inputs })];
    if (settings.style === "arrows") easel.show();
    else easel.shade(directions(field, speed), strength);
    if (settings.style !== "colour") drawArrows(easel, field, speed, strength);
  },

  legend: (scene) => ({ wheel: true, note: `Centre: still\nRim: ${fullSpeed(scene)} px a frame` }),

  read({ inputs: [field], point }) {
    const [vx, vy] = field.at(point);
    return [
      ["Speed", `${fixed(Math.hypot(vx, vy), 1)} px`],
      ["Right, down", `${fixed(vx, 1)}, ${fixed(vy, 1)}`],
    ];
  },
};
