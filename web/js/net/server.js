/** Keeps the store in step with the server, and carries out what the user asks of it. */

import { Link, UNTAUGHT, View } from "../state.js";
import { ask, PATIENCE_MS, query, send, streamPath, upload } from "./api.js";
import { readTensors } from "./safetensors.js";

const POLL_MS = 500;
const RETRY_MS = 1000;

const NO_COOKIE =
  "The token is right, but this browser did not keep the sign-in. Allow cookies for this site. " +
  "In a frame of another site, ownflow must be served over HTTPS.";
const STILL_SIGNED_IN = "You are still signed in, because the server did not confirm it. Try again.";

const linkAfter = (error) =>
  ({ 401: { link: Link.SIGNED_OUT }, 403: { link: Link.REFUSED, refusal: error.message } })[error.status] ?? {
    link: Link.OFFLINE,
  };

/** The chosen stream, unless there is none or it has just been removed. A wrong link keeps its name, to be told so. */
function choiceAmong(streams, { stream, streams: before }) {
  const lists = (statuses) => statuses.some(({ name }) => name === stream);
  return stream === null || (lists(before) && !lists(streams)) ? (streams[0]?.name ?? null) : stream;
}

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
    const changes = await this.#look().catch(linkAfter);
    if (turn < this.#shownTurn) return; // A slow answer must not undo what a later one showed.
    this.#shownTurn = turn;
    const { state } = this.#store;
    this.#store.set({ ...changes, stream: choiceAmong(changes.streams ?? state.streams, state) });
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
    if (!status?.size) return { lessons: UNTAUGHT };
    const details = {};
    if (!catalogue) {
      const specs = await get(streamPath(status.name, "/fields"));
      details.catalogue = Object.fromEntries(specs.map((spec) => [spec.name, spec]));
    }
    if (view === View.SINGLE) details.lessons = await get(streamPath(status.name, "/labels"));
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
    const session = await ask("POST", "session", { token });
    this.#store.set({ link: Link.CONNECTING });
    await this.refresh();
    if (this.#store.state.link === Link.SIGNED_OUT) throw new Error(NO_COOKIE);
    return session;
  }

  async signOut() {
    await ask("DELETE", "session", undefined, AbortSignal.timeout(PATIENCE_MS)).catch(({ status }) => {
      if (status !== 401) throw new Error(STILL_SIGNED_IN);
    });
    this.#shownTurn = ++this.#turns;
    this.#store.set({ link: Link.SIGNED_OUT, streams: [], lessons: UNTAUGHT });
  }

  addStream = (stream) => this.#change("POST", "streams", stream);
  editStream = (name, changes) => this.#change("PATCH", streamPath(name), changes);
  removeStream = (name) => this.#change("DELETE", streamPath(name));
  adjust = (changes) => this.editStream(this.#store.state.stream, changes);
  retry = () => this.#change("POST", this.#here("/retry"));
  step = () => this.#change("POST", this.#here("/step"));

  reset = (options) => this.#change("POST", this.#here(`/reset${query(options)}`));
  restore = (file, options, onProgress) => upload(this.#here(`/checkpoint${query(options)}`), file, onProgress);
  revert = () => this.#change("POST", this.#here("/revert"));

  teach = (click) => this.#change("POST", this.#here("/labels"), click);
  outline = async (click) => (await send("POST", this.#here("/outline"), click)).blob();
  forget = (label) => this.#change("DELETE", this.#here(`/labels${query({ label })}`));
  /** The server refuses unless `expect` names what it would take back, so two tabs cannot undo twice. */
  undo = (expect) => this.#change("POST", this.#here(`/labels/undo${query({ expect })}`));
  redo = (expect) => this.#change("POST", this.#here(`/labels/redo${query({ expect })}`));

  timeline = (first, last) => ask("GET", this.#here(`/timeline${query({ first, last })}`));
  probe = (x, y, seq) => ask("GET", this.#here(`/probe${query({ x, y, seq })}`));

  snapshot = async (seq, fields, signal) => {
    const response = await send("GET", this.#here(`/snapshot${query({ seq, fields })}`), undefined, signal);
    return readTensors(await response.arrayBuffer());
  };
}
