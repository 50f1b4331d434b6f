import { el, refill } from "../dom.js";
import { button, select } from "../ui/widgets.js";
import { KINDS } from "./words.js";

export function mountFilters(node, { store }) {
  const [pickers, kinds] = [el("div.pickers"), el("div.kinds", { role: "group", "aria-label": "Kinds" })];
  const onchange = ({ target }) => store.set({ day: target.value });
  const day = el("input", { type: "date", "aria-label": "Day", onchange });
  node.append(el("div.row.wrap", {}, pickers, day), kinds);

  function picker(name, key, everything, found = [], chosen) {
    const values = [...new Set([...found, chosen].filter(Boolean))];
    const choices = [["", everything], ...values.map((value) => [value, value])];
    return values.length > 0 && select(name, choices, chosen, (value) => store.set({ [key]: value }));
  }

  function showKinds(list) {
    const chosen = new Set(list ? list.split(",") : []);
    const chip = (name, pressed, next) =>
      button(name, () => store.set({ kind: [...next].join() }), {
        class: "chip",
        "aria-pressed": String(pressed),
        "data-key": name,
      });
    const toggled = (kind) => chosen.symmetricDifference(new Set([kind]));
    refill(
      kinds,
      chip("All", chosen.size === 0, []),
      Object.entries(KINDS).map(([kind, { name }]) => chip(name, chosen.has(kind), toggled(kind))),
    );
  }

  store.watch(
    ({ overview, stream, label, zone }) => [
      ["Camera", "stream", "All cameras", overview?.streams, stream],
      ["Thing", "label", "All things", overview?.labels, label],
      ["Zone", "zone", "All zones", overview?.zones, zone],
    ],
    (all) =>
      refill(
        pickers,
        all.map((each) => picker(...each)),
      ),
  );
  store.watch((state) => state.kind, showKinds);
  store.watch(
    (state) => state.day,
    (chosen) => (day.value = chosen ?? ""),
  );
}
