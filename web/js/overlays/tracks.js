/** Every thing that is followed, named or not: its outline, its id and where it has been. */

import { outlinesOf, spotlight } from "../draw/outlines.js";
import { labelColour } from "../draw/palette.js";
import { counted, fixed } from "../numbers.js";
import { lostRemark, swatchesOf } from "./things.js";

const UNNAMED = "#6ff0c8";

/** A Map from each track's id to the path of its centre, from this frame backwards. */
function trailsOf(present, trail) {
  const trails = new Map(present.map(({ id, centre: [x, y] }) => [id, new Path2D(`M${x} ${y}`)]));
  for (const [id, x, y] of trail()) trails.get(id)?.lineTo(x, y);
  return trails;
}

export const tracks = {
  id: "tracks",
  key: "t",
  title: "Tracks",
  hint: "What is there, where it went",
  swatch: `radial-gradient(circle at 64% 38%, #0000 17%, ${UNNAMED} 19% 27%, #0000 29%),
    linear-gradient(135deg, #0000 48%, ${UNNAMED}88 49% 52%, #0000 53%), #262a33`,
  options: [
    {
      key: "trails",
      label: "Trails",
      choices: () => [
        ["on", "On"],
        ["off", "Off"],
      ],
    },
  ],
  offered: (catalogue) => "instances" in catalogue,
  named: true,
  keys: () => ["instances", "tracks.json"],
  sentence: () =>
    "Whatever moves by itself is outlined and keeps its number. Click anything, or drag a box, to name it.",
  remark: lostRemark,

  paint({ easel, inputs: [instances, present], trail, settings, taught, strength }) {
    const outlines = outlinesOf(instances);
    const trails = trailsOf(settings.trails === "on" ? present : [], trail);
    const shown = present.map((track) => {
      const thing = taught.find(({ name }) => name === track.label);
      const outline = outlines.get(instances.ids.indexOf(track.id) + 1);
      return { ...track, thing, outline, colour: thing ? labelColour(thing.index) : UNNAMED };
    });
    easel.show();
    spotlight(easel, [...outlines.values()], 0.3 * strength);
    for (const { id, thing, outline, colour } of shown) {
      if (trails.has(id)) easel.stroke(trails.get(id), `${colour}b0`, 1.5);
      if (outline) easel.stroke(outline.path, colour, thing ? 2.25 : 1.5);
    }
    for (const { id, thing, box, outline, colour } of shown.toSorted((a, b) => Boolean(a.thing) - Boolean(b.thing))) {
      // On the largest piece, since the box round several may have nothing at its top.
      const { middle: x, top } = outline?.loops[0] ?? { middle: (box[0] + box[2]) / 2, top: box[1] };
      const y = top - 4 * easel.unit;
      if (thing) easel.tag(`${thing.name} #${id}`, x, y, { colour });
      else easel.tag(`#${id}`, x, y, { scale: 0.8 });
    }
  },

  legend: ({ inputs: [, present], taught }) => ({
    swatches: [[UNNAMED, "Not named"], ...swatchesOf(taught)],
    note: `${counted(present.length, "thing")} in view`,
  }),

  read({ inputs: [instances, present], point }) {
    const id = instances.ids[instances.at(point)[0] - 1];
    const track = present.find((candidate) => candidate.id === id);
    if (!track) return [["Track", "none"]];
    return [
      ["Track", `${track.label ?? ""} #${id}`.trim()],
      ["Speed", `${fixed(Math.hypot(...track.velocity), 1)} px`],
    ];
  },
};
