/** Decodes `FIELD.packed`; app/packing.py describes the format. Points are in working-size pixels. */

import { clamp, range } from "../numbers.js";

const VERSION = 1;
const HEADER_BYTES = 14;

const scratch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

/** RGBA bytes, at this size. */
function pixelsOf(bitmap, width, height) {
  const { canvas } = scratch;
  if (canvas.width < width) canvas.width = width;
  if (canvas.height < height) canvas.height = height;
  scratch.drawImage(bitmap, 0, 0, width, height);
  return scratch.getImageData(0, 0, width, height).data;
}

/** A colour picture: the frame or a forecast. */
class Picture {
  #own;

  constructor(bitmap) {
    this.bitmap = bitmap;
    this.width = bitmap.width;
    this.height = bitmap.height;
  }

  at({ x, y }) {
    const start = 4 * (Math.floor(y) * this.width + Math.floor(x));
    this.#own ??= this.pixels(this.width, this.height);
    return [...this.#own.subarray(start, start + 3)];
  }

  pixels(width, height) {
    return pixelsOf(this.bitmap, width, height);
  }

  close() {
    this.bitmap.close();
  }
}

/** Planes of 8-bit codes, each `rows` high, of which `height` rows are in use. */
class Field {
  constructor(header, bitmap) {
    Object.assign(this, header, { rows: bitmap.height / header.planes });
    const pixels = pixelsOf(bitmap, bitmap.width, bitmap.height);
    const codes = new Uint8Array(pixels.length / 4);
    for (let index = 0; index < codes.length; index++) codes[index] = pixels[4 * index];
    this.codes = codes;
    bitmap.close();
  }

  value(plane, column, row) {
    return (this.codes[(plane * this.rows + row) * this.width + column] - this.zero) * this.step;
  }

  at({ x, y }) {
    const column = clamp(Math.floor(x / this.cell), 0, this.width - 1);
    const row = clamp(Math.floor(y / this.cell), 0, this.height - 1);
    return range(this.planes).map((plane) => this.value(plane, column, row));
  }

  /** One channel's value for each cell, row by row. */
  plane(plane) {
    const { codes, zero, step } = this;
    const [start, values] = [plane * this.rows * this.width, new Float32Array(this.width * this.height)];
    for (let cell = 0; cell < values.length; cell++) values[cell] = (codes[start + cell] - zero) * step;
    return values;
  }

  /** What `reduce` makes of each cell's vector, which it must not keep. */
  map(reduce, List = Float32Array) {
    const { codes, zero, step } = this;
    const [vector, results] = [Array(this.planes).fill(0), new List(this.width * this.height)];
    const stride = this.rows * this.width;
    for (let cell = 0; cell < results.length; cell++) {
      for (let plane = 0; plane < vector.length; plane++) vector[plane] = (codes[plane * stride + cell] - zero) * step;
      results[cell] = reduce(vector);
    }
    return results;
  }

  peak(plane) {
    const start = plane * this.rows * this.width;
    let peak = 0;
    for (let index = start; index < start + this.height * this.width; index++) peak = Math.max(peak, this.codes[index]);
    return (peak - this.zero) * this.step;
  }
}

const bitmapOf = (blob) => createImageBitmap(blob, { colorSpaceConversion: "none" });

/** In `instances`, the code k stands for the track `ids[k - 1]`. */
export async function unpack(bytes, name) {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  if (view.getUint8(0) !== VERSION) throw new Error("The server was updated. Reload this page.");
  const [planes, width, height, cell] = [2, 4, 6, 8].map((offset) => view.getUint16(offset, true));
  const header = { zero: view.getUint8(1), step: view.getFloat32(10, true), planes, width, height, cell };
  let start = HEADER_BYTES;
  if (name === "instances") {
    header.ids = range(view.getUint16(start, true)).map((index) => view.getUint32(start + 2 + 4 * index, true));
    start += 2 + 4 * header.ids.length;
  }
  const bitmap = await bitmapOf(new Blob([bytes.subarray(start)]));
  return planes ? new Field(header, bitmap) : new Picture(bitmap);
}

/** A grey PNG of the frame's size, as a field. */
export async function readMask(png) {
  const bitmap = await bitmapOf(png);
  return new Field({ zero: 0, step: 1, planes: 1, width: bitmap.width, height: bitmap.height, cell: 1 }, bitmap);
}
