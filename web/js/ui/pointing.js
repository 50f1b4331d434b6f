/** Turns the mouse, a finger and the keyboard on an easel into points of the frame. */

import { cameByTab } from "./focus.js";

const LEAST_DRAG = { mouse: 5, touch: 20, pen: 10 }; // CSS pixels. By then a finger that scrolls has been cancelled.
const LEAST_SIDE = 2; // Frame pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Whether a rectangle with these corners has too little inside to be meant. */
export const isThin = (from, to) => Math.min(Math.abs(from.x - to.x), Math.abs(from.y - to.y)) < LEAST_SIDE;

export const tooThin = (shape) => `That ${shape} is too thin. Drag from one corner to the other.`;

/** Calls `hover(point or null)`, `pick(point)`, and `drag(from, to)` until `drop(from, to)`. */
export function followPointing(easel, { hover, pick, drag, drop }) {
  const { canvas } = easel;
  const on = (type, listener) => canvas.addEventListener(type, (event) => easel.picture && listener(event));
  let press = null;
  let tapped = null;
  let marker = null;

  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    press = { from: easel.pointOf(event), x: event.clientX, y: event.clientY, dragging: false };
    canvas.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    const point = easel.pointOf(event);
    marker = null;
    hover(point, false);
    if (!press) return;
    press.dragging ||=
      Math.hypot(event.clientX - press.x, event.clientY - press.y) > LEAST_DRAG[event.pointerType || "mouse"];
    if (press.dragging) drag(press.from, point);
  });
  on("pointerup", (event) => {
    if (press?.dragging) drop(press.from, easel.pointOf(event));
    tapped = press && !press.dragging ? easel.pointOf(event) : null;
    press = null;
  });
  // Not on pointerup: after a touch, the click would land on the dialog that `pick` opens.
  on("click", ({ detail }) => tapped && detail < 2 && pick(tapped));
  on("pointercancel", () => (press = null));
  on("pointerleave", () => hover(null, false));

  on("keydown", (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow && event.key !== "Enter") return;
    // After a mouse click the picture has focus too, and then the arrows should go on stepping through time.
    if (!marker || !cameByTab()) return;
    event.preventDefault();
    if (!arrow) return pick(marker);
    const stride = event.shiftKey ? 1 : easel.width / 40;
    marker = easel.inside({ x: marker.x + arrow[0] * stride, y: marker.y + arrow[1] * stride });
    hover(marker, true);
  });
  on("focus", () => {
    if (!cameByTab()) return;
    marker ??= { x: easel.width / 2, y: easel.height / 2 };
    hover(marker, true);
  });
  on("blur", () => hover(null, false));
}
