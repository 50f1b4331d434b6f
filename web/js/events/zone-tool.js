/** Draws the lines and areas with their counts, and lets the user add one. Zones are in fractions of the frame. */

import { Tool } from "../state.js";
import { complain } from "../ui/dialogs.js";
import { isThin, tooThin } from "../ui/pointing.js";
import { askAboutZone, isLine } from "./zones.js";

const COLOUR = "#ffd54a";
const NEAR = 14; // CSS pixels
const ARROW = 20;

export class ZoneTool {
  #easel;
  #store;
  #dragged = null;

  constructor(easel, { store }, repaint) {
    this.#easel = easel;
    this.#store = store;
    store.watch((state) => [state.zones, state.counts, state.sketch, state.naming], repaint);
    store.watch(
      (state) => state.tool,
      () => (this.#dragged = null),
    );
  }

  get hint() {
    const { shape, points } = this.#store.state.sketch;
    if (shape === "line") return "Drag across the path, or click the line's two ends. Escape cancels.";
    return points.length < 3
      ? "Drag a rectangle, or click each corner. Escape cancels."
      : "Click more corners, or the first one to finish.";
  }

  pick(point) {
    const { shape, points } = this.#store.state.sketch;
    const near = (corner) => corner && distance(this.#pixels(corner), point) < NEAR * this.#easel.unit;
    if (near(points[0]) || near(points.at(-1))) {
      if (points.length > 2) askAboutZone(this.#store, { points });
      return;
    }
    const more = [...points, this.#fractions(point)];
    if (shape === "line" && more.length === 2) askAboutZone(this.#store, { points: more });
    else this.#store.set({ sketch: { shape, points: more } });
  }

  drag(from) {
    this.#dragged = from;
  }

  finish(from, to) {
    this.#dragged = null;
    // Once corners are being clicked, a drag is only a click that slipped.
    const { shape, points } = this.#store.state.sketch;
    if (points.length) this.pick(to);
    else if (shape === "area" && isThin(from, to)) complain(tooThin("area"));
    else askAboutZone(this.#store, { points: this.#between(from, to) });
  }

  draw(point) {
    const { zones, counts, tool, sketch, naming } = this.#store.state;
    for (const zone of zones) {
      this.#outline(zone.points);
      if (isLine(zone)) this.#labelLine(zone, counts?.lines[zone.name]);
      else this.#labelArea(zone, counts?.areas[zone.name]);
    }
    if (naming) this.#outline(naming);
    if (tool !== Tool.ZONE) return;
    if (point && this.#dragged && !sketch.points.length) this.#outline(this.#between(this.#dragged, point));
    else if (sketch.points.length) this.#outline([...sketch.points, ...(point ? [this.#fractions(point)] : [])]);
    for (const corner of sketch.points) this.#easel.ring(this.#pixels(corner));
  }

  #fractions({ x, y }) {
    return [x / this.#easel.width, y / this.#easel.height].map((share) => Number(share.toFixed(4)));
  }

  #pixels([x, y]) {
    return { x: x * this.#easel.width, y: y * this.#easel.height };
  }

  #between(from, to) {
    const line = this.#store.state.sketch.shape === "line";
    const corners = line ? [from, to] : [from, { x: to.x, y: from.y }, to, { x: from.x, y: to.y }];
    return corners.map((corner) => this.#fractions(corner));
  }

  #outline(points) {
    const { pen } = this.#easel;
    const path = new Path2D();
    for (const { x, y } of points.map((point) => this.#pixels(point))) path.lineTo(x, y);
    path.closePath();
    pen.fillStyle = `${COLOUR}1f`;
    pen.fill(path, "evenodd");
    this.#easel.stroke(path, COLOUR, 2);
  }

  /** An arrow to each side, with the name of that direction and its count. */
  #labelLine({ name, points }, count) {
    const easel = this.#easel;
    const [from, to] = points.map((point) => this.#pixels(point));
    const scale = (ARROW * easel.unit) / distance(from, to);
    const along = { x: (to.x - from.x) * scale, y: (to.y - from.y) * scale };
    for (const [side, sign] of Object.entries({ left: 1, right: -1 })) {
      const at = (out, on = 0) => [
        (from.x + to.x) / 2 + sign * out * along.y + on * along.x,
        (from.y + to.y) / 2 - sign * out * along.x + on * along.y,
      ];
      easel.stroke(new Path2D(`M${at(0)}L${at(1)}M${at(0.7, 0.25)}L${at(1)}L${at(0.7, -0.25)}`), COLOUR, 1.5);
      const [x, y] = at(1.35);
      const [across, down] = [sign * along.y, -sign * along.x].map((part) => part / (ARROW * easel.unit));
      easel.tag(`${side} ${count?.[side] ?? 0}`, x, y + 11 * (1 + down) * easel.unit, { anchor: (1 - across) / 2 });
    }
    easel.tag(name, from.x, from.y - 4 * easel.unit, { colour: COLOUR });
  }

  #labelArea({ name, points }, count) {
    const corners = points.map((point) => this.#pixels(point));
    const top = corners.reduce((best, corner) => (corner.y < best.y ? corner : best));
    this.#easel.tag(`${name}: ${count ?? 0}`, top.x, top.y - 4 * this.#easel.unit, { colour: COLOUR, anchor: 0 });
  }
}

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
