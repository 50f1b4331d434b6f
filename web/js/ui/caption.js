/** Under the picture: the overlay's sentence, its legend and its options. */

import { el, refill } from "../dom.js";
import { choose, overlayOf, sceneOf } from "../overlays/index.js";
import { thingsOf, View } from "../state.js";
import { labelled, segmented, select } from "./widgets.js";

const MOST_SEGMENTS = 4;

/** The options that apply, with no slider's value: a slider must outlive its own changes. */
function describe(state) {
  if (!state.catalogue) return null;
  const overlay = overlayOf(state);
  const { settings } = sceneOf(overlay, state);
  const listed = overlay.options.filter((option) => option.choices).map(({ key }) => settings[key]);
  return [overlay.id, listed, thingsOf(state)];
}

export function mountCaption(node, { store, player }) {
  let legend = null;
  let mirrors = [];

  function slider(label, read, write) {
    const input = el("input", { type: "range", "data-key": label, oninput: () => write(input.valueAsNumber) });
    mirrors.push(() => (input.value = read(store.state)));
    return labelled(label, input);
  }

  function controlFor(overlay, option, { settings, catalogue }) {
    const { key, label } = option;
    const write = (value) => choose(store, overlay, key, value);
    if (!option.choices) return slider(label, (state) => sceneOf(overlay, state).settings[key], write);
    const choices = option.choices(catalogue, settings);
    const widget = choices.length > MOST_SEGMENTS ? select : segmented;
    return el("div.field", {}, el("span", {}, label), widget(label, choices, settings[key], write));
  }

  function rebuild() {
    const overlay = overlayOf(store.state);
    const scene = sceneOf(overlay, store.state);
    const { settings } = scene;
    const options = overlay.options.filter(({ applies }) => applies?.(settings) ?? true);
    mirrors = [];
    legend = overlay.legend({ ...scene, choose: (key, value) => choose(store, overlay, key, value) });
    refill(
      node,
      el("div.about", {}, el("h2", {}, overlay.title), el("p.sentence", {}, overlay.sentence(settings))),
      el("div.legend", { role: "group", "aria-label": "Legend" }, legend.node),
      el(
        "div.options",
        {},
        options.map((option) => controlFor(overlay, option, scene)),
        !overlay.opaque?.(settings) &&
          slider(
            "Strength",
            (state) => state.strength,
            (strength) => store.set({ strength }),
          ),
      ),
    );
    updateLegend();
  }

  function updateLegend() {
    if (!legend?.update || store.state.view !== View.SINGLE) return;
    const scene = sceneOf(overlayOf(store.state), store.state, player.frame);
    if (scene.inputs) legend.update(scene);
  }

  store.watch(describe, (described) => described && rebuild());
  store.onChange(() => mirrors.forEach((mirror) => mirror()));
  player.onFrame(updateLegend);
}
