/** Keeps the store in step with the server, and carries out what the user asks of it. */

import { Link, View } from "../state.js";
import { ask, streamPath } from "./api.js";

const POLL_MS = 500;
const RETRY_MS = 1000;
const PATIENCE_MS = 8000;

export class Server {
  #store;
  #turns = 0;
  #shownTurn = 0;

  constructor(store) {
    this.#store = store;
  }

  async poll() {
    if (this.#store.state.link !== Link.SIGNED_OUT) await this.refresh();
    setTimeout(() => this.poll(), this.#store.state.link === Link.ONLINE ? POLL_MS : RETRY_MS);
  }

  async refresh() {
    const turn = ++this.#turns;
    const changes = await this.#look().catch((error) => ({
      link: error.status === 401 ? Link.SIGNED_OUT : Link.OFFLINE,
    }));
    if (turn < this.#shownTurn) return; // A slow answer must not undo what a later one showed.
    this.#shownTurn = turn;
    this.#store.set({ ...changes, stream: this.#store.state.stream ?? changes.streams?.[0]?.name ?? null });
  }

  async #look() {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const get = (path) => ask("GET", path, undefined, signal);
    const session = this.#store.state.link === Link.ONLINE ? this.#store.state.session : await get("session");
    const streams = await get("streams");
    // The stream may be removed at any moment, which says nothing about the link.
    const details = await this.#lookAtStream(streams, get).catch(() => ({}));
    return { link: Link.ONLINE, session, streams, ...details };
  }

  async #lookAtStream(streams, get) {
    const { stream, catalogue, view } = this.#store.state;
    const status = stream === null ? streams[0] : streams.find(({ name }) => name === stream);
    if (!status?.size) return { clicks: [] };
    const details = {};
    if (!catalogue) {
      const specs = await get(streamPath(status.name, "/fields"));
      details.catalogue = Object.fromEntries(specs.map((spec) => [spec.name, spec]));
    }
    if (view === View.SINGLE) details.clicks = (await get(streamPath(status.name, "/labels"))).clicks;
    return details;
  }

  async #change(method, path, body) {
    const answer = await ask(method, path, body);
    await this.refresh();
    return answer;
  }

  #here(rest) {
    return streamPath(this.#store.state.stream, rest);
  }

  async signIn(token) {
    await ask("POST", "session", { token });
    this.#store.set({ link: Link.CONNECTING });
    await this.refresh();
  }

  async signOut() {
    this.#shownTurn = ++this.#turns;
    this.#store.set({ link: Link.SIGNED_OUT, streams: [], clicks: [] });
    await ask("DELETE", "session");
  }

  addStream = (stream) => this.#change("POST", "streams", stream);
  removeStream = (name) => this.#change("DELETE", streamPath(name));
  adjust = (changes) => this.#change("PATCH", this.#here(), changes);
  step = () => this.#change("POST", this.#here("/step"));
  reset = (pretrained) => this.#change("POST", this.#here(`/reset?pretrained=${pretrained}`));
  restore = (file) => this.#change("PUT", this.#here("/checkpoint"), file);
  teach = (click) => this.#change("POST", this.#here("/labels"), click);
  undo = () => this.#change("POST", this.#here("/labels/undo"));
  forget = (label) => this.#change("DELETE", this.#here(`/labels?${new URLSearchParams({ label })}`));
  hold = (seq) => ask("POST", this.#here("/hold"), { seq });
  probe = (x, y) => ask("GET", this.#here(`/probe?${new URLSearchParams({ x, y })}`));
}
