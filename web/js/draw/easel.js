/** A canvas on the page that shows one frame. All drawing is in the frame's own pixels. */

import { clamp } from "../numbers.js";
import { groundOf } from "./shading.js";

export const FONT = "Inter, system-ui, sans-serif";
const MOST_PIXELS_ACROSS = 1920;

export class Easel {
  /** The length, in frame pixels, of one CSS pixel: for lines and text that keep their size on screen. */
  unit = 1;
  #cssWidth = 0;

  constructor(canvas, onResize) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { alpha: false });
    new ResizeObserver(([{ contentRect }]) => {
      this.#cssWidth = contentRect.width;
      onResize();
    }).observe(canvas);
  }

  /** Starts a picture of this frame. Returns false while the canvas is not on show. */
  begin(picture) {
    if (!this.#cssWidth) return false;
    const { canvas, pen } = this;
    const width = Math.round(clamp(this.#cssWidth * devicePixelRatio, 1, MOST_PIXELS_ACROSS));
    const height = Math.ceil((width * picture.height) / picture.width);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(width / picture.width, 0, 0, height / picture.height, 0, 0);
    pen.lineJoin = pen.lineCap = "round";
    Object.assign(this, { picture, width: picture.width, height: picture.height });
    this.unit = picture.width / this.#cssWidth;
    return true;
  }

  clear() {
    this.pen.reset();
    this.picture = null;
  }

  show(picture = this.picture) {
    this.pen.drawImage(picture.bitmap, 0, 0, this.width, this.height);
  }

  shade(layer, strength) {
    this.pen.drawImage(groundOf(this.picture, this.canvas.width).under(layer, strength), 0, 0, this.width, this.height);
  }

  /** Strokes a path over a dark halo, so that it reads on any picture. */
  stroke(path, colour, thickness = 1.5) {
    for (const [style, extra] of [
      ["#0007", 1.75],
      [colour, 0],
    ]) {
      this.pen.strokeStyle = style;
      this.pen.lineWidth = (thickness + extra) * this.unit;
      this.pen.stroke(path);
    }
  }

  /** A name tag whose bottom edge lies at y. `anchor` is the share of its width that lies left of x. */
  tag(text, x, y, { colour = null, anchor = 0.5, scale = 1 } = {}) {
    const { pen } = this;
    const unit = this.unit * scale;
    pen.save();
    pen.scale(unit, unit);
    pen.font = `600 12px ${FONT}`;
    const indent = colour ? 21 : 8;
    const [width, height] = [pen.measureText(text).width + indent + 8, 22];
    const left = clamp(x / unit - anchor * width, 4, this.width / unit - width - 4);
    const top = clamp(y / unit - height, 4, this.height / unit - height - 4);
    pen.fillStyle = "#0d0f14d9";
    pen.beginPath();
    pen.roundRect(left, top, width, height, 7);
    pen.fill();
    if (colour) {
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(left + 11, top + height / 2, 4, 0, 2 * Math.PI);
      pen.fill();
    }
    pen.fillStyle = "#fff";
    pen.textBaseline = "middle";
    pen.fillText(text, left + indent, top + height / 2 + 0.5);
    pen.restore();
  }

  ring({ x, y }, colour = "#fff") {
    const path = new Path2D();
    path.arc(x, y, 7 * this.unit, 0, 2 * Math.PI);
    this.stroke(path, colour, 2);
  }

  /** The point of the frame under a pointer event, or null before there is a picture. */
  pointOf({ clientX, clientY }) {
    if (!this.picture) return null;
    const box = this.canvas.getBoundingClientRect();
    return this.inside({
      x: ((clientX - box.left) / box.width) * this.width,
      y: ((clientY - box.top) / box.height) * this.height,
    });
  }

  inside({ x, y }) {
    return { x: clamp(x, 0, this.width - 0.01), y: clamp(y, 0, this.height - 0.01) };
  }
}
