/** The chosen stream's zones and counts: reading them, and changing them. */

import { el } from "../dom.js";
import { ask, PATIENCE_MS, query, streamPath } from "../net/api.js";
import { panelStream, thingsOf, Tool } from "../state.js";
import { openDialog } from "../ui/dialogs.js";
import { form, labelled } from "../ui/widgets.js";

const POLL_MS = 1000;
const IDLE_POLLS = 5; // With no zones there is nothing to count, and only another tab could add one.

const midnight = (daysAgo) => {
  const day = new Date();
  day.setDate(day.getDate() - daysAgo);
  return day.setHours(0, 0, 0, 0) / 1000;
};

/** For each span of the chart: its name, its start, and the length and the number of its periods. */
export const SPANS = {
  hour: { name: "Hour", since: () => 60 * Math.floor(Date.now() / 60000 - 59), step: 60, periods: 60 },
  today: { name: "Today", since: () => midnight(0), step: 1800, periods: 48 },
  week: { name: "Week", since: () => midnight(6), step: 3 * 3600, periods: 56 },
};

export const isLine = ({ points }) => points.length === 2;

async function refresh(store) {
  const [stream, span] = [panelStream(store.state), store.state.span];
  if (stream === null) return;
  const get = (path) => ask("GET", streamPath(stream, path), undefined, AbortSignal.timeout(PATIENCE_MS));
  const zones = await get("/zones");
  const period = { since: SPANS[span].since(), step: SPANS[span].step };
  const counts = zones.length ? await get(`/counts${query(period)}`) : null;
  if (stream === store.state.stream && span === store.state.span) {
    store.set({ zones, counts: counts && { ...counts, ...period, span } });
  }
}

export function followZones(store) {
  const look = () => refresh(store).catch(() => {}); // The viewer already says when the server is away.
  let polls = 0;
  async function poll() {
    if (store.state.zones.length || ++polls % IDLE_POLLS === 0) await look();
    setTimeout(poll, POLL_MS);
  }
  store.watch(
    (state) => state.stream,
    () => store.set({ zones: [], counts: null }),
  );
  store.watch((state) => [panelStream(state), state.span], look);
  poll();
}

/** Applies `change` to the server's own list, which another tab may have added to. */
export async function changeZones(store, stream, change) {
  const path = streamPath(stream, "/zones");
  await ask("PUT", path, change(await ask("GET", path)));
  await refresh(store);
}

/** Asks for the name of a zone that was just drawn, or, with its name, changes what a stored one counts. */
export function askAboutZone(store, zone) {
  const { stream, zones } = store.state;
  const shape = isLine(zone) ? "line" : "area";
  let number = 1;
  const suggested = () => `${shape} ${number}`;
  while (zones.some(({ name }) => name === suggested())) number++;

  const name = el("input", { value: zone.name ?? suggested(), required: true, maxlength: 64, autofocus: true });
  const labels = new Set([...thingsOf(store.state).map((thing) => thing.name), ...(zone.labels ?? [])]);
  const boxes = [...labels].map((label) =>
    el("input", { type: "checkbox", value: label, checked: zone.labels?.includes(label) }),
  );
  async function save() {
    const only = boxes.filter((box) => box.checked).map((box) => box.value);
    const saved = { name: name.value.trim(), points: zone.points, ...(only.length && { labels: only }) };
    await changeZones(store, stream, (stored) => [...stored.filter((other) => other.name !== zone.name), saved]);
    dialog.close();
  }

  const choices = el(
    "fieldset",
    {},
    el("p.aside", {}, "Count only these. With none ticked, everything that moves counts."),
    boxes.map((box) => el("label.check", {}, box, box.value)),
  );
  const content = form(save, labelled("Name", name), boxes.length > 0 && choices, el("button.primary", {}, "Save"));
  const dialog = openDialog(zone.name ? `Change the ${shape}` : `Name the ${shape}`, content);
  name.select();
  store.set({ tool: Tool.TEACH, naming: zone.points });
  dialog.addEventListener("close", () => store.set({ naming: null }));
}
