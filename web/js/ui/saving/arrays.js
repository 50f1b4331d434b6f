/** The numbers behind the frame on show, as one safetensors file. */

import { sourcesOf } from "../../frames/history.js";
import { writeTensors } from "../../net/safetensors.js";

/**
 * A forecast on show was made some frames earlier, so it is saved with that frame's number, as `NAME.seq`. It becomes
 * `NAME.shown` if the frame's own forecast is saved too.
 */
export async function arraysOf(server, seq, keys) {
  const sources = [...sourcesOf(new Set(keys), seq)].sort(([a], [b]) => b - a);
  const snapshots = await Promise.all(sources.map(([source, names]) => server.snapshot(source, names)));
  const [tensors] = snapshots;
  for (const [index, earlier] of snapshots.entries().drop(1)) {
    for (const name of sources[index][1]) {
      const savedAs = tensors.has(name) ? `${name}.shown` : name;
      tensors.set(savedAs, earlier.get(name)).set(`${savedAs}.seq`, earlier.get("seq"));
    }
  }
  return writeTensors(tensors);
}
