/** One line's crossings over time: those to its left rise from the axis, and those to its right hang from it. */

import { el, svg } from "../dom.js";
import { SPANS } from "./zones.js";

export function countsChart({ periods }, { since, step, span }) {
  const length = SPANS[span].periods;
  const peak = Math.max(1, ...periods.flatMap(({ left, right }) => [left, right]));
  const format = span === "week" ? { weekday: "short", hour: "numeric" } : { timeStyle: "short" };
  const when = (time) => new Date(1000 * time).toLocaleString(undefined, format);
  const bars = periods.map(({ time, left, right }) => {
    const place = { x: (time - since) / step + 0.1, width: 0.8 };
    return svg(
      "g",
      {},
      svg("title", {}, `${when(time)}: ${left} left, ${right} right`),
      svg("rect.left", { ...place, y: -left, height: left }),
      svg("rect.right", { ...place, y: 0, height: right }),
    );
  });
  const frame = { viewBox: `0 ${-peak} ${length} ${2 * peak}`, preserveAspectRatio: "none" };
  const scale = `up to ${peak} in ${step < 3600 ? `${step / 60} min` : `${step / 3600} h`}`;
  return el(
    "figure.counts",
    {},
    svg(
      "svg",
      { ...frame, role: "img", "aria-label": "Crossings over time" },
      svg("path", { d: `M0 0H${length}` }),
      bars,
    ),
    el(
      "figcaption",
      {},
      [when(since), periods.length > 0 && scale, when(since + length * step)].map((text) => el("small", {}, text)),
    ),
  );
}
