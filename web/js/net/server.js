/** Keeps the store in step with the server, and carries out what the user asks of it. */

import { Link, statusOf } from "../state.js";
import { ask, streamPath } from "./api.js";

const POLL_MS = 500;
const RETRY_MS = 1000;
const PATIENCE_MS = 8000;

export class Server {
  #store;
  #newestRefresh = 0;
  #clicksOf = null;

  constructor(store) {
    this.#store = store;
  }

  async poll() {
    if (this.#store.state.link !== Link.SIGNED_OUT) await this.refresh();
    setTimeout(() => this.poll(), this.#store.state.link === Link.ONLINE ? POLL_MS : RETRY_MS);
  }

  async refresh() {
    const turn = ++this.#newestRefresh;
    const changes = await this.#look().catch((error) => ({
      link: error.status === 401 ? Link.SIGNED_OUT : Link.OFFLINE,
    }));
    if (turn !== this.#newestRefresh) return; // A slow answer must not undo what a later one showed.
    this.#store.set({ ...changes, stream: this.#store.state.stream ?? changes.streams?.[0]?.name ?? null });
    // These can fail while a learner starts; the next poll asks again.
    if (changes.link === Link.ONLINE) await this.#lookAtStream().catch(() => {});
  }

  async #look() {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const { link, session } = this.#store.state;
    return {
      session: link === Link.ONLINE ? session : await ask("GET", "session", undefined, signal),
      streams: await ask("GET", "streams", undefined, signal),
      link: Link.ONLINE,
    };
  }

  async #lookAtStream() {
    const status = statusOf(this.#store.state);
    if (!status?.size) return;
    if (!this.#store.state.catalogue) {
      const specs = await ask("GET", streamPath(status.name, "/fields"));
      this.#store.set({ catalogue: Object.fromEntries(specs.map((spec) => [spec.name, spec])) });
    }
    const clicksOf = JSON.stringify([status.name, status.labels]);
    if (clicksOf === this.#clicksOf) return;
    this.#store.set({ clicks: (await ask("GET", streamPath(status.name, "/labels"))).clicks });
    this.#clicksOf = clicksOf;
  }

  async #change(method, path, body) {
    const answer = await ask(method, path, body);
    this.#clicksOf = null;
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
    this.#newestRefresh += 1;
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
