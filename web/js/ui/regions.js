/** Draws the regions that the learner ignores, and lets the user add one. */

import { statusOf, Tool } from "../state.js";
import { attempt, complain } from "./dialogs.js";
import { isThin, tooThin } from "./pointing.js";

const HATCH = 9; // CSS pixels

export class RegionTool {
  hint = "Drag over what it should ignore. Escape cancels.";
  /** The first corner of the region being drawn. */
  #corner = null;
  #easel;
  #store;
  #server;

  constructor(easel, { store, server }) {
    this.#easel = easel;
    this.#store = store;
    this.#server = server;
    store.watch(
      (state) => state.tool,
      () => (this.#corner = null),
    );
    store.watch(
      (state) => [state.stream, state.view],
      () => store.set({ tool: Tool.TEACH }),
    );
  }

  /** Two clicks, or Enter twice, do what a drag does. */
  pick(point) {
    if (this.#corner) this.finish(this.#corner, point);
    else this.#corner = point;
  }

  drag(from) {
    this.#corner = from;
  }

  finish(from, to) {
    this.#corner = null;
    if (isThin(from, to)) {
      complain(tooThin("region"));
      return;
    }
    const ignore = [...this.#regions(), this.#between(from, to)];
    this.#store.set({ tool: Tool.TEACH });
    attempt(this.#server.adjust)({ ignore });
  }

  draw(point) {
    const drawing = this.#corner && point ? [this.#between(this.#corner, point)] : [];
    for (const region of [...this.#regions(), ...drawing]) this.#hatch(region);
  }

  #regions() {
    return statusOf(this.#store.state)?.ignore ?? [];
  }

  #between(a, b) {
    const xs = [a.x, b.x].map((x) => x / this.#easel.width);
    const ys = [a.y, b.y].map((y) => y / this.#easel.height);
    const region = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
    return region.map((share) => Number(share.toFixed(4)));
  }

  #hatch([x0, y0, x1, y1]) {
    const easel = this.#easel;
    const { pen, unit } = easel;
    const [left, top, width, height] = [
      x0 * easel.width,
      y0 * easel.height,
      (x1 - x0) * easel.width,
      (y1 - y0) * easel.height,
    ];
    const box = new Path2D();
    box.rect(left, top, width, height);
    const lines = new Path2D();
    for (let x = left - height; x < left + width; x += HATCH * unit) {
      lines.moveTo(x, top + height);
      lines.lineTo(x + height, top);
    }
    pen.save();
    pen.clip(box);
    pen.fillStyle = "#0d0f1480";
    pen.fill(box);
    Object.assign(pen, { strokeStyle: "#fff5", lineWidth: unit });
    pen.stroke(lines);
    pen.restore();
    easel.stroke(box, "#fffc", 1);
  }
}
