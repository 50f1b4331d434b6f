import { el, setText } from "../dom.js";
import { drawArrows } from "../draw/arrows.js";
import { WHEEL, WHEEL_CSS } from "../draw/palette.js";
import { FLOW } from "../draw/shaders.js";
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

// One scale serves all groups, so that they can be compared. It glides, so that colours do not flicker.
const gliding = { shot: null, speed: null };

function fullSpeed(settings, shot, flow) {
  if (settings.scale !== "auto") return Number(settings.scale);
  if (gliding.shot !== shot) {
    const target = Math.max(briskSpeed(flow), LEAST_FULL_SPEED * flow.width * flow.cell);
    const speed = gliding.speed ?? target;
    Object.assign(gliding, { shot, speed: speed + (target > speed ? 0.15 : 0.03) * (target - speed) });
  }
  return gliding.speed;
}

export const flow = {
  id: "flow",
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
  keys: ({ group }) => [groupField("flow", group)],
  sentence: ({ group }) =>
    group === "all"
      ? "Whatever moves lights up: the colour tells which way it goes, and the stronger it is, the faster."
      : `How the patterns of feature group ${group} travel, which can differ from how the pixels seem to move.`,

  paint({ easel, inputs: [field], shot, settings, strength }) {
    const speed = fullSpeed(settings, shot, field);
    if (settings.style === "arrows") easel.show();
    else easel.shade(FLOW, { field, ramp: WHEEL, fullSpeed: speed, strength });
    if (settings.style !== "colour") drawArrows(easel, field, speed, strength);
  },

  legend({ settings }) {
    const rim = el("b");
    const arrows = ["→", "↓", "←", "↑"].map((arrow) => el("span", {}, arrow));
    const wheel = el("div.wheel", { style: { background: WHEEL_CSS }, "aria-hidden": "true" }, arrows);
    return {
      node: el("div.wheel-legend", {}, wheel, el("p", {}, "Centre: still", el("br"), "Rim: ", rim, " px a frame")),
      update: ({ inputs: [field], shot }) => setText(rim, fixed(fullSpeed(settings, shot, field), 1)),
    };
  },

  read({ inputs: [field], point }) {
    const [vx, vy] = field.at(point);
    return [
      ["Speed", `${fixed(Math.hypot(vx, vy), 1)} px`],
      ["Right, down", `${fixed(vx, 1)}, ${fixed(vy, 1)}`],
    ];
  },
};
