/** The events as cards, newest first, under their days. */

import { el, refill } from "../dom.js";
import { button } from "../ui/widgets.js";
import { FILTERS } from "./address.js";
import { dayOf, KINDS, lengthOf, pictureOf, timeOf } from "./words.js";

const NONE_YET =
  "Nothing has happened yet. Events appear here as they begin. To get more of them, draw a line or name a thing in the live view.";

function badgeOf({ kind }) {
  return el(`span.badge.${KINDS[kind].tone}`, {}, KINDS[kind].name);
}

export function mountList(node, { store, feed }) {
  let cards = new Map(); // By event, so that a card whose event is unchanged keeps its picture.
  let shown;

  const card = (event) =>
    el(
      "button.event",
      { type: "button", "data-key": `event ${event.id}`, onclick: () => store.set({ event: String(event.id) }) },
      el(
        "span.thumbnail",
        {},
        event.snapshot && el("img", { src: pictureOf(event, "thumbnail.jpg"), alt: "", loading: "lazy" }),
        badgeOf(event),
      ),
      el("b", {}, event.text),
      el(
        "small",
        {},
        [timeOf(event.start), event.stream, lengthOf(event), event.usual && "usual"].filter(Boolean).join(" · "),
      ),
    );

  store.onChange(() => {
    const { events, more } = store.state;
    if (events === shown) return undefined;
    shown = events;
    if (!events) return refill(node);
    cards = new Map(events.map((event) => [event, cards.get(event) ?? card(event)]));
    const days = Map.groupBy(events, (event) => dayOf(event.start));
    const filtered = FILTERS.some((key) => key !== "stream" && store.state[key]);
    return refill(
      node,
      [...days].map(([day, own]) => [
        el("h2", {}, day),
        el(
          "div.cards",
          {},
          own.map((event) => cards.get(event)),
        ),
      ]),
      events.length === 0 && el("p.empty", {}, filtered ? "No event matches these filters." : NONE_YET),
      more && button("Show older events", feed.older, { "data-key": "older" }),
    );
  });
}
