/** What a click on the picture opens: name the thing there, or read every value there. */

import { el } from "../dom.js";
import { labelColour } from "../draw/palette.js";
import { clamp } from "../numbers.js";
import { dot } from "../overlays/legends.js";
import { mayControl, thingsOf } from "../state.js";
import { attempt, openDialog, toast } from "./dialogs.js";
import { button, facts, form, segmented } from "./widgets.js";

const BACKGROUND = "background";
const WAYS = [
  ["look", "By its look"],
  ["role", "By its role"],
];
const EXPLANATIONS = {
  look: "Finds whatever looks like this.",
  role: "Finds whatever is treated like this, however it looks.",
};
const MARGIN = 12;

/** Resolves when the user is done. The view stands still until then, on the frame that was clicked. */
export async function askAboutPoint(parts, point, onScreen) {
  const { store, player } = parts;
  const [x, y] = [Math.floor(point.x), Math.floor(point.y)];
  if (!mayControl(store.state)) return showValues(parts, x, y);

  const wasLive = store.state.live;
  player.pause();
  const dialog = teachDialog(parts, { x, y, seq: player.frame.shot.seq });
  place(dialog, onScreen);
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  return wasLive && player.resume();
}

function teachDialog(parts, click) {
  const { store, server } = parts;
  const last = store.state.clicks.findLast(({ label }) => label !== BACKGROUND) ?? { label: "", by: "look" };
  const name = el("input", {
    name: "label",
    value: last.label,
    placeholder: "cup, hand, the cat…",
    "aria-label": "Name",
    maxlength: 64,
    autocomplete: "off",
    required: true,
    autofocus: true,
  });
  const explanation = el("p.aside", {}, EXPLANATIONS[last.by]);
  const shortcut = (label, ...content) => el("button.chip", { value: label, formnovalidate: true }, content);

  async function teach({ label, How: by }, submitter) {
    const chosen = submitter?.value || label.trim();
    await server.teach({ ...click, label: chosen, by });
    dialog.close();
    toast(chosen === BACKGROUND ? "Marked as background." : `Learned “${chosen}”. Click it again to make that surer.`);
  }

  const dialog = openDialog(
    "What is this?",
    form(
      teach,
      el("div.row", {}, name, el("button.primary", {}, "Teach")),
      el(
        "div.row.wrap",
        {},
        thingsOf(store.state).map((thing) =>
          shortcut(thing.name, dot(labelColour(thing.index)), el("span.name", {}, thing.name)),
        ),
        shortcut(BACKGROUND, "Just background"),
      ),
      segmented("How", WAYS, last.by, (by) => (explanation.textContent = EXPLANATIONS[by])),
      explanation,
      button("Every value at this pixel", () => showValues(parts, click.x, click.y), { class: "link" }),
    ),
    { class: "beside" },
  );
  name.select();
  return dialog;
}

/** Beside the point, so that what was clicked stays in sight. */
function place(dialog, { x, y }) {
  const { offsetWidth: width, offsetHeight: height } = dialog;
  const left = x + 2 * MARGIN + width < innerWidth - MARGIN ? x + 2 * MARGIN : x - 2 * MARGIN - width;
  const top = left < MARGIN ? y + 2 * MARGIN : y - height / 3;
  dialog.style.left = `${clamp(left, MARGIN, innerWidth - width - MARGIN)}px`;
  dialog.style.top = `${clamp(top, MARGIN, innerHeight - height - MARGIN)}px`;
}

const showValues = attempt(async ({ store, server }, x, y) => {
  const probe = await server.probe(x, y);
  const text = (value) =>
    [value]
      .flat()
      .map((number) => Number(number?.toPrecision(6)))
      .join("  ");
  const rows = Object.keys(store.state.catalogue).map((name) => [name, text(probe[name])]);
  const lead = el("p.aside", {}, `Exact values of the newest frame, number ${probe.seq}.`);
  openDialog(`Every value at ${x}, ${y}`, [lead, facts(rows)], { class: "wide values" });
});
