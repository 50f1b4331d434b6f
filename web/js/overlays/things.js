/** The plain video, and the things that the user has taught. */

import { addArrow } from "../draw/arrows.js";
import { outlinesOf, spotlight } from "../draw/outlines.js";
import { category, labelColour } from "../draw/palette.js";
import { quoted } from "../numbers.js";

const FRAMES_PER_ARROW = 4;
const MOST_TAGS = 3; // For one name.
const LEAST_TAGGED_SHARE = 0.4; // Of the area of the largest piece.

/** Outlines and names, over whatever the easel already shows. `shade` darkens all the rest. */
export function drawThings(easel, labels, taught, shade = 0) {
  const outlines = outlinesOf(labels);
  const shown = taught
    .filter(({ index }) => outlines.has(index))
    .map((thing) => ({ ...thing, ...outlines.get(thing.index) }));
  if (shade) spotlight(easel, shown, shade);
  for (const { index, path } of shown) easel.stroke(path, labelColour(index), 2.25);
  for (const { name, index, loops } of shown) {
    const large = loops.slice(0, MOST_TAGS).filter(({ area }) => area >= LEAST_TAGGED_SHARE * loops[0].area);
    for (const { middle, top } of large) easel.tag(name, middle, top - 6 * easel.unit, { colour: labelColour(index) });
  }
}

export const swatchesOf = (taught) => taught.map(({ name, index }) => [labelColour(index), name]);

export const lostRemark = ({ lost }) => (lost.length ? `Lost from view: ${quoted(lost)}` : "");

function drawVelocities(easel, objects) {
  const path = new Path2D();
  for (const { centre, velocity } of objects) {
    const [dx, dy] = velocity.map((part) => part * FRAMES_PER_ARROW);
    if (Math.hypot(dx, dy) > 6 * easel.unit) addArrow(path, ...centre, dx, dy, 7 * easel.unit);
  }
  easel.stroke(path, "#fff", 2);
}

export const things = {
  id: "things",
  key: "0",
  title: "Taught things",
  hint: "Click one, name it, it follows",
  swatch: `radial-gradient(circle, #0000 34%, ${category(0)} 37% 47%, #0000 50%), #262a33`,
  options: [],
  named: true,
  keys: () => ["labels", "objects.json"],
  sentence: () => "Click a thing and give it a name. From then on it is outlined wherever it goes.",

  paint({ easel, inputs: [labels, objects], taught, strength }) {
    easel.show();
    drawThings(easel, labels, taught, 0.6 * strength);
    drawVelocities(easel, objects);
  },

  remark: lostRemark,
  legend: ({ taught }) => (taught.length ? { swatches: swatchesOf(taught) } : { note: "Nothing taught yet" }),

  read({ inputs: [labels], taught, point }) {
    const [label] = labels.at(point);
    return [["Label", taught.find(({ index }) => index === label)?.name ?? "background"]];
  },
};

export const video = {
  id: "video",
  key: "v",
  title: "Video",
  hint: "Just what the camera sees",
  swatch: "linear-gradient(160deg, #aab3c5, #3d4354)",
  options: [],
  opaque: () => true,
  keys: () => ["frame"],
  sentence: () => "The picture that it learns from, at the size that it works at. It is told nothing else.",
  paint: ({ easel }) => easel.show(),
  legend: ({ inputs: [{ width, height }] }) => ({ note: `${width} × ${height} pixels` }),
  read: () => [],
};
