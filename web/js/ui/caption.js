/** Under the picture: the overlay's sentence, its legend and its options. */

import { el, refill, refiller } from "../dom.js";
import { choose, overlayOf, sceneOf } from "../overlays/index.js";
import { legendNodes } from "../overlays/legends.js";
import { thingsOf, View } from "../state.js";
import { labelled, segmented, select } from "./widgets.js";

const MOST_SEGMENTS = 4;

/** The options that apply, with no slider's value: a slider must outlive its own changes. */
function describe(state) {
  if (!state.catalogue) return null;
  const overlay = overlayOf(state);
  const { settings } = sceneOf(overlay, state);
  const listed = overlay.options.filter((option) => option.choices).map(({ key }) => settings[key]);
  return [overlay.id, listed];
}

export function mountCaption(node, { store, player }) {
  const legend = el("div.legend", { role: "group", "aria-label": "Legend" });
  const showLegend = refiller(legend, legendNodes);
  let picker = null;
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
    picker = overlay.picker?.({ ...scene, choose: (key, value) => choose(store, overlay, key, value) });
    refill(
      node,
      el(
        "div.about",
        {},
        el("h2", {}, overlay.title),
        el("p.sentence", {}, overlay.sentence(settings, scene.catalogue)),
      ),
      el("div.guide", {}, picker?.node, legend),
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
    if (!store.state.catalogue || store.state.view !== View.SINGLE) return;
    const overlay = overlayOf(store.state);
    const scene = sceneOf(overlay, store.state, player.frame);
    showLegend(scene.inputs ? overlay.legend(scene) : {});
    if (scene.inputs) picker?.update(scene);
  }

  store.watch(describe, (described) => described && rebuild());
  store.onChange(() => mirrors.forEach((mirror) => mirror()));
  store.watch(thingsOf, updateLegend);
  player.onFrame(updateLegend);
}
