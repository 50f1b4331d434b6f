/** Every field side by side, all of one frame. Only the tiles on screen are asked for. */

import { el, oncePerPaint, setText } from "../dom.js";
import { Easel } from "../draw/easel.js";
import { added, addedFields } from "../overlays/added.js";
import { features } from "../overlays/features.js";
import { flow } from "../overlays/flow.js";
import { lackOf, offeredIn, paintScene, sceneOf } from "../overlays/index.js";
import { horizonsOf, prediction } from "../overlays/prediction.js";
import { View } from "../state.js";

/** Each overlay as it starts, and then each group and each horizon. */
function tilesFor(catalogue) {
  const groupTiles = (overlay) =>
    overlay.options
      .find(({ key }) => key === "group")
      .choices(catalogue)
      .slice(1)
      .map(([group]) => ({
        overlay,
        title: `${overlay.title}, group ${group}`,
        choices: { [`${overlay.id}.group`]: group },
      }));
  const horizonTiles = horizonsOf(catalogue)
    .slice(1)
    .map((horizon) => ({
      overlay: prediction,
      title: `Prediction, ${horizon} ahead`,
      choices: { "prediction.horizon": horizon },
    }));
  return [
    ...offeredIn(catalogue)
      .filter((overlay) => overlay !== added)
      .map((overlay) => ({
        overlay,
        title: overlay.title,
        choices: {},
      })),
    ...addedFields(catalogue).map((name) => ({ overlay: added, title: name, choices: { "added.field": name } })),
    ...horizonTiles,
    ...groupTiles(flow),
    ...groupTiles(features),
  ];
}

export class Grid {
  #node;
  #parts;
  #tiles = [];
  #point = null;
  #repaint = oncePerPaint(() => this.#paint());
  #watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      this.#tiles.find(({ node }) => node === target).onScreen = isIntersecting;
    }
    this.#subscribe();
  });

  constructor(node, parts) {
    const { store, player } = parts;
    this.#node = node;
    this.#parts = parts;
    store.watch(
      (state) => state.catalogue !== null,
      (known) => known && this.#build(),
    );
    store.watch(
      (state) => state.view,
      () => this.#subscribe(),
    );
    player.onFrame(() => this.#paint());
  }

  /** What a saved picture holds. */
  get pictures() {
    const { store, player } = this.#parts;
    return this.#shown.map(({ overlay, choices, canvas, title }) => {
      const scene = sceneOf(overlay, store.state, player.frame, choices);
      return { canvas, title, legend: scene.inputs ? overlay.legend(scene) : { note: "Not in this frame" } };
    });
  }

  /** The tiles that show the current frame. */
  get #shown() {
    return this.#tiles.filter(({ onScreen }) => onScreen);
  }

  #build() {
    const { store } = this.#parts;
    this.#tiles = tilesFor(store.state.catalogue).map((tile) => {
      const canvas = el("canvas");
      const easel = new Easel(canvas, this.#repaint);
      const note = el("small");
      const node = el(
        "button.tile",
        {
          "aria-label": tile.title,
          title: tile.overlay.sentence(
            sceneOf(tile.overlay, store.state, null, tile.choices).settings,
            store.state.catalogue,
          ),
          onclick: () => this.#enlarge(tile),
          onpointermove: (event) => this.#hover(event.target === canvas ? easel.pointOf(event) : null),
          onpointerleave: () => this.#hover(null),
        },
        canvas,
        el("b", {}, tile.title),
        note,
      );
      this.#node.append(node);
      this.#watcher.observe(node);
      return { ...tile, canvas, easel, note, node, onScreen: false };
    });
  }

  #enlarge({ overlay, choices }) {
    const { store } = this.#parts;
    const others = Object.entries(store.state.choices).filter(([key]) => !key.startsWith(`${overlay.id}.`));
    store.set({ view: View.SINGLE, overlay: overlay.id, choices: { ...Object.fromEntries(others), ...choices } });
  }

  #hover(point) {
    this.#point = point;
    this.#repaint();
  }

  #subscribe() {
    const { store, player } = this.#parts;
    if (store.state.view !== View.GRID) return;
    player.show(this.#shown.flatMap(({ overlay, choices }) => sceneOf(overlay, store.state, null, choices).keys));
  }

  #paint() {
    const { state } = this.#parts.store;
    const { frame } = this.#parts.player;
    if (state.view !== View.GRID) return;
    for (const { overlay, choices, canvas, easel, note } of this.#shown) {
      if (!frame) easel.clear();
      if (!frame || !easel.begin(frame.fields.frame)) continue;
      this.#node.style.setProperty("--aspect", easel.width / easel.height);
      const point = this.#point && easel.inside(this.#point);
      const scene = { ...sceneOf(overlay, state, frame, choices), point };
      paintScene(easel, overlay, scene);
      if (point) easel.ring(point);
      Object.assign(canvas.dataset, { seq: frame.shot.seq, overlay: scene.inputs ? overlay.id : "" });
      const reading = point && scene.inputs ? overlay.read(scene)[0] : null;
      const remark = scene.inputs ? overlay.remark?.(scene) : lackOf(overlay, scene);
      setText(note, reading?.join(": ") || remark || overlay.hint);
    }
  }
}
