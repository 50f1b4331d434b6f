/** Keyboard shortcuts, and the help that lists them. */

import { el } from "../dom.js";
import { OVERLAYS } from "../overlays/index.js";
import { Tool, View } from "../state.js";
import { closeDialogs, openDialog } from "./dialogs.js";
import { cameByTab } from "./focus.js";
import { facts } from "./widgets.js";

const HELP = [
  ["1 … 9, 0", "Choose an overlay"],
  ["T, F, V", "Tracks, the flow's confidence, the plain video"],
  ["Space, P", "Pause the view, or play on from this frame"],
  ["← →, , .", "One frame back or on; ten with Shift and an arrow"],
  ["L", "Go live"],
  ["G", "All fields"],
  ["C", "All cameras"],
  ["S", "Save a picture"],
  ["R", "Record a clip, or stop"],
  ["Tab, arrows, Enter", "Reach the picture, move its marker, teach there"],
  ["?", "This help"],
];

export function showHelp() {
  openDialog(
    "ownflow learns to see",
    [
      el("p", {}, "It watches one camera and teaches itself from motion alone, one small step on every frame."),
      el("p", {}, "Point at the picture to read its values. Click a thing, or drag a box round it, to name it."),
      facts(HELP.map(([keys, meaning]) => [el("kbd", {}, keys), meaning])),
    ],
    { class: "help" },
  );
}

/** Whether the focused control has a use of its own for this key. */
function isTaken({ target, key }) {
  if (key === "Escape") return target.closest("dialog:modal") !== null;
  if (target.closest("dialog, input:not([type=radio], [type=range], [type=checkbox])")) return true;
  if (key.startsWith("Arrow")) return target.matches(cameByTab() ? "input, select" : "[type=range]");
  if (target.matches("select")) return true;
  return key === " " && target.matches("button, summary, [type=checkbox]");
}

export function followKeyboard({ store, player }, timeline, saver) {
  const toggleView = (view) => store.set({ view: store.state.view === view ? View.SINGLE : view });
  const actions = {
    " ": () => timeline.toggle(),
    p: () => timeline.toggle(),
    arrowleft: ({ shiftKey }) => timeline.step(shiftKey ? -10 : -1),
    arrowright: ({ shiftKey }) => timeline.step(shiftKey ? 10 : 1),
    ",": () => timeline.step(-1),
    ".": () => timeline.step(1),
    l: () => player.resume(),
    g: () => toggleView(View.GRID),
    c: () => toggleView(View.CAMERAS),
    s: saver.picture,
    r: saver.clip,
    "?": showHelp,
    escape() {
      closeDialogs();
      store.set({ tool: Tool.TEACH });
    },
  };
  for (const { id, key } of OVERLAYS) actions[key] = () => store.set({ view: View.SINGLE, overlay: id });

  addEventListener("keydown", (event) => {
    const action = actions[event.key?.toLowerCase()]; // A browser's autofill sends events with no key.
    if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTaken(event)) return;
    event.preventDefault();
    action(event);
  });
}
