/** Chooses the frame to show: the newest while live, or one from the history while the view is paused. */

import { Feed } from "../net/feed.js";
import { clamp, Meter } from "../numbers.js";
import { Link, mayReceive, statusOf, View } from "../state.js";
import { History, nameIn } from "./history.js";

const LOOK_BACK = 8;

const release = (frame) => Object.values(frame?.fields ?? {}).forEach((field) => field.close());

export class Player {
  history = new History();
  frame = null;
  keys = ["frame"];
  drawn = new Meter();
  #store;
  #onProblem;
  #listeners = [];
  #subscription = "";
  #cursor = null;
  #wantsOneMore = false;
  #decoding = false;
  #stale = false;

  constructor(store, onProblem) {
    this.#store = store;
    this.#onProblem = onProblem;
    this.feed = new Feed((shot) => this.#receive(shot), onProblem);
    store.watch(
      (state) => [state.stream, state.link === Link.SIGNED_OUT],
      () => this.#startOver(),
    );
    store.onChange(() => this.#subscribe());
  }

  onFrame(listener) {
    this.#listeners.push(listener);
  }

  /** Sets the keys that the page shows now. Nothing else is asked for or decoded. */
  show(keys) {
    this.keys = [...new Set(["frame", ...keys])];
    this.#subscribe();
    this.#refresh();
  }

  /** How many shots the one on show lies behind the newest. */
  get behind() {
    const { shots } = this.history;
    return this.#cursor ? shots.length - 1 - shots.indexOf(this.#cursor) : 0;
  }

  pause() {
    if (!this.#cursor && this.frame) this.#moveTo(this.frame.shot);
  }

  resume() {
    this.#wantsOneMore = false;
    this.#moveTo(null);
  }

  seek(behind) {
    const { shots } = this.history;
    if (shots.length) this.#moveTo(shots.at(-1 - clamp(behind, 0, shots.length - 1)));
  }

  /** Moves by some shots. Past the newest, it waits for one more from the stream, and returns true. */
  step(by) {
    this.pause();
    this.#wantsOneMore = this.behind < by;
    this.seek(this.behind - by);
    return this.#wantsOneMore;
  }

  #moveTo(shot) {
    this.#cursor = shot;
    this.#store.set({ live: shot === null });
    this.#refresh();
  }

  #startOver() {
    this.history = new History();
    this.#present(null);
    this.resume();
  }

  #subscribe() {
    const { state } = this.#store;
    const status = statusOf(state);
    const listening = state.live || this.#wantsOneMore || status?.paused;
    const wanted = listening && status && state.catalogue && mayReceive(state) && state.view !== View.CAMERAS;
    const names = [...new Set(this.keys.map((key) => `${nameIn(key)}.packed`)), "gauges.json"];
    if (this.keys.includes("labels")) names.push("objects.json");
    const subscription = wanted ? `${state.stream} ${names}` : "";
    if (subscription === this.#subscription) return;
    this.#subscription = subscription;
    this.feed.want(wanted ? state.stream : null, names);
  }

  #receive(shot) {
    const repeat = this.history.repeats(shot);
    if (this.#cursor && !repeat && !this.#wantsOneMore) return;
    this.history.add(shot);
    if (this.#wantsOneMore && !repeat) {
      this.#wantsOneMore = false;
      this.#moveTo(shot);
    } else {
      this.#refresh();
    }
  }

  /** On a slow link the forecast of the newest frame may have been skipped, so prefer a recent whole one. */
  #choose() {
    if (this.#cursor) return this.#cursor;
    const { history } = this;
    if (statusOf(this.#store.state)?.state !== "running") return history.newest;
    const isWhole = (shot) => this.keys.every((key) => history.bytesOf(shot, key));
    return history.shots.slice(-LOOK_BACK).findLast(isWhole) ?? history.newest;
  }

  async #refresh() {
    this.#stale = true;
    if (this.#decoding) return;
    this.#decoding = true;
    while (this.#stale) {
      this.#stale = false;
      await this.#decode().catch((error) => this.#onProblem(error.message));
      await new Promise(requestAnimationFrame);
    }
    this.#decoding = false;
  }

  async #decode() {
    const { history } = this;
    const shot = this.#choose();
    if (!shot) return;
    const frame = await history.decode(shot, this.keys);
    const overtaken = history !== this.history || (this.#cursor && this.#cursor !== shot);
    if (overtaken) release(frame);
    else this.#present(frame);
  }

  #present(frame) {
    if (frame && frame.shot !== this.frame?.shot) this.drawn.add();
    release(this.frame);
    this.frame = frame;
    for (const listener of this.#listeners) listener(frame);
  }
}
