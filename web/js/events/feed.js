/** Keeps the store's list of events in step with the server: a page at a time, and live through the socket. */

import { ask, openSocket } from "../net/api.js";
import { Link } from "../state.js";
import { attempt } from "../ui/dialogs.js";
import { FILTERS } from "./address.js";

const PAGE = 48;
const MOST_SHOWN = 480; // Beyond this, new events push the oldest off the page.
const RETRY_MS = 2000;
const OVERVIEW_MS = 10000;

function queryOf({ stream, kind, label, zone, day }) {
  const query = new URLSearchParams(Object.entries({ stream, kind, label, zone }).filter(([, value]) => value));
  if (day) {
    const midnight = new Date(`${day}T00:00`);
    query.set("since", midnight / 1000);
    query.set("until", midnight.setDate(midnight.getDate() + 1) / 1000);
  }
  return query;
}

export class EventFeed {
  #store;
  #socket = null;
  #turn = 0;
  #queue = Promise.resolve();
  #checking = false;

  constructor(store) {
    this.#store = store;
  }

  start() {
    this.#store.watch(
      (state) => FILTERS.map((key) => state[key]),
      () => this.#store.state.link === Link.ONLINE && this.#reload(),
    );
    const look = () => this.#store.state.link === Link.ONLINE && this.#look().catch(() => {});
    setInterval(look, OVERVIEW_MS);
    this.#connect();
  }

  async signIn(token) {
    await ask("POST", "session", { token });
    await this.#connect();
  }

  older = () => this.#inTurn(() => this.#page(this.#store.state.events));

  async remove(id) {
    await ask("DELETE", `events/${id}`);
    this.#store.set({ events: this.#store.state.events.filter((event) => event.id !== id) });
  }

  async markUsual(id, usual) {
    await ask(usual ? "POST" : "DELETE", `events/${id}/usual`);
    this.#amend({ id, usual });
  }

  async #connect() {
    try {
      const session = await ask("GET", "session");
      await this.#look();
      this.#listen(session);
    } catch (error) {
      this.#lost(error.status === 401, error.message);
    }
  }

  #lost(signedOut, trouble) {
    this.#store.set(signedOut ? { link: Link.SIGNED_OUT, events: null, event: null } : { link: Link.OFFLINE, trouble });
    if (!signedOut) setTimeout(() => this.#connect(), RETRY_MS);
  }

  /** The list is read only once the socket is open, so no event falls between the two. */
  #listen(session) {
    this.#socket = openSocket("events/ws");
    this.#socket.onopen = () => {
      this.#store.set({ link: Link.ONLINE, session });
      this.#reload();
    };
    this.#socket.onmessage = ({ data }) => {
      const { phase, id, end, score, clip } = JSON.parse(data);
      if (phase === "start") this.#newer();
      else this.#inTurn(() => this.#amend({ id, end, score, clip }));
    };
    this.#socket.onclose = ({ code, reason }) => this.#lost(code === 4401, reason || "The server does not answer.");
  }

  async #look() {
    this.#store.set({ overview: await ask("GET", "events/overview") });
  }

  /** Changes to the list go one at a time. */
  #inTurn(work) {
    this.#queue = this.#queue.then(attempt(work));
    return this.#queue;
  }

  #reload() {
    this.#turn++;
    this.#inTurn(() => this.#page([]));
  }

  /** Null if the filters have changed meanwhile. */
  async #fetch(bounds) {
    const turn = this.#turn;
    const query = new URLSearchParams([...queryOf(this.#store.state), ...Object.entries(bounds)]);
    const found = await ask("GET", `events?${query}&order=newest&limit=${PAGE}`);
    return turn === this.#turn ? found : null;
  }

  async #page(known) {
    const found = await this.#fetch(known.length ? { before: known.at(-1).id } : {});
    if (found) this.#store.set({ events: [...known, ...found], more: found.length === PAGE });
  }

  /** The server says which of the new events pass the filters. */
  #newer() {
    if (this.#checking) return;
    this.#checking = true;
    this.#inTurn(async () => {
      this.#checking = false;
      const found = await this.#fetch({ after: this.#store.state.events?.[0]?.id ?? 0 });
      if (!found?.length) return;
      const known = found.length === PAGE ? [] : (this.#store.state.events ?? []);
      const events = [...found, ...known].slice(0, Math.max(MOST_SHOWN, known.length));
      const cut = found.length === PAGE || events.length < found.length + known.length;
      this.#store.set({ events, more: this.#store.state.more || cut });
    });
  }

  #amend(changes) {
    const { events } = this.#store.state;
    this.#store.set({ events: events?.map((event) => (event.id === changes.id ? { ...event, ...changes } : event)) });
  }
}
