/** Traces a map of labels into smooth outlines. */

const SMOOTHING = 2; // Corners on each side that a corner is averaged with.
const SHORTEST_LOOP = 8;

/** For each label, its border as steps between pixel corners, clockwise: corner → next corners. */
function bordersOf({ codes, width, height }) {
  const borders = new Map();
  const across = width + 1;
  const add = (label, from, to) => {
    if (!borders.has(label)) borders.set(label, new Map());
    const steps = borders.get(label);
    steps.set(from, [...(steps.get(from) ?? []), to]);
  };
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at++) {
      const label = codes[at];
      if (!label) continue;
      const corner = y * across + x;
      if (y === 0 || codes[at - width] !== label) add(label, corner, corner + 1);
      if (x === width - 1 || codes[at + 1] !== label) add(label, corner + 1, corner + across + 1);
      if (y === height - 1 || codes[at + width] !== label) add(label, corner + across + 1, corner + across);
      if (x === 0 || codes[at - 1] !== label) add(label, corner + across, corner);
    }
  }
  return borders;
}

/** Adds a loop to the path, and returns its area (negative for a hole), its middle and its top. */
function addLoop(path, corners, across) {
  const span = 2 * SMOOTHING + 1;
  let [area, left, right, top, last] = [0, Infinity, 0, Infinity, null];
  // It ends on its first point, since closePath takes longer with every loop that a path already has.
  for (let index = 0; index <= corners.length; index++) {
    let [x, y] = [0, 0];
    for (let offset = 0; offset < span; offset++) {
      const corner = corners[(index + offset) % corners.length];
      x += (corner % across) / span;
      y += Math.floor(corner / across) / span;
    }
    path[last ? "lineTo" : "moveTo"](x, y);
    if (last) area += (last.x * y - x * last.y) / 2;
    [left, right, top, last] = [Math.min(left, x), Math.max(right, x), Math.min(top, y), { x, y }];
  }
  return { area, middle: (left + right) / 2, top };
}

function outlineOf(steps, across) {
  const path = new Path2D();
  const loops = [];
  for (const [start, exits] of steps) {
    while (exits.length) {
      const corners = [start];
      for (let corner = exits.pop(); corner !== start; corner = steps.get(corner).pop()) corners.push(corner);
      if (corners.length >= SHORTEST_LOOP) loops.push(addLoop(path, corners, across));
    }
  }
  return { path, loops: loops.sort((a, b) => b.area - a.area) };
}

/** A Map from each label's index to its `path` and its `loops`, largest first. */
export function outlinesOf(labels) {
  return new Map([...bordersOf(labels)].map(([label, steps]) => [label, outlineOf(steps, labels.width + 1)]));
}

/** Darkens the picture but for what lies in these outlines. */
export function spotlight({ pen, width, height }, outlines, shade) {
  if (!outlines.length) return;
  const rest = new Path2D(`M0 0H${width}V${height}H0Z`);
  for (const { path } of outlines) rest.addPath(path);
  pen.fillStyle = `rgb(10 12 18 / ${shade})`;
  pen.fill(rest, "evenodd");
}
