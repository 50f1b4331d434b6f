/** Velocities as arrows. */

const SPACING = 20; // CSS pixels
const LEAST_SHARE = 0.2;

export function addArrow(path, x, y, dx, dy, longestHead) {
  const head = Math.min(0.4, longestHead / Math.hypot(dx, dy));
  const [tipX, tipY, backX, backY] = [x + dx, y + dy, dx * head, dy * head];
  path.moveTo(x, y);
  path.lineTo(tipX, tipY);
  path.moveTo(tipX - backX + 0.6 * backY, tipY - backY - 0.6 * backX);
  path.lineTo(tipX, tipY);
  path.lineTo(tipX - backX - 0.6 * backY, tipY - backY + 0.6 * backX);
}

/** A lattice of arrows. One at `fullSpeed` or faster nearly reaches its neighbour. */
export function drawArrows(easel, flow, fullSpeed, cover) {
  const spacing = SPACING * easel.unit;
  const path = new Path2D();
  for (let y = spacing / 2; y < easel.height; y += spacing) {
    for (let x = spacing / 2; x < easel.width; x += spacing) {
      const [vx, vy] = flow.at({ x, y });
      const speed = Math.hypot(vx, vy);
      if (speed < LEAST_SHARE * fullSpeed) continue;
      const scale = (0.8 * spacing) / Math.max(speed, fullSpeed);
      addArrow(path, x - (vx * scale) / 2, y - (vy * scale) / 2, vx * scale, vy * scale, 4.5 * easel.unit);
    }
  }
  easel.pen.globalAlpha = cover;
  easel.stroke(path, "#fff", 1.25);
  easel.pen.globalAlpha = 1;
}
