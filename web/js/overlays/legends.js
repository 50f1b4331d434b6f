/**
 * A legend is plain data, so that the page and a saved picture show the same one. It has any of:
 * `ramp`, a colour bar's stops, with its two `ends`; `swatches`, pairs of a colour and a name; `wheel`, true for the
 * wheel of directions; and a `note`.
 */

import { el } from "../dom.js";
import { rampCss, WHEEL_CSS } from "../draw/palette.js";

export const dot = (colour) => el("i.dot", { style: { background: colour } });

const spans = (texts) => texts.map((text) => el("span", {}, text));

export const legendNodes = ({ ramp, ends, swatches, wheel, note }) => [
  ramp && el("div.ramp", {}, el("i", { style: { background: rampCss(ramp) } }), spans(ends)),
  swatches &&
    el(
      "ul.swatches",
      {},
      swatches.map(([colour, name]) => el("li", {}, dot(colour), el("span.name", {}, name))),
    ),
  wheel && el("div.wheel", { style: { background: WHEEL_CSS }, "aria-hidden": "true" }, spans([..."→↓←↑"])),
  note && el("p", {}, note),
];
