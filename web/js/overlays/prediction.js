import { difference } from "../draw/layers.js";
import { HEAT } from "../draw/palette.js";
import { keyFor } from "../frames/history.js";
import { counted } from "../numbers.js";

const FULL_ERROR = 48; // Of 255.
const LEAST_WIDTH_FOR_TAGS = 300; // CSS pixels

const forecastField = (horizon) => (horizon === "1" ? "prediction" : `prediction.${horizon}`);

export const horizonsOf = (catalogue) =>
  Object.keys(catalogue)
    .filter((name) => name.startsWith("prediction"))
    .map((name) => name.split(".")[1] ?? "1");

const framesOf = (horizon) => counted(Number(horizon), "frame");

function paintWipe(easel, forecast, share) {
  const { pen, unit, width, height } = easel;
  const edge = share * width;
  easel.show();
  pen.save();
  pen.beginPath();
  pen.rect(0, 0, edge, height);
  pen.clip();
  easel.show(forecast);
  pen.restore();

  const line = new Path2D(`M${edge} 0V${height}`);
  easel.stroke(line, "#fff", 1.5);
  if (width / unit < LEAST_WIDTH_FOR_TAGS) return;
  easel.tag("‹ ›", edge, height / 2 + 11 * unit);
  if (share > 0.15) easel.tag("Forecast", edge - 8 * unit, height - 12 * unit, { anchor: 1 });
  if (share < 0.85) easel.tag("What came", edge + 8 * unit, height - 12 * unit, { anchor: 0 });
}

const SENTENCES = {
  wipe: (frames) =>
    `Left of the line is the picture that it imagined ${frames} earlier; right of it, what really came.`,
  error: (frames) => `Where the picture that it imagined ${frames} earlier differs from what really came.`,
  ahead: (frames) => `The picture that it expects ${frames} from now. None of this has happened yet.`,
};

export const prediction = {
  id: "prediction",
  key: "8",
  title: "Prediction",
  hint: "What it thinks comes next",
  swatch: "linear-gradient(90deg, #7d6bf2 46%, #fff 46% 54%, #2e9bff 54%)",
  options: [
    {
      key: "mode",
      label: "Show",
      choices: () => [
        ["wipe", "Wipe"],
        ["error", "Error"],
        ["ahead", "Future"],
      ],
    },
    { key: "horizon", label: "Frames ahead", choices: (catalogue) => horizonsOf(catalogue).map((k) => [k, k]) },
    { key: "wipe", label: "Wipe", initial: 50, applies: ({ mode }) => mode === "wipe" },
  ],
  dragged: "wipe",
  opaque: ({ mode }) => mode !== "error",
  keys: ({ mode, horizon }) => [mode === "ahead" ? forecastField(horizon) : keyFor(forecastField(horizon), horizon)],
  sentence: ({ mode, horizon }) => SENTENCES[mode](framesOf(horizon)),

  paint({ easel, inputs: [forecast], settings, strength }) {
    if (settings.mode === "wipe") paintWipe(easel, forecast, settings.wipe / 100);
    else if (settings.mode === "ahead") easel.show(forecast);
    else easel.shade(difference(forecast, FULL_ERROR), strength);
  },

  legend({ settings: { mode, horizon } }) {
    if (mode === "error") return { ramp: HEAT, ends: ["Right", `Off by ${FULL_ERROR} of 255`] };
    const frames = framesOf(horizon);
    return { note: mode === "wipe" ? `Left: the forecast from ${frames} before\nRight: what came` : `Now + ${frames}` };
  },

  read: ({ inputs: [forecast], point }) => [["Forecast", forecast.at(point).join(" ")]],
};
