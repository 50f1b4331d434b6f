/** The list of overlays. */

import { el } from "../dom.js";
import { offeredIn, overlayOf, SECTIONS } from "../overlays/index.js";
import { checkRadio } from "./widgets.js";

const entry = ({ id, title, hint, swatch }) =>
  el(
    "label",
    {},
    el("input", { type: "radio", name: "overlay", value: id, "aria-label": title }),
    el("i.swatch", { style: { background: swatch } }),
    el("span", {}, el("b", {}, title), el("small", {}, hint)),
  );

export function mountRail(node, { store }) {
  node.append(...SECTIONS.flatMap(([title, overlays]) => [el("h2", {}, title), ...overlays.map(entry)]));
  node.addEventListener("change", ({ target }) => store.set({ overlay: target.value }));
  store.watch(
    (state) => offeredIn(state.catalogue).map(({ id }) => id),
    (ids) =>
      node.querySelectorAll("input").forEach((radio) => (radio.parentElement.hidden = !ids.includes(radio.value))),
  );
  store.watch(
    (state) => overlayOf(state).id,
    (id) => {
      checkRadio(node, id);
      const chosen = node.querySelector(":checked").parentElement;
      node.scrollLeft = chosen.offsetLeft - (node.clientWidth - chosen.clientWidth) / 2;
    },
  );
}
