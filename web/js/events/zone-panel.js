/** The viewer's list of lines and areas, with their counts. */

import { el, refill } from "../dom.js";
import { streamPath } from "../net/api.js";
import { mayControl, statusOf, Tool } from "../state.js";
import { attempt, confirmed } from "../ui/dialogs.js";
import { button, iconButton, segmented } from "../ui/widgets.js";
import { countsChart } from "./counts-chart.js";
import { askAboutZone, changeZones, followZones, isLine, SPANS } from "./zones.js";

const INVITATION = "Draw a line to count what crosses it, or an area to be told what enters.";

export function mountZones(node, { store }) {
  const remove = attempt(async ({ name }) => {
    const { stream } = store.state;
    if (await confirmed(`Remove “${name}”?`, "Its past events and counts stay.", "Remove")) {
      await changeZones(store, stream, (zones) => zones.filter((zone) => zone.name !== name));
    }
  });

  function drawButton(shape, text, drawing) {
    function toggle() {
      store.set(drawing === shape ? { tool: Tool.TEACH } : { tool: Tool.ZONE, sketch: { shape, points: [] } });
      document.getElementById("stage").scrollIntoView({ block: "nearest" });
    }
    return button(drawing === shape ? "Cancel" : text, toggle, { "data-key": shape });
  }

  function entry(zone, counts, allowed) {
    const line = isLine(zone) && counts?.lines[zone.name];
    const sides = (count) =>
      ["left", "right"].map((side) => el(`span.${side}`, {}, `${side} `, el("b", {}, count[side])));
    const change = {
      class: "link name",
      title: "Rename it, or choose what it counts",
      "data-key": `zone ${zone.name}`,
    };
    return el(
      "li",
      {},
      el(
        "div.row",
        {},
        allowed ? button(zone.name, () => askAboutZone(store, zone), change) : el("span.name", {}, zone.name),
        line ? sides(line) : el("span", {}, el("b", {}, counts?.areas[zone.name] ?? 0), " inside"),
        allowed &&
          iconButton("close", `Remove ${zone.name}`, () => remove(zone), { "data-key": `remove ${zone.name}` }),
      ),
      zone.labels?.length > 0 && el("p.aside", {}, `Only ${zone.labels.join(", ")}`),
      line &&
        Object.entries(line.labels).map(([label, own]) =>
          el("div.row.aside", {}, el("span.name", {}, label), sides(own)),
        ),
      line && countsChart(line, counts),
    );
  }

  function spans(stream, counts) {
    const choices = Object.entries(SPANS).map(([span, { name }]) => [span, name]);
    const period = new URLSearchParams({ since: counts.since, step: counts.step });
    return el(
      "div.row.between",
      {},
      segmented("Counted over", choices, store.state.span, (span) => store.set({ span })),
      el("a", { href: `api/v1/${streamPath(stream, `/counts.csv?${period}`)}`, download: true }, "CSV"),
    );
  }

  function show([stream, zones, counts, allowed, drawing]) {
    const entries = zones.map((zone) => entry(zone, counts, allowed));
    refill(
      node,
      el("header", {}, el("h2", {}, "Lines and areas")),
      zones.length ? el("ul", {}, entries) : el("p.aside", {}, allowed ? INVITATION : "None has been drawn."),
      counts && zones.some(isLine) && spans(stream, counts),
      allowed &&
        el("div.row", {}, drawButton("line", "Draw a line", drawing), drawButton("area", "Draw an area", drawing)),
    );
  }

  followZones(store);
  store.watch(
    (state) => [
      state.stream,
      state.zones,
      state.counts,
      mayControl(state) && Boolean(statusOf(state)?.size),
      state.tool === Tool.ZONE && state.sketch.shape,
    ],
    show,
  );
}
