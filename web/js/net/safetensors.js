/** The safetensors format. Tensors are a Map from a name to its `dtype`, `shape` and `bytes`. */

export function readTensors(buffer) {
  const start = 8 + Number(new DataView(buffer).getBigUint64(0, true));
  const index = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, start - 8)));
  delete index.__metadata__;
  return new Map(
    Object.entries(index).map(([name, { dtype, shape, data_offsets: offsets }]) => [
      name,
      { dtype, shape, bytes: new Uint8Array(buffer, start + offsets[0], offsets[1] - offsets[0]) },
    ]),
  );
}

export function writeTensors(tensors) {
  const index = {};
  let end = 0;
  for (const [name, { dtype, shape, bytes }] of tensors) {
    index[name] = { dtype, shape, data_offsets: [end, (end += bytes.length)] };
  }
  const header = new TextEncoder().encode(JSON.stringify(index));
  return new Blob([BigUint64Array.of(BigInt(header.length)), header, ...tensors.values().map(({ bytes }) => bytes)]);
}
