/** Asks for a draft's name. It leaves the picture free, where further clicks mend the outline. */

import { el, setText } from "../../dom.js";
import { labelColour } from "../../draw/palette.js";
import { NAMES } from "../../net/wording.js";
import { clamp } from "../../numbers.js";
import { dot } from "../../overlays/legends.js";
import { BACKGROUND, thingsOf } from "../../state.js";
import { openDialog, toast } from "../dialogs.js";
import { showValues } from "../values.js";
import { button, form, segmented } from "../widgets.js";

const WAYS = [
  ["instance", "This one"],
  ["look", "This kind"],
  ["role", "By role"],
];
const EXPLANATIONS = {
  instance: "Follows this very thing, even among its like.",
  look: "Finds whatever looks like this.",
  role: "Finds whatever is treated like this, however it looks.",
};
const EXTENTS = [
  ["", "Best guess"],
  ["whole", "Whole"],
  ["part", "Part"],
];
const PROGRESS = {
  drawing: "Outlining…",
  quick: "A first outline. A better one is coming…",
  final: "Click outside the outline to add a piece, or inside to remove one.",
};
const MARGIN = 12;

export function teachDialog(parts, draft, picture) {
  const { store, server } = parts;
  const { clicks } = store.state.lessons;
  const last = clicks.findLast(({ label }) => label !== BACKGROUND) ?? { label: "", by: "look" };
  const name = el("input", {
    name: "label",
    value: last.by === "instance" ? "" : last.label,
    placeholder: "cup, hand, the cat…",
    "aria-label": NAMES.label,
    maxlength: 64,
    autocomplete: "off",
    required: true,
  });
  const explanation = el("p.aside", {}, EXPLANATIONS[last.by]);
  const progress = el("p.aside.progress", { role: "status" });
  const shortcut = (label, ...content) => el("button.chip", { value: label, formnovalidate: true }, content);
  const takeBack = button("Take back the last piece", () => draft.change({ points: draft.points.slice(0, -1) }), {
    class: "link",
  });

  /** A known name's button teaches in the way that the name was last taught. */
  async function teach({ label, How }, submitter) {
    const known = submitter?.value;
    const by = (known && clicks.findLast((click) => click.label === known)?.by) || How;
    const lessons = await server.teach({ ...draft.click, label: known || label.trim(), by });
    const taught = lessons.clicks.at(-1).label;
    node.close();
    toast(taught === BACKGROUND ? "Marked as background." : `Learned “${taught}”.`);
  }

  function readValues() {
    const { x, y, box } = draft.click;
    showValues(parts, x ?? (box[0] + box[2]) >> 1, y ?? (box[1] + box[3]) >> 1);
  }

  const node = openDialog(
    "What is this?",
    form(
      teach,
      el("div.row", {}, name, el("button.primary", {}, "Teach")),
      el(
        "div.row.wrap.known",
        {},
        thingsOf(store.state).map((thing) =>
          shortcut(thing.name, dot(labelColour(thing.index)), el("span.name", {}, thing.name)),
        ),
        shortcut(BACKGROUND, "Just background"),
      ),
      segmented("How", WAYS, last.by, (by) => (explanation.textContent = EXPLANATIONS[by])),
      explanation,
      segmented("Outline", EXTENTS, "", (extent) => draft.change({ extent: extent || undefined })),
      progress,
      takeBack,
      button("Every value at this pixel", readValues, { class: "link" }),
    ),
    { class: "beside", modal: false },
  );
  place(node, picture);
  // On a phone, a keyboard that came up by itself would cover the outline.
  const focus = () => matchMedia("(pointer: fine)").matches && name.focus({ preventScroll: true });
  name.setSelectionRange(0, name.value.length);
  focus();

  function update() {
    node.dataset.outline = draft.progress;
    setText(progress, draft.problem || PROGRESS[draft.progress]);
    takeBack.hidden = draft.points.length === 0;
  }
  return { node, update, focus };
}

/** Beside the picture where there is room, and else under it. */
function place(dialog, picture) {
  const { offsetWidth: width, offsetHeight: height } = dialog;
  const beside = picture.getBoundingClientRect().right + width + 2 * MARGIN <= innerWidth;
  if (!beside) picture.scrollIntoView({ block: "start" });
  const { left, right, top, bottom } = picture.getBoundingClientRect();
  const [x, y] = beside ? [right + MARGIN, Math.max(top, MARGIN)] : [(left + right - width) / 2, bottom + MARGIN];
  const highest = clamp(y, MARGIN, innerHeight - Math.min(height, innerHeight / 3) - MARGIN);
  Object.assign(dialog.style, {
    left: `${x}px`,
    top: `${highest}px`,
    maxHeight: `calc(100dvh - ${highest + MARGIN}px)`,
  });
}
