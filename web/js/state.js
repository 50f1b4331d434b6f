/** What the page shows, held in one place, and the questions that components ask of it. */

export const Link = Object.freeze({
  CONNECTING: "connecting",
  ONLINE: "online",
  OFFLINE: "offline",
  SIGNED_OUT: "signed-out",
});
export const View = Object.freeze({ SINGLE: "single", GRID: "grid", CAMERAS: "cameras" });
export const Tool = Object.freeze({ TEACH: "teach", IGNORE: "ignore" });

export const INITIAL = Object.freeze({
  // Kept in the address.
  stream: null,
  view: View.SINGLE,
  overlay: "flow",
  strength: 85,
  outlines: true,
  theme: null,
  choices: {},
  // Told by the server.
  link: Link.CONNECTING,
  session: null,
  streams: [],
  catalogue: null,
  clicks: [],
  // This tab's own.
  live: true,
  visible: true,
  tool: Tool.TEACH,
  sharing: null,
  recording: false,
});

export class Store {
  #checks = [];

  constructor(state) {
    this.state = state;
  }

  set(changes) {
    this.state = { ...this.state, ...changes };
    for (const check of this.#checks) check();
  }

  /** Calls `react` now, and again after every change. */
  onChange(react) {
    this.#checks.push(react);
    react();
  }

  /** Calls `react` now, and again whenever the JSON value that `select` picks from the state changes. */
  watch(select, react) {
    let last;
    this.onChange(() => {
      const value = select(this.state);
      const text = JSON.stringify([value]);
      if (text === last) return;
      last = text;
      react(value);
    });
  }
}

export const statusOf = (state) => state.streams.find((status) => status.name === state.stream) ?? null;

export const mayControl = (state) => state.link === Link.ONLINE && state.session.access === "full";

export const mayReceive = (state) => state.link === Link.ONLINE && state.visible;

/** The taught things, without the background and the gaps that removed labels leave. */
export const thingsOf = (state) =>
  (statusOf(state)?.labels ?? [])
    .map((name, index) => ({ name, index }))
    .filter(({ name, index }) => index > 0 && name !== null);
