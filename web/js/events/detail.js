/** One event in a dialog: its clip and snapshot, and what can be done about it. */

import { el, refill } from "../dom.js";
import { ask } from "../net/api.js";
import { Link, mayControl } from "../state.js";
import { attempt, complain, confirmed, openDialog } from "../ui/dialogs.js";
import { button, facts, iconButton, segmented } from "../ui/widgets.js";
import { dayOf, KINDS, lengthOf, pictureOf, timeOf } from "./words.js";

export function followChosen(parts) {
  const { store } = parts;
  let dialog = null;

  async function show(id) {
    const event =
      id && (await ask("GET", `events/${encodeURIComponent(id)}`).catch((error) => complain(error.message)));
    if (id && id !== store.state.event) return;
    const old = dialog;
    dialog = event ? open(event, parts) : null;
    const own = dialog;
    own?.addEventListener("close", () => own === dialog && store.set({ event: null }));
    old?.close();
    if (id && !event) store.set({ event: null });
  }

  store.watch(({ link, event, session }) => (session && link !== Link.SIGNED_OUT ? event : null), show);
}

function open(event, parts) {
  const { store } = parts;
  const step = (offset) => () => {
    const events = store.state.events ?? [];
    const next = events[events.findIndex(({ id }) => id === event.id) + offset];
    if (next) store.set({ event: String(next.id) });
  };
  const rows = [
    ["Camera", event.stream],
    ["Began", `${timeOf(event.start)}, ${dayOf(event.start)}`],
    ["Length", lengthOf(event)],
    ["There since", event.kind === "left" && timeOf(event.since)],
    ["Gone since", event.kind === "taken" && timeOf(event.since)],
    ["Cause", event.kind === "offline" && event.reason],
  ];
  const steps = [iconButton("back", "Newer", step(-1)), iconButton("forward", "Older", step(1))];
  const content = [
    event.snapshot && pictures(event, steps),
    facts(rows.filter(([, value]) => value)),
    mayControl(store.state) && actions(event, parts),
  ];
  const onkeydown = ({ key, target }) =>
    !target.matches("video, input") && { ArrowLeft: step(-1), ArrowRight: step(1) }[key]?.();
  return openDialog(event.text, content, { class: "wide", onkeydown });
}

function pictures(event, steps) {
  const snapshot = pictureOf(event, "snapshot.jpg");
  const [x0, y0, x1, y1] = event.box.map((edge, index) => (100 * edge) / event.size[index % 2]);
  const style = { inset: `${y0}% ${100 - x1}% ${100 - y1}% ${x0}%` };
  const still = el(
    "a.still",
    { href: snapshot, target: "_blank", title: "Open at full size" },
    el("img", { src: snapshot, alt: "The snapshot" }),
    el("i", { style }),
  );
  const note = el("p.aside");
  const onerror = () => (note.textContent = event.end === null ? "The clip is not ready yet." : "There is no clip.");
  const video = () => {
    const playing = { controls: true, autoplay: true, loop: true, playsinline: true };
    const node = el("video", { src: pictureOf(event, "clip.mp4"), poster: snapshot, onerror, ...playing });
    return Object.assign(node, { muted: true }); // Browsers play only a muted video by themselves.
  };
  const screen = el("div.screen", { style: { "--aspect": event.size[0] / event.size[1] } }, still);
  const choices = [
    ["snapshot", "Snapshot"],
    ["clip", "Clip"],
  ];
  const choose = (choice) => {
    note.textContent = "";
    refill(screen, choice === "clip" ? video() : still);
  };
  return [
    screen,
    el("div.row.between", {}, segmented("Picture", choices, "snapshot", choose), note, el("span", {}, steps)),
  ];
}

function actions(event, { store, feed }) {
  const node = el("div.actions");
  const { like } = KINDS[event.kind];
  const remove = attempt(async () => {
    const counted = event.kind === "crossed" ? ", and it is no longer counted" : "";
    if (!(await confirmed("Delete this event?", `Its pictures go with it${counted}.`, "Delete"))) return;
    await feed.remove(event.id);
    store.set({ event: null });
  });

  function show(usual) {
    const toggle = attempt(async () => {
      await feed.markUsual(event.id, !usual);
      show(!usual);
    });
    const properties = { class: usual ? null : "primary", "data-key": "usual" };
    refill(
      node,
      like && button(usual ? "Undo" : "This is usual here", toggle, properties),
      el(
        "p.aside",
        { role: "status" },
        like && `${usual ? "This camera no longer reports" : "Stops reports of"} ${like}.`,
      ),
      button("Delete", remove, { class: "danger" }),
    );
  }

  show(event.usual);
  return node;
}
