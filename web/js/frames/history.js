/**
 * The last shots of a stream, kept packed. What they lack is fetched from the server, which holds every field.
 *
 * A key names a product of a shot: "flow", "tracks.json", or "prediction.2@2" for that field of the shot two steps
 * earlier.
 */

import { PATIENCE_MS } from "../net/api.js";
import { productOf, shotOf } from "../net/message.js";
import { range } from "../numbers.js";
import { unpack } from "./field.js";

const TRAIL_FRAMES = 40;

const trailBefore = (seq) => range(TRAIL_FRAMES).map((back) => seq - back - 1);

export const keyFor = (name, stepsBack) => `${name}@${stepsBack}`;
export const nameIn = (key) => key.split("@")[0];
const sourceOf = (key, seq) => seq - (key.split("@")[1] ?? 0);

/** Which frames these keys of frame `seq` come from: a Map from each one's seq to its names. */
export const sourcesOf = (keys, seq) =>
  new Map([...Map.groupBy(keys, (key) => sourceOf(key, seq))].map(([source, group]) => [source, group.map(nameIn)]));

export class History {
  shots = new Map();
  newest = null;
  #server;
  #filling = false;

  constructor(server) {
    this.#server = server;
  }

  /** Whether the shot cannot come after those here, as when the server has restarted. */
  isBrokenBy({ seq, capturedAt }) {
    return seq < this.newest?.seq || (seq === this.newest?.seq && capturedAt !== this.newest.capturedAt);
  }

  /** A shot that is sent again replaces the old one whole, since teaching may have changed it. */
  add(shot) {
    this.shots.set(shot.seq, shot);
    this.newest = shot;
  }

  keep(first, last) {
    for (const seq of this.shots.keys()) {
      if ((seq < first || seq > last) && seq !== this.newest.seq) this.shots.delete(seq);
    }
  }

  find(key, seq) {
    return this.shots.get(sourceOf(key, seq))?.products.get(productOf(nameIn(key)));
  }

  /** Fetches what frame `seq` lacks of these keys, from those frames that `isHeld`. */
  async complete(seq, keys, isHeld) {
    const missing = keys.filter((key) => !this.find(key, seq));
    const sources = [...sourcesOf(missing, seq)].filter(([source]) => isHeld(source));
    await Promise.all(sources.map(([source, names]) => this.#fetch(source, [...names, "gauges.json"])));
  }

  /** Learns the time and the surprise of the frames that never came, as on a slow link. At most once a second. */
  async fillIn(first, last) {
    if (this.#filling) return;
    this.#filling = true;
    await this.#fetchTicks(first, last).catch(() => {});
    setTimeout(() => (this.#filling = false), 1000);
  }

  /** Learns where the tracks were before frame `seq`, so that its trails are the same however it was reached. */
  async completeTrails(seq, isHeld) {
    const unknown = trailBefore(seq).filter((earlier) => isHeld(earlier) && !this.#centresAt(earlier));
    if (unknown.length) await this.#fetchTicks(unknown.at(-1), unknown[0]);
  }

  /** Each track's id, x and y. */
  #centresAt(seq) {
    return this.find("tracks.json", seq)?.map(({ id, centre }) => [id, ...centre]) ?? this.shots.get(seq)?.centres;
  }

  async #fetchTicks(first, last) {
    for (const { seq, captured_at: capturedAt, surprise, centres } of await this.#server.timeline(first, last)) {
      if (!this.shots.has(seq)) this.shots.set(seq, { seq, capturedAt, surprise, products: new Map() });
      this.shots.get(seq).centres = centres;
    }
  }

  async #fetch(seq, names) {
    const before = this.shots.get(seq);
    const shot = shotOf(await this.#server.snapshot(seq, names.map(productOf), AbortSignal.timeout(PATIENCE_MS)));
    // If the shot has been replaced meanwhile, this answer may be stale, and goes with the old one.
    const known = before ?? this.shots.get(seq);
    if (!known) this.shots.set(seq, shot);
    else if (known.capturedAt === shot.capturedAt)
      Object.assign(known, shot, { products: new Map([...known.products, ...shot.products]) });
  }

  /**
   * A frame: the shot, with `fields` decoded for each of `keys` that is at hand, and `trail()`, the tracks' earlier
   * places, newest first. Null without its picture.
   */
  async decode(seq, keys) {
    if (!this.find("frame", seq)) return null;
    const shot = this.shots.get(seq);
    const decoded = async (key, product) => [key, key.endsWith(".json") ? product : await unpack(product, key)];
    const present = keys.filter((key) => this.find(key, seq));
    const fields = await Promise.all(present.map((key) => decoded(key, this.find(key, seq))));
    const trail = () => trailBefore(seq).flatMap((earlier) => this.#centresAt(earlier) ?? []);
    return { shot, keys, fields: Object.fromEntries(fields), trail };
  }
}
