/** Chooses the frame to show: the newest while live, or one of the timeline while the view is paused or replays. */

import { Feed } from "../net/feed.js";
import { productOf } from "../net/message.js";
import { clamp, Meter, range } from "../numbers.js";
import { heldFrom, Link, mayReceive, statusOf, View } from "../state.js";
import { History, nameIn } from "./history.js";

export const CAPACITY = 300;
const HORIZON = 4; // A frame's forecasts come from as many frames before it.
const AHEAD = 50; // Frames kept after a pause, to step on into.
const LOOK_BACK = 8;
const LONGEST_WAIT_MS = 500; // Between two frames of a replay.

const release = (frame) => Object.values(frame?.fields ?? {}).forEach((field) => field.close?.());

export class Player {
  history;
  frame = null;
  keys = ["frame"];
  drawn = new Meter();
  /** The seq that the view stands on, or null while it is live. */
  cursor = null;
  #store;
  #server;
  #onProblem;
  #listeners = [];
  #end = null;
  #wantsOneMore = false;
  #decoding = null;
  #stale = false;
  #replay;
  #movedAt = 0;

  constructor(store, server, onProblem) {
    [this.#store, this.#server, this.#onProblem] = [store, server, onProblem];
    this.feed = new Feed((shot) => this.#receive(shot), onProblem);
    store.watch(
      (state) => [state.stream, state.link === Link.SIGNED_OUT],
      () => this.#startOver(),
    );
    store.watch(
      (state) => statusOf(state)?.held.length === 0,
      (emptied) => emptied && this.#startOver(),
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

  /** The first and last frame of the timeline: those for which the server still has every field. */
  get span() {
    const last = this.#end ?? this.history.newest?.seq ?? 0;
    const [held] = statusOf(this.#store.state)?.held.findLast(([first]) => first <= last) ?? [last];
    const first = Math.max(last - CAPACITY + 1, held > 1 ? held + HORIZON : held);
    return [Math.min(first, this.cursor ?? last), last];
  }

  isHeld = (seq) => heldFrom(this.#store.state, seq) === seq;

  pause() {
    if (this.frame)
      this.#moveTo(this.cursor === null || this.#store.state.replaying ? this.frame.shot.seq : this.cursor);
  }

  resume() {
    this.#moveTo(null);
  }

  /** Replays the rest of the timeline, or from its end goes live. */
  play() {
    if (this.cursor === null || this.cursor === this.#end) this.resume();
    else this.#moveTo(this.cursor, true);
  }

  /** Keeps the view on this frame until `work` is done. */
  async standStill(work) {
    const wasLive = this.cursor === null;
    this.pause();
    const { cursor } = this;
    try {
      return await work();
    } finally {
      if (wasLive && this.cursor === cursor) this.resume();
    }
  }

  /** Resolves when the frame is on show. */
  async seek(seq) {
    if (this.frame) await this.#moveTo(clamp(seq, ...this.span));
  }

  /** Moves by some frames. Past the newest, it waits for one more from the stream, and returns true. */
  step(by) {
    this.pause();
    if (this.cursor === null) return false;
    const { seq: newest } = this.history.newest;
    const wanted = clamp(this.cursor + by, this.span[0], newest);
    if (by > 0 && wanted === this.cursor) return (this.#wantsOneMore = true);
    const next = wanted <= this.#end ? wanted : Math.min(heldFrom(this.#store.state, wanted) ?? newest, newest);
    if (next > wanted) this.#onProblem(`The frames before #${next} were not kept, so the view has skipped them.`);
    this.#moveTo(next);
    return false;
  }

  #moveTo(seq, replaying = false) {
    clearTimeout(this.#replay);
    this.#movedAt = performance.now();
    this.#wantsOneMore = false;
    this.cursor = seq;
    this.#end = seq && Math.max(seq, this.#end ?? this.history.newest.seq);
    this.feed.hold(seq && this.#kept());
    this.#store.set({ live: seq === null, replaying });
    return this.#refresh();
  }

  #kept() {
    const end = this.#end ?? this.history.newest.seq;
    return [Math.max(1, end - CAPACITY - HORIZON + 1), end + AHEAD];
  }

  #startOver() {
    this.history = new History(this.#server);
    this.#present(null);
    this.resume();
  }

  /** A paused view keeps its socket, even in a hidden tab, since the server holds frames only while it is open. */
  #subscribe() {
    const { state } = this.#store;
    const showing = mayReceive(state) && state.view !== View.CAMERAS;
    const wanted = statusOf(state) && state.catalogue && (state.live ? showing : state.link === Link.ONLINE);
    const names = new Set([...(state.live ? this.keys.map(nameIn) : []), "gauges.json"]);
    this.feed.want(wanted ? state.stream : null, [...names].map(productOf));
  }

  #receive(shot) {
    if (this.history.isBrokenBy(shot)) this.#startOver();
    this.history.add(shot);
    this.history.keep(...this.#kept());
    if (this.#wantsOneMore && shot.seq > this.cursor) this.#moveTo(this.cursor + 1);
    else if ((this.cursor ?? shot.seq) === shot.seq) this.#refresh();
  }

  get #isFlowing() {
    return this.cursor === null && statusOf(this.#store.state)?.state === "running";
  }

  /** On a slow link the forecast of the newest frame may have been skipped, so prefer a recent whole one. */
  #choose() {
    const { newest } = this.history;
    if (!this.#isFlowing) return this.cursor ?? newest?.seq;
    const recent = newest ? range(LOOK_BACK).map((back) => newest.seq - back) : [];
    const isWhole = (seq) => seq > this.frame?.shot.seq && this.keys.every((key) => this.history.find(key, seq));
    return recent.find(isWhole) ?? newest?.seq;
  }

  #refresh() {
    this.#stale = true;
    return (this.#decoding ??= this.#catchUp());
  }

  async #catchUp() {
    while (this.#stale) {
      this.#stale = false;
      await this.#decode().catch((error) => this.#onProblem(error.message));
      await new Promise(requestAnimationFrame);
    }
    this.#decoding = null;
  }

  async #decode() {
    const { history, keys } = this;
    const seq = this.#choose();
    if (!seq) return;
    const trails = keys.includes("tracks.json") && !this.#isFlowing && history.completeTrails(seq, this.isHeld);
    await Promise.allSettled([history.complete(seq, keys, this.isHeld), trails]); // The picture says what it lacks.
    const frame = await history.decode(seq, keys);
    if (history !== this.history || (this.cursor ?? seq) !== seq) release(frame);
    else if (frame) this.#present(frame);
    else if (this.cursor !== null && seq !== this.frame?.shot.seq) {
      this.#onProblem(`Frame #${seq} could not be fetched from the server.`);
      this.#moveTo(this.frame?.shot.seq ?? null);
    }
  }

  #present(frame) {
    if (frame && frame.shot.seq !== this.frame?.shot.seq) this.drawn.add();
    release(this.frame);
    this.frame = frame;
    for (const listener of this.#listeners) listener(frame);
    if (frame && this.#store.state.replaying) this.#replayAfter(frame.shot);
  }

  #replayAfter({ seq, dt }) {
    const wait = Math.min(1000 * dt, LONGEST_WAIT_MS) - (performance.now() - this.#movedAt);
    clearTimeout(this.#replay);
    this.#replay = setTimeout(() => (seq < this.#end ? this.#moveTo(seq + 1, true) : this.#moveTo(seq)), wait);
  }
}
