/** The one large picture: a frame, its overlay, and what the pointer finds there. */

import { el, oncePerPaint, refill, setText } from "../dom.js";
import { Easel } from "../draw/easel.js";
import { ZoneTool } from "../events/zone-tool.js";
import { clamp } from "../numbers.js";
import { choose, lackOf, overlayOf, paintScene, sceneOf } from "../overlays/index.js";
import { drawThings } from "../overlays/things.js";
import { statusOf, thingsOf, Tool, View } from "../state.js";
import { followPointing } from "./pointing.js";
import { RegionTool } from "./regions.js";
import { TeachTool } from "./teaching/tool.js";
import { facts } from "./widgets.js";

const READOUT_GAP = 18;
const REST_MS = 300;

const outlinesShown = (state) => state.outlines && thingsOf(state).length > 0 && !overlayOf(state).named;

function keysOf(state) {
  if (state.view !== View.SINGLE || !state.catalogue) return null;
  return [...sceneOf(overlayOf(state), state).keys, ...(outlinesShown(state) ? ["labels"] : [])];
}

/** After the pointer if it fits there, else before it, and always within `room`. */
const besidePointer = (at, size, room) =>
  clamp(at + READOUT_GAP + size <= room ? at + READOUT_GAP : at - READOUT_GAP - size, 0, Math.max(room - size, 0));

export class Stage {
  #parts;
  #easel;
  /** Each has `pick(point)`, `drag(from)`, `finish(from, to)`, `draw(point)` and perhaps a `hint`. */
  #tools;
  #point = null;
  #marked = false;
  #spotKept = false;
  #resting;
  #readout = el("div.readout", { hidden: true });
  #hint = el("p.hint");
  #repaint = oncePerPaint(() => this.#paint());

  constructor(node, parts) {
    const { store, player } = parts;
    this.#parts = parts;
    const label = "The picture. Arrow keys move a marker, and Enter picks the point under it.";
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": label });
    this.#easel = new Easel(this.canvas, this.#repaint);
    this.#tools = {
      [Tool.IGNORE]: new RegionTool(this.#easel, parts),
      [Tool.ZONE]: new ZoneTool(this.#easel, parts, this.#repaint),
      [Tool.TEACH]: new TeachTool(this.#easel, parts, this.#repaint),
    };
    node.append(el("div.picture", {}, this.canvas, this.#hint, this.#readout));

    followPointing(this.#easel, {
      hover: (point, byKeyboard) => this.#hover(point, byKeyboard),
      pick: (point) => this.#pick(point),
      drag: (from, to) => this.#drag(from, to),
      drop: (from, to) => this.#tool.finish(from, to),
    });
    player.onFrame(() => this.#paint());
    store.watch(keysOf, (keys) => keys && player.show(keys));
    store.watch(
      (state) => state.tool,
      (tool) => (node.dataset.tool = tool),
    );
    store.watch(
      (state) => [state.overlay, state.choices, state.strength, state.tool, state.live, thingsOf(state)],
      this.#repaint,
    );
    store.watch((state) => [statusOf(state)?.ignore, statusOf(state)?.lost], this.#repaint);
  }

  /** What a saved picture holds. */
  get pictures() {
    const { overlay, scene } = this.#showing();
    const { title } = overlay;
    return [
      { canvas: this.canvas, title: scene.inputs ? title : "Video", legend: scene.inputs ? overlay.legend(scene) : {} },
    ];
  }

  get #tool() {
    return this.#tools[this.#parts.store.state.tool];
  }

  /** The overlay, if it gets the clicks and drags that it has a use for. */
  get #listening() {
    const { state } = this.#parts.store;
    return state.tool === Tool.TEACH && !this.#tool.draft ? overlayOf(state) : {};
  }

  #showing() {
    const { store, player } = this.#parts;
    const overlay = overlayOf(store.state);
    const point = this.#point && this.#easel.inside(this.#point);
    return { overlay, scene: { ...sceneOf(overlay, store.state, player.frame), point } };
  }

  #hover(point, byKeyboard) {
    this.#point = point;
    this.#marked = byKeyboard;
    clearTimeout(this.#resting);
    if (point && !this.#spotKept) this.#resting = setTimeout(() => this.#keepSpot(point), REST_MS);
    this.#repaint();
  }

  /** An overlay's spot outlasts the pointer's way to a button. It is where the pointer rested, until one is clicked. */
  #keepSpot({ x, y }) {
    const overlay = this.#listening;
    if (!overlay.spotted) return;
    choose(this.#parts.store, overlay, "x", ((100 * x) / this.#easel.width).toFixed(2));
    choose(this.#parts.store, overlay, "y", ((100 * y) / this.#easel.height).toFixed(2));
  }

  #pick(point) {
    if (!this.#listening.spotted) return this.#tool.pick(point);
    this.#spotKept = true;
    return this.#keepSpot(point);
  }

  #drag(from, to) {
    const overlay = this.#listening;
    if (!overlay.dragged) this.#tool.drag(from);
    else choose(this.#parts.store, overlay, overlay.dragged, Math.round((100 * to.x) / this.#easel.width));
  }

  #paint() {
    const { store, player } = this.#parts;
    const { frame } = player;
    const easel = this.#easel;
    if (store.state.view !== View.SINGLE) return;
    this.canvas.dataset.seq = frame?.shot.seq ?? "";
    if (!frame) {
      this.canvas.dataset.overlay = "";
      easel.clear();
      setText(this.#hint, "");
      this.#readout.hidden = true;
      return;
    }
    if (!easel.begin(frame.fields.frame)) return;
    this.canvas.closest("main").style.setProperty("--aspect", easel.width / easel.height);

    const { overlay, scene } = this.#showing();
    paintScene(easel, overlay, scene);
    this.canvas.dataset.overlay = scene.inputs ? overlay.id : "";
    if (frame.fields.labels && !overlay.named) drawThings(easel, frame.fields.labels, scene.taught);
    for (const tool of Object.values(this.#tools)) tool.draw(scene.point);
    if (scene.point && this.#marked) easel.ring(scene.point);
    const lacking = scene.keys.every((key) => frame.keys.includes(key)) ? lackOf(overlay, scene) : "";
    setText(this.#hint, this.#tool.hint ?? (scene.inputs ? (overlay.remark?.(scene) ?? "") : lacking));
    this.#read(overlay, scene);
  }

  #read(overlay, scene) {
    const { point } = scene;
    const { width, height, unit, picture } = this.#easel;
    const readout = this.#readout;
    readout.hidden = !point || Boolean(this.#tool.draft);
    if (readout.hidden) return;
    const rows = [
      ["x, y", `${Math.floor(point.x)}, ${Math.floor(point.y)}`],
      ["RGB", picture.at(point).join(" ")],
      ...(scene.inputs ? overlay.read(scene) : []),
    ];
    refill(readout, facts(rows));
    const left = besidePointer(point.x / unit, readout.offsetWidth, width / unit);
    const top = besidePointer(point.y / unit, readout.offsetHeight, height / unit);
    readout.style.translate = `${left}px ${top}px`;
  }
}
