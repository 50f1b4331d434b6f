/**
 * The layers that overlays are made of; shading.js says what a layer is.
 *
 * A field's many channels are brought down to a few for each cell, and only those are enlarged.
 */

import { clamp, range } from "../numbers.js";
import { bytesOf, featureColour, HEAT, SIGNED, WHEEL } from "./palette.js";

const LAST = 255; // The last step of a table.
const WEAKEST = 0.1; // A part or a role below this share is not shown.

function smoothstep(low, high, value) {
  const share = clamp((value - low) / (high - low), 0, 1);
  return share * share * (3 - 2 * share);
}

/** The RGBA bytes of even steps along a ramp. */
function tableOf(ramp, coverAt = () => 1) {
  const stops = ramp.map(bytesOf);
  const entry = (step) => {
    const place = (step / LAST) * (stops.length - 1);
    const [from, to] = [stops[Math.floor(place)], stops[Math.ceil(place)]];
    return [...from.map((byte, primary) => byte + (place % 1) * (to[primary] - byte)), 255 * coverAt(step / LAST)];
  };
  return Uint8ClampedArray.from(range(LAST + 1).flatMap(entry));
}

const GLOW = tableOf(HEAT, (share) => smoothstep(0.03, 0.45, share));
const BOTH_SIGNS = tableOf(SIGNED);
const DIRECTIONS = tableOf(WHEEL);

/** `low` and `high` are the values at the table's ends. */
function lookUp(table, values, low, high) {
  const [entries, pixels] = [new Int32Array(table.buffer), new Int32Array(values.length)];
  const steps = LAST / (high - low);
  for (let at = 0; at < values.length; at++)
    pixels[at] = entries[(clamp((values[at] - low) * steps, 0, LAST) + 0.5) | 0];
  return new Uint8ClampedArray(pixels.buffer);
}

/** A heat map of one value for each cell of the field. It is clear at `cold` and brightest at `hot`. */
export const glow =
  (field, values, cold = 0, hot = 1) =>
  (ground) =>
    lookUp(GLOW, ground.enlarge(field, values), cold, hot);

export const bothSigns = (field, values, peak) => (ground) =>
  lookUp(BOTH_SIGNS, ground.enlarge(field, values), -peak, peak);

/** A heat map of how far a picture is from the frame. */
export const difference = (picture, fullError) => (ground) => {
  const [ours, theirs] = [ground.video, picture.pixels(ground.width, ground.height)];
  const apart = (at) => Math.abs(ours[at] - theirs[at]);
  const errors = ground.lightness.map((_, pixel) => apart(4 * pixel) + apart(4 * pixel + 1) + apart(4 * pixel + 2));
  return lookUp(GLOW, errors, 0, 3 * fullError);
};

export const directions = (flow, fullSpeed) => (ground) => {
  const [right, down] = [0, 1].map((plane) => ground.enlarge(flow, flow.plane(plane)));
  const bytes = ground.blank();
  for (let pixel = 0; pixel < right.length; pixel++) {
    const speed = Math.min(Math.sqrt(right[pixel] ** 2 + down[pixel] ** 2) / fullSpeed, 1);
    const cover = speed * (2 - speed) * smoothstep(0.03, 0.15, speed);
    if (!cover) continue;
    const turn = Math.atan2(down[pixel], right[pixel]) / (2 * Math.PI);
    const entry = 4 * Math.round(LAST * (turn - Math.floor(turn)));
    // The thing's own shading shows through, so that one can still tell what it is.
    const shading = 0.7 + (0.6 * ground.lightness[pixel]) / 255;
    for (let primary = 0; primary < 3; primary++) bytes[4 * pixel + primary] = shading * DIRECTIONS[entry + primary];
    bytes[4 * pixel + 3] = 255 * cover;
  }
  return bytes;
};

export const featureColours = (field) => (ground) => {
  const colours = field.map(featureColour, Array);
  const bytes = ground.blank().fill(255);
  for (const primary of range(3)) {
    const cells = new Float32Array(colours.map((colour) => colour[primary]));
    const values = ground.enlarge(field, cells);
    for (let pixel = 0; pixel < values.length; pixel++) bytes[4 * pixel + primary] = values[pixel];
  }
  return bytes;
};

/**
 * The colour of the strongest channel alone, since a blend would be a colour that the legend lacks. `colours` are pairs
 * of a channel and its colour.
 */
export const strongest = (field, colours) => (ground) => {
  const [bytes, most] = [ground.blank(), new Float32Array(ground.lightness.length)];
  for (const [plane, colour] of colours.filter(([channel]) => field.peak(channel) > WEAKEST)) {
    const [shares, tint] = [ground.enlarge(field, field.plane(plane)), bytesOf(colour)];
    for (let pixel = 0; pixel < shares.length; pixel++) {
      const cover = shares[pixel] > most[pixel] && smoothstep(WEAKEST, 0.5, shares[pixel]);
      if (!cover) continue;
      most[pixel] = shares[pixel];
      for (let primary = 0; primary < 3; primary++) bytes[4 * pixel + primary] = tint[primary];
      bytes[4 * pixel + 3] = 255 * cover;
    }
  }
  return bytes;
};
