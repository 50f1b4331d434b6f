/** All cameras at a glance, and adding one. */

import { el, refill, setText } from "../dom.js";
import { unpack } from "../frames/field.js";
import { Feed } from "../net/feed.js";
import { counted, perSecond } from "../numbers.js";
import { Link, mayControl, mayReceive, View } from "../state.js";
import { badge, conditionOf } from "./condition.js";
import { attempt, complain, confirmed } from "./dialogs.js";
import { icon } from "./icons.js";
import { form, iconButton, labelled } from "./widgets.js";

const THUMBNAIL_REST_MS = 400; // With two messages under way, about five pictures a second.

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
  #receiving = false;
  #name;
  #store;
  #remove;

  constructor(name, { store, server }) {
    [this.#name, this.#store] = [name, store];
    const remove = attempt(async () => {
      if (
        await confirmed(`Remove “${name}”?`, "What it has learned is set aside on the server, not deleted.", "Remove")
      )
        await server.removeStream(name);
    });
    const open = { "aria-label": `Open ${name}`, onclick: () => store.set({ stream: name, view: View.SINGLE }) };
    this.#remove = iconButton("close", `Remove ${name}`, remove);
    this.node = el(
      "article.card",
      {},
      el("button.tile", open, this.#canvas),
      el("header", {}, el("h2.name", {}, name), this.#badge, this.#remove),
      this.#source,
      this.#detail,
    );
    this.#watcher.observe(this.node);
  }

  update() {
    const { state } = this.#store;
    const status = state.streams.find(({ name }) => name === this.#name);
    const wanted = this.#onScreen && mayReceive(state) && status !== undefined;
    if (wanted !== this.#receiving) this.#feed.want(wanted ? this.#name : null, ["frame.packed"]);
    this.#receiving = wanted;
    if (!status) return;
    const condition = conditionOf(state, this.#name);
    const progress = `${perSecond(status.learner_rate)} fps · ${counted(status.steps, "frame")} learned`;
    this.node.classList.toggle("stale", Boolean(condition.title));
    this.#remove.hidden = !mayControl(state);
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
    const picture = await unpack(shot.packed.get("frame"));
    Object.assign(this.#canvas, { width: picture.width, height: picture.height });
    this.#canvas.getContext("2d").drawImage(picture.bitmap, 0, 0);
    this.#canvas.dataset.seq = shot.seq;
    picture.close();
  }
}

function addForm({ store, server, camera }) {
  const input = (name, properties) => el("input", { name, autocomplete: "off", spellcheck: "false", ...properties });

  /** The browser stream of that name, which is added unless it is there from an earlier visit. */
  async function browserStream(name = "this-device") {
    const known = store.state.streams.some((status) => status.name === name && status.kind === "browser");
    if (!known) await server.addStream({ name, source: "browser" });
    return name;
  }

  async function add(values, submitter) {
    const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
    const device = submitter?.value === "device";
    const stream = device ? await camera.start(() => browserStream(given.name)) : (await server.addStream(given)).name;
    node.reset();
    store.set({ stream, view: View.SINGLE });
  }

  const node = form(
    add,
    el("h2", {}, "Add a camera"),
    labelled("Address", input("source", { required: true, placeholder: "rtsp://…, http://…, or demo" })),
    labelled("Name", input("name", { placeholder: "optional" })),
    el(
      "div.pairs",
      {},
      labelled("User", input("user", { placeholder: "optional" })),
      labelled(
        "Password",
        input("password", { type: "password", autocomplete: "new-password", placeholder: "optional" }),
      ),
    ),
    el(
      "div.row.wrap",
      {},
      el("button.primary", {}, "Add"),
      el("button", { value: "device", formnovalidate: true }, icon("camera"), "Use this device's camera"),
    ),
  );
  node.classList.add("card");
  return node;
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
