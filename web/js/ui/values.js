/** Every field's value at one pixel of the frame on show. */

import { el } from "../dom.js";
import { attempt, closing, openDialog } from "./dialogs.js";
import { facts } from "./widgets.js";

const text = (value) =>
  [value]
    .flat()
    .map((number) => (Number.isInteger(number) ? number : Number(number?.toPrecision(6))))
    .join("  ");

export const showValues = attempt(({ store, player, server }, x, y) =>
  player.standStill(async () => {
    const probe = await server.probe(x, y, player.frame.shot.seq);
    const rows = Object.keys(store.state.catalogue).map((name) => [name, text(probe[name])]);
    const lead = el("p.aside", {}, `The learner's own numbers for frame #${probe.seq}, which is on show.`);
    await closing(openDialog(`Every value at ${x}, ${y}`, [lead, facts(rows)], { class: "wide values" }));
  }),
);
