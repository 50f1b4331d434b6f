/** The pieces that legends are made of. */

import { el } from "../dom.js";
import { rampCss } from "../draw/palette.js";

export const dot = (colour) => el("i.dot", { style: { background: colour } });

/** A colour bar. Its ends are text or nodes. */
export const rampLegend = (stops, low, high) =>
  el("div.ramp", {}, el("i", { style: { background: rampCss(stops) } }), el("span", {}, low), el("span", {}, high));

/** `entries` are pairs of a colour and a name. */
export const swatchLegend = (entries) =>
  el(
    "ul.swatches",
    {},
    entries.map(([colour, name]) => el("li", {}, dot(colour), el("span.name", {}, name))),
  );
