/** A click or a box that is about to be named, and the outline that the server makes of it. */

import { outlinesOf } from "../../draw/outlines.js";
import { readMask } from "../../frames/field.js";

export class Draft {
  /** `x`, `y`, `seq`, `box`, `points` and `extent`, as the API takes them. What is not chosen is left out. */
  click;
  outline = null;
  /** "drawing" until the quick outline comes, "quick" until the final one does, and then "final"; or "failed". */
  progress;
  problem = "";
  #mask = null;
  #server;
  #onChange;

  constructor(server, onChange) {
    [this.#server, this.#onChange] = [server, onChange];
  }

  get points() {
    return this.click.points ?? [];
  }

  async change(changes) {
    const click = (this.click = { ...this.click, ...changes });
    this.#report("drawing");
    try {
      for (const quick of [true, false]) {
        const mask = await readMask(await this.#server.outline({ ...click, quick }));
        if (click !== this.click) return;
        this.#mask = mask;
        [this.outline] = outlinesOf(mask).values();
        this.#report(quick ? "quick" : "final");
      }
    } catch (error) {
      if (click === this.click) this.#report("failed", error.message);
    }
  }

  /** Adds the piece at this pixel, or takes it away if the outline has it. */
  toggle({ x, y }) {
    this.change({ points: [...this.points, [x, y, !this.#mask?.at({ x, y })[0]]] });
  }

  #report(progress, problem = "") {
    Object.assign(this, { progress, problem });
    this.#onChange();
  }
}
