/** All cameras at a glance, and adding one. */

import { el, refill, setText } from "../dom.js";
import { unpack } from "../frames/field.js";
import { Feed } from "../net/feed.js";
import { counted, perSecond } from "../numbers.js";
import { Link, mayControl, mayReceive, View } from "../state.js";
import { addForm, editCamera } from "./camera-forms.js";
import { badge, conditionOf } from "./condition.js";
import { attempt, complain, confirmed } from "./dialogs.js";
import { iconButton } from "./widgets.js";

const THUMBNAIL_REST_MS = 400; // With two messages under way, about five pictures a second.
const SET_ASIDE =
  "What it has learned is set aside on the server, not deleted. Its events and their pictures are deleted.";
const RETURNS =
  "It is in the server's command or settings, so it comes back at the next start, with what it has learned.";

class Card {
  #canvas = el("canvas");
  #badge = el("span");
  #detail = el("small");
  #source = el("small.name");
  #feed = new Feed(
    attempt((shot) => this.#draw(shot)),
    complain,
    THUMBNAIL_REST_MS,
  );
  #watcher = new IntersectionObserver((entries) => {
    this.#onScreen = entries.at(-1).isIntersecting;
    this.update();
  });
  #onScreen = false;
  #name;
  #store;
  #edit;
  #remove;

  constructor(name, { store, server }) {
    [this.#name, this.#store] = [name, store];
    const remove = attempt(async () => {
      const { origin } = this.#status;
      if (await confirmed(`Remove “${name}”?`, origin === "config" ? RETURNS : SET_ASIDE, "Remove"))
        await server.removeStream(name);
    });
    const open = { "aria-label": `Open ${name}`, onclick: () => store.set({ stream: name, view: View.SINGLE }) };
    this.#edit = iconButton("edit", `Edit ${name}`, () => editCamera(server, this.#status));
    this.#remove = iconButton("close", `Remove ${name}`, remove);
    this.node = el(
      "article.card",
      {},
      el("button.tile", open, this.#canvas),
      el("header", {}, el("h2.name", {}, name), this.#badge, this.#edit, this.#remove),
      this.#source,
      this.#detail,
    );
    this.#watcher.observe(this.node);
  }

  get #status() {
    return this.#store.state.streams.find(({ name }) => name === this.#name);
  }

  update() {
    const { state } = this.#store;
    const status = this.#status;
    const wanted = this.#onScreen && mayReceive(state) && status !== undefined;
    this.#feed.want(wanted ? this.#name : null, ["frame.packed"]);
    if (!status) return;
    const condition = conditionOf(state, this.#name);
    const progress = `${perSecond(status.learner_rate)} fps · ${counted(status.steps, "frame")} learned`;
    this.node.classList.toggle("stale", Boolean(condition.title));
    this.#remove.hidden = !mayControl(state);
    this.#edit.hidden = !mayControl(state) || status.kind !== "network";
    if (!status.held.length) this.#canvas.getContext("2d").reset();
    refill(this.#badge, badge(condition));
    setText(this.#source, status.source);
    setText(this.#detail, condition.title ? condition.detail || condition.title : progress);
  }

  close() {
    this.#watcher.disconnect();
    this.#feed.want(null);
    this.node.remove();
  }

  async #draw(shot) {
    const picture = await unpack(shot.products.get("frame.packed"));
    Object.assign(this.#canvas, { width: picture.width, height: picture.height });
    this.#canvas.getContext("2d").drawImage(picture.bitmap, 0, 0);
    this.#canvas.dataset.seq = shot.seq;
    picture.close();
  }
}

export function mountCameras(node, parts) {
  const cards = new Map();
  const adder = addForm(parts);
  const empty = el("p.aside");
  node.append(adder, empty);
  parts.store.onChange(() => {
    const { state } = parts.store;
    const names = state.link === Link.SIGNED_OUT ? [] : state.streams.map(({ name }) => name);
    for (const [name, card] of cards) {
      if (names.includes(name)) continue;
      card.close();
      cards.delete(name);
    }
    for (const name of names.filter((listed) => !cards.has(listed))) {
      cards.set(name, new Card(name, parts));
      adder.before(cards.get(name).node);
    }
    for (const card of cards.values()) card.update();
    adder.hidden = !mayControl(state);
    setText(empty, adder.hidden && !cards.size ? (conditionOf(state, null).title ?? "") : "");
  });
}
