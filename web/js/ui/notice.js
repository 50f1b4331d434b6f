/** What stands in for the picture, or over it, when there is no live one. */

import { el, refill } from "../dom.js";
import { mayControl, View } from "../state.js";
import { conditionOf } from "./condition.js";
import { attempt } from "./dialogs.js";
import { button } from "./widgets.js";

export function mountNotice(node, { store, camera }) {
  const offers = {
    cameras: () => button("Show the cameras", () => store.set({ view: View.CAMERAS }), { class: "primary" }),
    device: () =>
      mayControl(store.state) &&
      button(
        "Use this device's camera",
        attempt(() => camera.start(() => store.state.stream)),
        { class: "primary" },
      ),
  };
  store.watch(
    (state) => {
      const { title, detail, tone, offer } = conditionOf(state, state.stream);
      // A paused view still shows a true frame, which the user may be studying.
      return title && (state.live || tone === "bad") ? { title, detail, tone, offer } : null;
    },
    (notice) => {
      node.hidden = !notice;
      if (!notice) return refill(node);
      const { title, detail, tone, offer } = notice;
      const spinner = tone === "busy" && el("i.spinner");
      return refill(node, spinner, el("h2", {}, title), detail && el("p", {}, detail), offers[offer]?.());
    },
  );
}
