/** The learner's controls: pausing, tuning, regions to ignore, and what it has learned. */

import { el, refill, setText } from "../dom.js";
import { NAMES } from "../net/wording.js";
import { mayControl, statusOf, Tool } from "../state.js";
import { checkpointControls } from "./checkpoint.js";
import { attempt } from "./dialogs.js";
import { button, iconButton, labelled, select, singly } from "./widgets.js";

const NUMBERS = ["learning_rate", "lambda_a", "lambda_e", "lambda_r"];
const TRANSPORTS = [
  ["eq16", "Its own thing (Eq. 16)"],
  ["eq15", "Relative motion (Eq. 15)"],
];

const section = (title, ...children) => el("details", {}, el("summary", {}, title), children);

function running({ store, server }) {
  const flip = (changes) => attempt(() => server.adjust(changes(statusOf(store.state))));
  const pause = button(
    "",
    flip(({ paused }) => ({ paused: !paused })),
  );
  const freeze = button(
    "",
    flip(({ learning }) => ({ learning: !learning })),
  );
  const step = button("Step", attempt(server.step), { title: "Take one frame" });
  store.watch(
    (state) => [statusOf(state)?.paused, statusOf(state)?.learning ?? true],
    ([paused, learning]) => {
      setText(pause, paused ? "Resume" : "Pause");
      pause.title = `${pause.textContent} the learner, for everyone who watches`;
      setText(freeze, learning ? "Freeze learning" : "Resume learning");
      step.disabled = !paused;
    },
  );
  return el("div.row", {}, pause, step, freeze);
}

function tuning({ store, server }) {
  const current = (key) => statusOf(store.state)?.tuning[key] ?? "";
  function follow(key, control, read) {
    control.addEventListener("change", async () => {
      if (control.value !== "") await attempt(server.adjust)({ [key]: read(control.value) });
      control.value = current(key); // After a refusal, show what is really in force.
    });
    store.watch(
      () => current(key),
      (value) => (control.value = value),
    );
    return control;
  }
  const numbers = NUMBERS.map((key) =>
    labelled(NAMES[key], follow(key, el("input", { type: "number", min: 0, step: "any" }), Number)),
  );
  const transport = follow(
    "transport",
    select(NAMES.transport, TRANSPORTS, null, () => {}),
    String,
  );
  return section("Tuning", el("div.pairs", {}, numbers), labelled(NAMES.transport, transport));
}

function regions({ store, server }) {
  const list = el("ul.list");
  const percent = (share) => Math.round(100 * share);
  store.watch(
    (state) => statusOf(state)?.ignore ?? [],
    (ignore) =>
      refill(
        list,
        ignore.map(([x0, y0, x1, y1], index) => {
          const remove = singly(attempt(() => server.adjust({ ignore: ignore.toSpliced(index, 1) })));
          const where = `${percent(x0)}–${percent(x1)}% across, ${percent(y0)}–${percent(y1)}% down`;
          return el("li", {}, el("span.name", {}, where), iconButton("close", `Remove region ${index + 1}`, remove));
        }),
      ),
  );
  function draw() {
    store.set({ tool: Tool.IGNORE });
    document.querySelector("#stage canvas").focus();
  }
  const why = el("p.aside", {}, "Hide a burned-in clock or a screen from the learner.");
  return section(NAMES.ignore, why, list, button("Draw a region", draw));
}

export function mountControls(node, parts) {
  const note = el("small");
  const all = el(
    "fieldset",
    {},
    running(parts),
    tuning(parts),
    regions(parts),
    section("Checkpoint", checkpointControls(parts)),
  );
  node.append(el("header", {}, el("h2", {}, "Learner"), note), all);
  parts.store.watch(
    (state) => [mayControl(state) && statusOf(state) !== null, state.session?.access],
    ([allowed, access]) => {
      all.disabled = !allowed;
      setText(note, access === "view" ? "Your token only lets you watch" : "");
    },
  );
}
