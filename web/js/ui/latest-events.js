/** The chosen stream's newest events. Each leads to its place on the events page. */

import { el, refill } from "../dom.js";
import { lengthOf, pictureOf, timeOf } from "../events/words.js";
import { ask, PATIENCE_MS, query } from "../net/api.js";
import { panelStream } from "../state.js";

const SHOWN = 3;
const POLL_MS = 1500;

export const eventsAddress = (values) =>
  `events.html#${new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null))}`;

export function mountLatestEvents(node, { store }) {
  async function look() {
    const stream = panelStream(store.state);
    if (stream === null) return;
    const path = `events${query({ stream, order: "newest", limit: SHOWN })}`;
    const events = await ask("GET", path, undefined, AbortSignal.timeout(PATIENCE_MS)).catch(() => null);
    if (events && stream === store.state.stream) store.set({ events });
  }
  const poll = () => look().then(() => setTimeout(poll, POLL_MS));

  function show([events, stream, theme]) {
    const entry = (event) =>
      el(
        "a",
        { href: eventsAddress({ stream, event: event.id, theme }), "data-key": `event ${event.id}` },
        el("span.still", {}, event.snapshot && el("img", { src: pictureOf(event, "thumbnail.jpg"), alt: "" })),
        el("b.name", {}, event.text),
        el("small", {}, [timeOf(event.start), lengthOf(event)].filter(Boolean).join(" · ")),
      );
    refill(
      node,
      el("header", {}, el("h2", {}, "Latest events"), el("a", { href: eventsAddress({ stream, theme }) }, "All")),
      events.length ? events.map(entry) : el("p.aside", {}, "Nothing has happened yet."),
    );
  }

  store.watch(
    (state) => state.stream,
    () => store.set({ events: [] }),
  );
  store.watch(panelStream, look);
  store.watch(({ events, stream, theme }) => [events, stream, theme], show);
  poll();
}
