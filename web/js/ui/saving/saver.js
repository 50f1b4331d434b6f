/** Saves what is on show: as a picture, as a clip, or as the arrays behind it. */

import { el, refill } from "../../dom.js";
import { statusOf, View } from "../../state.js";
import { attempt, closing, openDialog, toast } from "../dialogs.js";
import { button, iconButton } from "../widgets.js";
import { arraysOf } from "./arrays.js";
import { Clip } from "./clip.js";
import { download } from "./download.js";
import { drawSheet } from "./sheet.js";

const LINGER_MS = 500; // On a replay's last frame, so that the encoder gets it.

export class Saver {
  node = el("span.saver");
  #parts;
  #stage;
  #grid;
  #clip = null;
  #replayed = false;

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
            : iconButton("save", "Save", this.#offer, { "data-key": "save" }),
        ),
    );
    store.watch(
      (state) => [state.view, state.stream, state.link],
      () => this.#clip?.stop(),
    );
    store.watch(
      (state) => state.replaying,
      (replaying) => !replaying && this.#replayed && setTimeout((clip) => clip?.stop(), LINGER_MS, this.#clip),
    );
    player.onFrame((frame) => frame && this.#clip?.show(this.#sheet()));
  }

  /** The view stands still meanwhile, so that what is saved is what was seen. */
  #offer = attempt(async () => {
    const still = this.#isStill();
    const choices = [
      ["Picture", "What is on show, with its legend, as a PNG.", this.picture],
      ["Clip", still ? "Replays the timeline, and records that." : "Records what is on show until you stop it."],
      ["Arrays", "The numbers of the fields on show, for this frame.", () => this.#arrays(false)],
      ["Every array", "The numbers of all fields, for this frame.", () => this.#arrays(true)],
    ];
    const chosen = await this.#parts.player.standStill(async () => {
      const choice = ([title, detail]) =>
        button([el("b", {}, title), el("small", {}, detail)], () => dialog.close(title), { class: "choice" });
      const dialog = openDialog("Save", choices.map(choice));
      const answer = await closing(dialog);
      await choices.find(([title]) => title === answer)?.[2]?.();
      return answer;
    });
    if (chosen === "Clip") await this.clip();
  });

  #isStill() {
    const { state } = this.#parts.store;
    return !state.live || statusOf(state)?.state !== "running";
  }

  #seq() {
    const { store, player } = this.#parts;
    if (!player.frame || store.state.view === View.CAMERAS) throw new Error("There is no picture to save yet.");
    return player.frame.shot.seq;
  }

  #sheet() {
    const { view, stream } = this.#parts.store.state;
    const seq = this.#seq();
    const pictures = (view === View.GRID ? this.#grid : this.#stage).pictures;
    return drawSheet(pictures.with(0, { ...pictures[0], title: `${pictures[0].title} · ${stream} · #${seq}` }));
  }

  #name() {
    const { view, stream } = this.#parts.store.state;
    return `${stream}-${view === View.GRID ? "fields" : this.#stage.canvas.dataset.overlay || "video"}-${this.#seq()}`;
  }

  picture = attempt(() => {
    const name = this.#name();
    this.#sheet().toBlob((png) => download(png, `${name}.png`));
  });

  /** A still view is replayed: from its frame on, or if that is the last, from the start of the timeline. */
  clip = attempt(async () => {
    const { store, player } = this.#parts;
    if (this.#clip) return this.#clip.stop();
    const [first, last] = player.span;
    this.#replayed = this.#isStill() && first < last;
    if (this.#replayed && this.#seq() === last) await player.seek(first);
    const name = this.#name();
    this.#clip ??= new Clip(this.#sheet(), (recording, extension) => {
      this.#clip = null;
      store.set({ recording: false });
      if (recording.size) download(recording, `${name}.${extension}`);
      else toast("The clip was too short to save. Record for a little longer.");
    });
    if (this.#replayed) player.play();
    return store.set({ recording: true });
  });

  async #arrays(everything) {
    const { store, player, server } = this.#parts;
    const { stream, catalogue } = store.state;
    const seq = this.#seq();
    const keys = [...Object.keys(player.frame.fields), ...(everything ? Object.keys(catalogue) : [])];
    download(await arraysOf(server, seq, keys), `${stream}-${seq}.safetensors`);
    toast(`Saved frame #${seq}. Read it with safetensors.numpy.load_file.`);
  }
}
