/** The one large picture: a frame, its overlay, and what the pointer finds there. */

import { el, oncePerPaint, refill, setText } from "../dom.js";
import { Easel } from "../draw/easel.js";
import { choose, overlayOf, sceneOf } from "../overlays/index.js";
import { drawThings } from "../overlays/things.js";
import { statusOf, thingsOf, Tool, View } from "../state.js";
import { complain } from "./dialogs.js";
import { followPointing } from "./pointing.js";
import { RegionTool } from "./regions.js";
import { askAboutPoint } from "./teach-dialog.js";
import { facts } from "./widgets.js";

const outlinesShown = (state) => state.outlines && thingsOf(state).length > 0;

function keysOf(state) {
  if (state.view !== View.SINGLE || !state.catalogue) return null;
  return [...sceneOf(overlayOf(state), state).keys, ...(outlinesShown(state) ? ["labels"] : [])];
}

function hintFor(state, overlay, scene) {
  if (state.tool === Tool.IGNORE) return "Drag over what it should ignore. Escape cancels.";
  if (scene.inputs) return overlay.remark?.(scene) ?? "";
  const moving = state.live && statusOf(state)?.state === "running";
  return moving
    ? `Waiting for ${overlay.title}…`
    : `${overlay.title} was not received for this frame. Step on or go live.`;
}

/** Paints an overlay, or the bare frame when the overlay's fields did not come with it. */
export function paintScene(easel, overlay, scene) {
  try {
    if (scene.inputs) overlay.paint({ ...scene, easel });
    else easel.show();
  } catch (error) {
    easel.show();
    complain(error.message);
  }
}

export class Stage {
  #parts;
  #easel;
  #regions;
  #point = null;
  #marked = false;
  #pinned = null;
  #readout = el("div.readout", { hidden: true });
  #hint = el("p.hint");
  #repaint = oncePerPaint(() => this.#paint());

  constructor(node, parts) {
    const { store, player, shading } = parts;
    this.#parts = parts;
    const label = "The picture. Arrow keys move a marker, and Enter picks the point under it.";
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.#easel = new Easel(this.canvas, shading, this.#repaint);
    this.#regions = new RegionTool(this.#easel, parts);
    node.append(el("div.picture", {}, this.canvas, this.#hint, this.#readout));

    followPointing(this.#easel, {
      hover: (point, byKeyboard) => this.#hover(point, byKeyboard),
      pick: (point) => this.#pick(point),
      drag: (from, to) => this.#drag(from, to),
      drop: (from, to) => store.state.tool === Tool.IGNORE && this.#regions.finish(from, to),
    });
    player.onFrame(() => this.#paint());
    store.watch(keysOf, (keys) => keys && player.show(keys));
    store.watch(
      (state) => state.tool,
      (tool) => (node.dataset.tool = tool),
    );
    store.watch(
      (state) => [state.overlay, state.choices, state.strength, state.tool, state.live, statusOf(state)?.ignore],
      this.#repaint,
    );
  }

  #hover(point, byKeyboard) {
    this.#point = point;
    this.#marked = byKeyboard;
    this.#repaint();
  }

  #drag(from, to) {
    const { store } = this.#parts;
    const overlay = overlayOf(store.state);
    if (store.state.tool === Tool.IGNORE) this.#regions.corner = from;
    else if (overlay.dragged) choose(store, overlay, overlay.dragged, Math.round((100 * to.x) / this.#easel.width));
  }

  async #pick(point) {
    if (this.#parts.store.state.tool === Tool.IGNORE) return this.#regions.pick(point);
    const box = this.canvas.getBoundingClientRect();
    const { unit } = this.#easel;
    this.#pinned = point;
    this.#repaint();
    await askAboutPoint(this.#parts, point, { x: box.left + point.x / unit, y: box.top + point.y / unit });
    this.#pinned = null;
    return this.#repaint();
  }

  #paint() {
    const { state } = this.#parts.store;
    const { frame } = this.#parts.player;
    const easel = this.#easel;
    if (state.view !== View.SINGLE) return;
    this.canvas.dataset.seq = frame?.shot.seq ?? "";
    if (!frame) {
      easel.clear();
      return;
    }
    if (!easel.begin(frame.fields.frame)) return;
    this.canvas.closest("main").style.setProperty("--aspect", easel.width / easel.height);

    const overlay = overlayOf(state);
    const point = this.#pinned ?? (this.#point && easel.inside(this.#point));
    const scene = { ...sceneOf(overlay, state, frame), point };
    paintScene(easel, overlay, scene);
    this.canvas.dataset.overlay = scene.inputs ? overlay.id : "";
    if (frame.fields.labels && overlay.id !== "things") drawThings(easel, frame.fields.labels, scene.taught);
    this.#regions.draw(point);
    if (point && (this.#pinned || this.#marked)) easel.ring(point);
    setText(this.#hint, hintFor(state, overlay, scene));
    this.#read(overlay, scene);
  }

  #read(overlay, scene) {
    const { point } = scene;
    const { width, height, picture } = this.#easel;
    this.#readout.hidden = !point || this.#pinned !== null;
    if (this.#readout.hidden) return;
    const rows = [
      ["x, y", `${Math.floor(point.x)}, ${Math.floor(point.y)}`],
      ["RGB", picture.at(point).join(" ")],
      ...(scene.inputs ? overlay.read(scene) : []),
    ];
    refill(this.#readout, facts(rows));
    const away = (share) => (share > 0.6 ? "calc(-100% - 18px)" : "18px");
    Object.assign(this.#readout.style, {
      left: `${(100 * point.x) / width}%`,
      top: `${(100 * point.y) / height}%`,
      translate: `${away(point.x / width)} ${away(point.y / height)}`,
    });
  }
}
