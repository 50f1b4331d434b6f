/** A small line chart. Lines share one scale, which fits what they hold. */

import { svg } from "../dom.js";

const [WIDTH, HEIGHT, PAD] = [300, 100, 8];

export class Chart {
  #lines;
  #cursor = svg("path.cursor");

  /** `styles` has one CSS class for each line. */
  constructor(label, styles) {
    this.#lines = styles.map((style) => svg(`path.${style}`));
    const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label };
    this.node = svg("svg.chart", frame, this.#lines, this.#cursor);
  }

  /** Draws one list of values for each line, marks the value at index `marked`, and returns the scale's ends. */
  draw(series, marked = null) {
    const known = series.flat().filter(Number.isFinite);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    const x = (index) => ((WIDTH * index) / Math.max(series[0].length - 1, 1)).toFixed(1);
    const y = (value) =>
      (HEIGHT - PAD - (HEIGHT - 2 * PAD) * (high > low ? (value - low) / (high - low) : 0.5)).toFixed(1);
    series.forEach((values, line) => {
      const points = values.flatMap((value, index) => (Number.isFinite(value) ? [`${x(index)} ${y(value)}`] : []));
      this.#lines[line].setAttribute("d", points.length ? `M${points.join("L")}` : "");
    });
    this.#cursor.setAttribute("d", marked === null ? "" : `M${x(marked)} 0V${HEIGHT}`);
    return [low, high];
  }
}
