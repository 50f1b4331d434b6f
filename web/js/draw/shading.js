/**
 * Lays a layer of colour over a frame.
 *
 * A layer is a function from a Ground to its RGBA bytes, in which alpha is the cover. See layers.js.
 */

import { clamp } from "../numbers.js";

const BACKDROP = [0.42, 0.46, 0.56]; // The video fades to this dim blue-grey, so that every colour on it means something.

const sheet = new OffscreenCanvas(1, 1).getContext("2d", { alpha: false, willReadFrequently: true });

/** For each of `count` pixels, the cells on its two sides and the weight of the second. */
function neighbours(count, cellsPerPixel, cells) {
  const places = new Float32Array(count).map((_, at) => clamp((at + 0.5) * cellsPerPixel - 0.5, 0, cells - 1));
  return [new Int32Array(places), new Int32Array(places.map(Math.ceil)), places.map((place) => place % 1)];
}

/** A frame's pixels at the size at which it is shaded: its own, or less for a small canvas. */
class Ground {
  constructor(picture, width) {
    this.picture = picture;
    this.width = width;
    this.scale = picture.width / this.width;
    this.height = Math.ceil(picture.height / this.scale);
    const video = (this.video = picture.pixels(this.width, this.height));
    const lightness = (this.lightness = new Float32Array(this.width * this.height));
    for (let pixel = 0, at = 0; pixel < lightness.length; pixel++, at += 4) {
      lightness[pixel] = 0.299 * video[at] + 0.587 * video[at + 1] + 0.114 * video[at + 2];
    }
  }

  /** One value for each cell of the field, interpolated to one for each pixel. */
  enlarge(field, values) {
    const { width, height, scale } = this;
    if (field.width === width && field.height === height) return values;
    const [lefts, rights, across] = neighbours(width, scale / field.cell, field.width);
    const [tops, bottoms, down] = neighbours(height, scale / field.cell, field.height);
    const [line, enlarged] = [new Float32Array(field.width), new Float32Array(width * height)];
    for (let y = 0, pixel = 0; y < height; y++) {
      const [top, bottom, weight] = [tops[y] * line.length, bottoms[y] * line.length, down[y]];
      for (let x = 0; x < line.length; x++) line[x] = values[top + x] + weight * (values[bottom + x] - values[top + x]);
      for (let x = 0; x < width; x++)
        enlarged[pixel++] = line[lefts[x]] + across[x] * (line[rights[x]] - line[lefts[x]]);
    }
    return enlarged;
  }

  blank() {
    return new Uint8ClampedArray(this.video.length);
  }

  /** Returns a canvas, which holds the result until the next call. */
  under(layer, strength) {
    const { width, height, video, lightness } = this;
    const bytes = layer(this);
    const [red, green, blue] = BACKDROP.map((share) => share * strength);
    for (let pixel = 0, at = 0; pixel < lightness.length; pixel++, at += 4) {
      const cover = (bytes[at + 3] * strength) / 255;
      const kept = (1 - cover) * (1 - strength);
      const grey = (1 - cover) * lightness[pixel];
      bytes[at] = cover * bytes[at] + kept * video[at] + grey * red;
      bytes[at + 1] = cover * bytes[at + 1] + kept * video[at + 1] + grey * green;
      bytes[at + 2] = cover * bytes[at + 2] + kept * video[at + 2] + grey * blue;
      bytes[at + 3] = 255;
    }
    if (sheet.canvas.width !== width || sheet.canvas.height !== height) Object.assign(sheet.canvas, { width, height });
    sheet.putImageData(new ImageData(bytes, width), 0, 0);
    return sheet.canvas;
  }
}

let last = null;

/** The tiles of the grid share one. */
export function groundOf(picture, canvasWidth) {
  const width = Math.min(picture.width, canvasWidth);
  if (last?.picture !== picture || last.width !== width) last = new Ground(picture, width);
  return last;
}
