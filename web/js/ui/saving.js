/** Saves what is on show: as a picture, as a clip, or as the exact arrays. */

import { el, refill } from "../dom.js";
import { nameIn } from "../frames/history.js";
import { send, streamPath } from "../net/api.js";
import { readShot } from "../net/message.js";
import { View } from "../state.js";
import { attempt, openDialog, toast } from "./dialogs.js";
import { button, iconButton } from "./widgets.js";

const CLIP_TYPES = ["video/mp4;codecs=avc1", "video/webm;codecs=vp8", "video/mp4"];
const CLIP_BITS_PER_SECOND = 6e6;
const LONGEST_CLIP_MS = 5 * 60_000;
const SHEET_COLUMNS = 4;

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The grid's tiles on one canvas, each with its title. */
function drawSheet(sheet, tiles) {
  const { width, height } = tiles[0].canvas;
  const [columns, line] = [Math.min(SHEET_COLUMNS, tiles.length), Math.round(width / 10)];
  Object.assign(sheet, { width: columns * width, height: Math.ceil(tiles.length / columns) * (height + line) });
  const pen = sheet.getContext("2d");
  pen.fillRect(0, 0, sheet.width, sheet.height);
  Object.assign(pen, { fillStyle: "#fff", font: `${line / 2}px Inter, system-ui, sans-serif`, textBaseline: "middle" });
  tiles.forEach(({ canvas, title }, index) => {
    const [left, top] = [(index % columns) * width, Math.floor(index / columns) * (height + line)];
    pen.drawImage(canvas, left, top);
    pen.fillText(title, left + line / 4, top + height + line / 2);
  });
  return sheet;
}

export class Saver {
  node = el("span.saver");
  #parts;
  #stage;
  #grid;
  #recorder = null;
  #film = null;

  constructor(parts, stage, grid) {
    const { store, player } = parts;
    [this.#parts, this.#stage, this.#grid] = [parts, stage, grid];
    store.watch(
      (state) => state.recording,
      (recording) =>
        refill(
          this.node,
          recording
            ? button("Stop recording", this.clip, { class: "danger small", "data-key": "save" })
            : iconButton("save", "Save", () => this.#offer(), { "data-key": "save" }),
        ),
    );
    store.watch(
      (state) => [state.view, state.stream, state.link],
      () => this.#recorder?.stop(),
    );
    player.onFrame((frame) => frame && this.#recorder && this.#expose());
  }

  #offer() {
    const choice = (title, detail, action) =>
      button([el("b", {}, title), el("small", {}, detail)], () => (dialog.close(), action()), { class: "choice" });
    const dialog = openDialog("Save", [
      choice("Picture", "What is on show now, as a PNG.", this.picture),
      choice("Clip", "Records what is on show until you stop it.", this.clip),
      choice("Arrays", "The exact numbers of the fields on show, for the newest frame.", () => this.arrays(false)),
      choice("Every array", "The exact numbers of all fields, for the newest frame.", () => this.arrays(true)),
    ]);
  }

  #view() {
    const { store, player } = this.#parts;
    if (!player.frame || store.state.view === View.CAMERAS) throw new Error("There is no picture to save yet.");
    return store.state.view === View.GRID ? drawSheet(el("canvas"), this.#grid.shown) : this.#stage.canvas;
  }

  #name() {
    const { state } = this.#parts.store;
    const what = state.view === View.GRID ? "fields" : this.#stage.canvas.dataset.overlay || "video";
    return `${state.stream}-${what}-${this.#parts.player.frame.shot.seq}`;
  }

  picture = attempt(() => {
    const [canvas, name] = [this.#view(), this.#name()];
    canvas.toBlob((png) => download(png, `${name}.png`));
  });

  clip = attempt(() => {
    if (this.#recorder) return this.#recorder.stop();
    const [{ width, height }, name] = [this.#view(), this.#name()];
    // The clip has a canvas of its own, since encoders want even sides that never change.
    this.#film = el("canvas", { width: width & ~1, height: height & ~1 });
    const mimeType = CLIP_TYPES.find((type) => MediaRecorder.isTypeSupported(type));
    const recorder = new MediaRecorder(this.#film.captureStream(), {
      mimeType,
      videoBitsPerSecond: CLIP_BITS_PER_SECOND,
    });
    const limit = setTimeout(() => recorder.stop(), LONGEST_CLIP_MS);
    recorder.ondataavailable = ({ data }) => {
      if (data.size) download(data, `${name}.${mimeType.includes("mp4") ? "mp4" : "webm"}`);
      else toast("Nothing was recorded: no frame came in that time.");
    };
    recorder.onstop = () => {
      clearTimeout(limit);
      this.#recorder = null;
      this.#parts.store.set({ recording: false });
    };
    recorder.start();
    this.#recorder = recorder;
    this.#expose();
    return this.#parts.store.set({ recording: true });
  });

  #expose() {
    this.#film.getContext("2d").drawImage(this.#view(), 0, 0, this.#film.width, this.#film.height);
  }

  arrays = attempt(async (everything) => {
    const { store, player } = this.#parts;
    const { stream, catalogue } = store.state;
    const fields = new Set(everything ? Object.keys(catalogue ?? {}) : player.keys.map(nameIn));
    const response = await send("GET", streamPath(stream, `/snapshot?${new URLSearchParams({ fields: [...fields] })}`));
    const buffer = await response.arrayBuffer();
    const { seq } = readShot(buffer);
    download(new Blob([buffer]), `${stream}-${seq}.safetensors`);
    toast(`Saved frame ${seq}. Read it with safetensors.numpy.load_file.`);
  });
}
