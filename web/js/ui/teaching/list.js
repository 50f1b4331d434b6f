/** The list of taught things, with undo, redo and removal. */

import { el, refill } from "../../dom.js";
import { labelColour } from "../../draw/palette.js";
import { counted } from "../../numbers.js";
import { dot } from "../../overlays/legends.js";
import { BACKGROUND, mayControl, statusOf, thingsOf } from "../../state.js";
import { badge } from "../condition.js";
import { attempt, confirmed } from "../dialogs.js";
import { icon } from "../icons.js";
import { button, iconButton, singly } from "../widgets.js";

const WAYS = { instance: "this one", look: "this kind", role: "by role" };

export function mountTaught(node, { store, server }) {
  const forget = attempt(async (name) => {
    if (await confirmed(`Forget “${name}”?`, "Its clicks go with it. Undo brings them back.", "Forget")) {
      await server.forget(name);
    }
  });

  const reverser = (verb, lesson) =>
    lesson &&
    button(
      [icon(verb.toLowerCase()), el("span.name", {}, `${verb} ${lesson}`)],
      singly(attempt(() => server[verb.toLowerCase()](lesson))),
      { class: "small", "data-key": verb },
    );

  function show([things, lost, { clicks, undoable, redoable, pending }, allowed, outlines]) {
    const clicksOn = (name) => clicks.filter(({ label }) => label === name);
    const row = ({ name, index }) =>
      el(
        "li",
        {},
        dot(labelColour(index)),
        el("span.name", {}, name),
        lost?.includes(name) && badge({ word: "Lost", tone: "busy" }),
        el(
          "small",
          {},
          [WAYS[clicksOn(name).at(-1)?.by], counted(clicksOn(name).length, "click")].filter(Boolean).join(", "),
        ),
        allowed && iconButton("close", `Forget ${name}`, () => forget(name)),
      );
    const corrections = clicksOn(BACKGROUND).length;
    const invitation = allowed
      ? "Click a thing in the picture, or drag a box, and name it."
      : "Nothing has been taught.";
    const onchange = ({ target }) => store.set({ outlines: target.checked });
    const box = el("input", { type: "checkbox", checked: outlines, "data-key": "outlines", onchange });
    refill(
      node,
      el("header", {}, el("h2", {}, "Taught things"), pending && el("small", {}, "Refining an outline…")),
      things.length ? el("ul.list", {}, things.map(row)) : el("p.aside", {}, invitation),
      corrections > 0 && el("p.aside", {}, `${counted(corrections, "click")} on background`),
      allowed &&
        (undoable || redoable) &&
        el("div.row.wrap", {}, reverser("Undo", undoable), reverser("Redo", redoable)),
      things.length > 0 && el("label.check", {}, box, "Outline them on every overlay"),
    );
  }

  store.watch(
    (state) => [thingsOf(state), statusOf(state)?.lost, state.lessons, mayControl(state), state.outlines],
    show,
  );
}
