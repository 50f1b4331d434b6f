/** Reads a message of the stream's WebSocket: one safetensors buffer. */

const decoder = new TextDecoder();
const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
const jsonOf = (bytes) => bytes && JSON.parse(decoder.decode(bytes));

function tensorsOf(buffer) {
  const start = 8 + Number(new DataView(buffer).getBigUint64(0, true));
  const index = jsonOf(new Uint8Array(buffer, 8, start - 8));
  delete index.__metadata__;
  return new Map(
    Object.entries(index).map(([name, { data_offsets: offsets }]) => [
      name,
      new Uint8Array(buffer, start + offsets[0], offsets[1] - offsets[0]),
    ]),
  );
}

/** A shot: one frame's fields, still packed, by name. */
export function readShot(buffer) {
  const tensors = tensorsOf(buffer);
  const packed = [...tensors].filter(([name]) => name.endsWith(".packed"));
  return {
    seq: Number(viewOf(tensors.get("seq")).getBigInt64(0, true)),
    capturedAt: viewOf(tensors.get("captured_at")).getFloat64(0, true),
    arrivedAt: performance.now(),
    packed: new Map(packed.map(([name, bytes]) => [name.replace(/\.packed$/, ""), bytes])),
    objects: jsonOf(tensors.get("objects.json")),
    surprise: jsonOf(tensors.get("gauges.json"))?.health.surprise,
  };
}
