/**
 * The last shots of a stream, kept packed.
 *
 * A key names a field of a shot: "flow", or "prediction.2@2" for that field of the shot two steps earlier.
 */

import { unpack } from "./field.js";

export const CAPACITY = 300;

export const keyFor = (name, stepsBack) => `${name}@${stepsBack}`;
export const nameIn = (key) => key.split("@")[0];

export class History {
  shots = [];

  get newest() {
    return this.shots.at(-1);
  }

  /** Whether this is the newest shot sent again, as a paused stream does when asked for other fields. */
  repeats(shot) {
    return shot.seq === this.newest?.seq && shot.capturedAt === this.newest.capturedAt;
  }

  add(shot) {
    if (this.repeats(shot)) {
      for (const [name, bytes] of shot.packed) this.newest.packed.set(name, bytes);
      this.newest.objects = shot.objects ?? this.newest.objects;
      return;
    }
    if (shot.seq <= this.newest?.seq) this.shots = []; // The stream has started over.
    this.shots.push(shot);
    if (this.shots.length > CAPACITY) this.shots.shift();
  }

  bytesOf(shot, key) {
    const [name, stepsBack] = key.split("@");
    const source = stepsBack ? this.shots.findLast(({ seq }) => seq === shot.seq - stepsBack) : shot;
    return source?.packed.get(name);
  }

  /** A frame: the shot with `fields` decoded for each key that is at hand. All belong to this one shot. */
  async decode(shot, keys) {
    const held = keys.map((key) => [key, this.bytesOf(shot, key)]).filter(([, bytes]) => bytes);
    const fields = await Promise.all(held.map(async ([key, bytes]) => [key, await unpack(bytes)]));
    return { shot, fields: Object.fromEntries(fields) };
  }
}
