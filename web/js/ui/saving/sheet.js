/** Pictures as they are saved: each over a band with its title and its legend. */

import { el } from "../../dom.js";
import { FONT } from "../../draw/easel.js";
import { WHEEL } from "../../draw/palette.js";

const COLUMNS = 4;
const WIDEST_BAND = 720; // A wider picture's band is enlarged, so that its words stay readable.
const [LINE, PAD, GAP, BAR] = [22, 10, 16, 90];
const [PAPER, INK] = ["#0d0f14", "#eceef4"];

function spread(gradient, stops) {
  stops.forEach((stop, index) => gradient.addColorStop(index / (stops.length - 1), stop));
  return gradient;
}

function disc(pen, radius, fill) {
  pen.fillStyle = fill;
  pen.beginPath();
  pen.arc(0, 0, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** A piece of a band: its `width`, and `draw()`, which starts at the left of its line's middle. */
const words = (pen, text, weight = 400) => {
  const font = `${weight} 12px ${FONT}`;
  pen.font = font;
  return {
    width: pen.measureText(text).width,
    draw: () => Object.assign(pen, { font, fillStyle: INK }).fillText(text, 0, 0),
  };
};

const round = (pen, radius, fill) => ({
  width: 2 * radius,
  draw() {
    pen.translate(radius, 0);
    disc(pen, radius, fill);
  },
});

/** Groups of pieces that stay on one line. */
function legendGroups(pen, { ramp, ends, swatches = [], wheel, note }) {
  const bar = () =>
    Object.assign(pen, { fillStyle: spread(pen.createLinearGradient(0, 0, BAR, 0), ramp) }).fillRect(0, -5, BAR, 10);
  return [
    ...(ramp ? [[words(pen, ends[0]), { width: BAR, draw: bar }, words(pen, ends[1])]] : []),
    ...swatches.map(([colour, name]) => [round(pen, 5, colour), words(pen, name)]),
    ...(wheel ? [[round(pen, 10, spread(pen.createConicGradient(0, 0, 0), WHEEL)), words(pen, "Direction")]] : []),
    ...(note?.split("\n") ?? []).map((line) => [words(pen, line)]),
  ];
}

/** Gives each piece its `x` and its `line`, after the title's. */
function layOut(pen, { title, legend }, width) {
  const pieces = [{ ...words(pen, title, 600), x: PAD, line: 0 }];
  let [x, line] = [PAD, 1];
  for (const group of legendGroups(pen, legend)) {
    const needed = group.reduce((sum, piece) => sum + piece.width + 6, 0);
    if (x > PAD && x + needed > width) [x, line] = [PAD, line + 1];
    for (const piece of group) {
      pieces.push({ ...piece, x, line });
      x += piece.width + 6;
    }
    x += GAP - 6;
  }
  return pieces;
}

/** Each of `pictures` has a `canvas`, a `title` and a `legend`. All are of one size. */
export function drawSheet(pictures) {
  const sheet = el("canvas");
  const pen = sheet.getContext("2d");
  const { width, height, clientWidth } = pictures[0].canvas;
  const scale = width / Math.min(clientWidth, WIDEST_BAND);
  const bands = pictures.map((picture) => layOut(pen, picture, width / scale));
  const lines = 1 + Math.max(...bands.map((pieces) => pieces.at(-1).line));
  const cell = height + Math.ceil(scale * (lines * LINE + PAD));
  const columns = Math.min(COLUMNS, pictures.length);
  Object.assign(sheet, { width: columns * width, height: Math.ceil(pictures.length / columns) * cell });
  Object.assign(pen, { fillStyle: PAPER, textBaseline: "middle" }).fillRect(0, 0, sheet.width, sheet.height);
  pictures.forEach(({ canvas }, index) => {
    const [left, top] = [(index % columns) * width, Math.floor(index / columns) * cell];
    pen.resetTransform();
    pen.drawImage(canvas, left, top);
    for (const { x, line, draw } of bands[index]) {
      pen.setTransform(scale, 0, 0, scale, left + scale * x, top + height + scale * (PAD / 2 + (line + 0.5) * LINE));
      draw();
    }
  });
  return sheet;
}
