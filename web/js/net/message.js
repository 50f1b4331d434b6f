/** Reads a message of the stream's WebSocket, or a snapshot. */

const decoder = new TextDecoder();

/** The name under which the viewer asks for a field, or for a list such as `tracks.json`. */
export const productOf = (name) => (name.endsWith(".json") ? name : `${name}.packed`);

/** A shot: one frame's `products` by name. Fields are still packed, and lists are parsed. */
export function shotOf(tensors) {
  const number = (name, getter) => {
    const { bytes } = tensors.get(name);
    return Number(new DataView(bytes.buffer, bytes.byteOffset)[getter](0, true));
  };
  const products = new Map();
  for (const [name, { bytes }] of tensors) {
    if (name.endsWith(".packed")) products.set(name, bytes);
    if (name.endsWith(".json")) products.set(name, JSON.parse(decoder.decode(bytes)));
  }
  return {
    seq: number("seq", "getBigInt64"),
    capturedAt: number("captured_at", "getFloat64"),
    dt: number("dt", "getFloat64"),
    surprise: products.get("gauges.json")?.health.surprise,
    products,
  };
}
