/** The plain video, and the things that the user has taught. */

import { el } from "../dom.js";
import { addArrow } from "../draw/arrows.js";
import { outlinesOf } from "../draw/outlines.js";
import { category, labelColour } from "../draw/palette.js";
import { swatchLegend } from "./legends.js";

const FRAMES_PER_ARROW = 4;
const MOST_TAGS = 3; // For one name.
const LEAST_TAGGED_SHARE = 0.4; // Of the area of the largest piece.

/** Outlines and names, over whatever the easel already shows. `shade` darkens all the rest. */
export function drawThings(easel, labels, taught, shade = 0) {
  const { pen, unit } = easel;
  const outlines = outlinesOf(labels);
  if (shade && outlines.size) {
    const rest = new Path2D(`M0 0H${easel.width}V${easel.height}H0Z`);
    for (const { path } of outlines.values()) rest.addPath(path);
    pen.fillStyle = `rgb(10 12 18 / ${shade})`;
    pen.fill(rest, "evenodd");
  }
  for (const [index, { path }] of outlines) easel.stroke(path, labelColour(index), 2.25);
  for (const { name, index } of taught) {
    const loops = outlines.get(index)?.loops.slice(0, MOST_TAGS) ?? [];
    for (const { middle, top } of loops.filter(({ area }) => area >= LEAST_TAGGED_SHARE * loops[0].area)) {
      easel.tag(name, middle, top - 6 * unit, { colour: labelColour(index) });
    }
  }
}

function drawVelocities(easel, objects) {
  const path = new Path2D();
  for (const { centre, velocity } of objects ?? []) {
    const [dx, dy] = velocity.map((part) => part * FRAMES_PER_ARROW);
    if (Math.hypot(dx, dy) > 6 * easel.unit) addArrow(path, ...centre, dx, dy, 7 * easel.unit);
  }
  easel.stroke(path, "#fff", 2);
}

export const things = {
  id: "things",
  title: "Taught things",
  hint: "Click one, name it, it follows",
  swatch: `radial-gradient(circle, #0000 34%, ${category(0)} 37% 47%, #0000 50%), #262a33`,
  options: [],
  keys: () => ["labels"],
  sentence: () => "Click a thing and give it a name. From then on it is outlined wherever it goes.",

  paint({ easel, inputs: [labels], shot, taught, strength }) {
    easel.show();
    drawThings(easel, labels, taught, 0.6 * strength);
    drawVelocities(easel, shot.objects);
  },

  legend: ({ taught }) => ({
    node: taught.length
      ? swatchLegend(taught.map(({ name, index }) => [labelColour(index), name]))
      : el("p", {}, "Nothing taught yet"),
  }),

  read({ inputs: [labels], taught, point }) {
    const [label] = labels.at(point);
    return [["Label", taught.find(({ index }) => index === label)?.name ?? "background"]];
  },
};

export const video = {
  id: "video",
  title: "Video",
  hint: "Just what the camera sees",
  swatch: "linear-gradient(160deg, #aab3c5, #3d4354)",
  options: [],
  opaque: () => true,
  keys: () => ["frame"],
  sentence: () => "The picture that it learns from, at the size that it works at. It is told nothing else.",
  paint: ({ easel }) => easel.show(),

  legend() {
    const node = el("p");
    return { node, update: ({ inputs: [{ width, height }] }) => (node.textContent = `${width} × ${height} pixels`) };
  },

  read: () => [],
};
