/** The list of taught things, with undo and removal. */

import { el, refill } from "../dom.js";
import { labelColour } from "../draw/palette.js";
import { counted } from "../numbers.js";
import { dot } from "../overlays/legends.js";
import { mayControl, thingsOf } from "../state.js";
import { attempt, confirmed } from "./dialogs.js";
import { icon } from "./icons.js";
import { button, iconButton } from "./widgets.js";

export function mountTaught(node, { store, server }) {
  const forget = attempt(async (name) => {
    if (await confirmed(`Forget “${name}”?`, "Its clicks go with it. This cannot be undone.", "Forget")) {
      await server.forget(name);
    }
  });

  function show([things, clicks, allowed, outlines]) {
    const clicksOn = (name) => clicks.filter(({ label }) => label === name);
    const row = ({ name, index }) =>
      el(
        "li",
        {},
        dot(labelColour(index)),
        el("span.name", {}, name),
        el(
          "small",
          {},
          counted(clicksOn(name).length, "click"),
          clicksOn(name).some(({ by }) => by === "role") && ", by role",
        ),
        allowed && iconButton("close", `Forget ${name}`, () => forget(name)),
      );
    const undo = { class: "plain small", title: "Take back the last click", "data-key": "undo" };
    const corrections = clicksOn("background").length;
    const invitation = allowed ? "Click anything in the picture and give it a name." : "Nothing has been taught.";
    const onchange = ({ target }) => store.set({ outlines: target.checked });
    const box = el("input", { type: "checkbox", checked: outlines, "data-key": "outlines", onchange });
    refill(
      node,
      el(
        "header",
        {},
        el("h2", {}, "Taught things"),
        allowed && clicks.length > 0 && button([icon("undo"), "Undo"], attempt(server.undo), undo),
      ),
      things.length ? el("ul.list", {}, things.map(row)) : el("p.aside", {}, invitation),
      corrections > 0 && el("p.aside", {}, `${counted(corrections, "click")} on background`),
      things.length > 0 && el("label.check", {}, box, "Outline them on every overlay"),
    );
  }

  store.watch((state) => [thingsOf(state), state.clicks, mayControl(state), state.outlines], show);
}
