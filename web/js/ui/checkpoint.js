/** Saving, loading and dropping what a stream has learned, and the way back. */

import { el, refill, setText } from "../dom.js";
import { query, send, streamPath } from "../net/api.js";
import { counted, quoted } from "../numbers.js";
import { statusOf } from "../state.js";
import { attempt, confirmed, openDialog, toast } from "./dialogs.js";
import { download } from "./saving/download.js";
import { button, singly } from "./widgets.js";

const WAY_BACK = "“Go back”, under Checkpoint, undoes this.";

const holdings = (steps, labels) =>
  `what it learned from ${counted(steps, "frame")}` +
  (labels.length ? `, and the name${labels.length > 1 ? "s" : ""} ${quoted(labels)}` : "");

const warning = (trial) => `This drops ${holdings(trial.dropped_steps, trial.dropped_labels)}. ${WAY_BACK}`;

/** Runs an upload under a progress bar, which goes on moving while the server works on the file. */
async function withProgress(title, work) {
  const [bar, words] = [el("progress", { "aria-label": title, value: 0 }), el("p.aside", {}, "Sending the file…")];
  const dialog = openDialog(title, [bar, words]);
  function show(share) {
    if (share < 1) return (bar.value = share);
    bar.removeAttribute("value");
    return setText(words, "The server is trying it out…");
  }
  try {
    return await work(show);
  } finally {
    dialog.close();
  }
}

async function load(server, file) {
  const put = (title, options) => withProgress(title, (show) => server.restore(file, options, show));
  const trial = await put(`Checking “${file.name}”`, { dry_run: true }).catch((error) => {
    if (error.status !== 422) throw error;
    throw new Error(
      `“${file.name}” was not loaded. ${error.message} Choose a file that “Save weights” or “Save everything” made.`,
    );
  });
  const brings = trial.labels.length ? `The file has the names ${quoted(trial.labels)}.` : "The file has no names.";
  if (!(await confirmed(`Load “${file.name}”?`, `${brings} ${warning(trial)}`, "Load"))) return;
  await put(`Loading “${file.name}”`, {});
  await server.refresh();
  toast(trial.dropped_labels.length ? `Loaded, without ${quoted(trial.dropped_labels)}. ${WAY_BACK}` : "Loaded.");
}

async function startOver(server) {
  const blank = el("input", { type: "checkbox" });
  const option = el("label.check", {}, blank, "From random weights, to watch it learn from nothing");
  if (!(await confirmed("Start over?", [warning(await server.reset({ dry_run: true })), option], "Start over"))) return;
  await server.reset({ pretrained: !blank.checked });
  toast(`It has started over. ${WAY_BACK}`);
}

function wayBack({ store, server }) {
  const node = el("div");
  const revert = attempt(async ({ steps, labels }) => {
    const explanation = `It will again have ${holdings(steps, labels)}. What it has now is kept, to go back to in turn.`;
    if (!(await confirmed("Go back?", explanation, "Go back"))) return;
    await server.revert();
    toast("It has gone back.");
  });
  store.watch(
    (state) => statusOf(state)?.previous,
    (previous) => {
      const when = new Date(1000 * previous?.at).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
      refill(node, previous && button(`Go back to ${when}…`, () => revert(previous), { "data-key": "revert" }));
    },
  );
  return node;
}

export function checkpointControls(parts) {
  const { store, server } = parts;
  const save = (everything) =>
    attempt(async () => {
      const { stream } = store.state;
      const response = await send("GET", streamPath(stream, `/checkpoint${query({ everything })}`));
      download(await response.blob(), `${stream}-${everything ? "everything" : "weights"}.safetensors`);
    });
  const onchange = attempt(async () => {
    const [file] = picker.files;
    picker.value = "";
    if (file) await load(server, file);
  });
  const picker = el("input", { type: "file", accept: ".safetensors", hidden: true, onchange });
  return [
    el("p.aside", {}, "“Everything” includes the names and the camera's remembered pictures."),
    el(
      "div.pairs",
      {},
      button("Save weights", singly(save(false))),
      button("Save everything", singly(save(true))),
      button("Load…", () => picker.click()),
      button("Start over…", singly(attempt(() => startOver(server))), { class: "danger" }),
    ),
    wayBack(parts),
    picker,
  ];
}
