/** What the page shows, held in one place, and the questions that components ask of it. */

export const Link = Object.freeze({
  CONNECTING: "connecting",
  ONLINE: "online",
  OFFLINE: "offline",
  REFUSED: "refused",
  SIGNED_OUT: "signed-out",
});
export const View = Object.freeze({ SINGLE: "single", GRID: "grid", CAMERAS: "cameras" });
export const Tool = Object.freeze({ TEACH: "teach", IGNORE: "ignore", ZONE: "zone" });

export const BACKGROUND = "background";
export const UNTAUGHT = Object.freeze({ clicks: [], undoable: null, redoable: null, pending: false });

export const INITIAL = Object.freeze({
  // Kept in the address.
  stream: null,
  view: View.SINGLE,
  overlay: "tracks",
  strength: 85,
  outlines: true,
  theme: null,
  choices: {},
  // Told by the server.
  link: Link.CONNECTING,
  refusal: null,
  session: null,
  streams: [],
  catalogue: null,
  lessons: UNTAUGHT,
  events: [],
  zones: [],
  counts: null,
  // This tab's own.
  live: true,
  replaying: false,
  visible: true,
  tool: Tool.TEACH,
  sketch: null,
  naming: null,
  span: "hour",
  sharing: null,
  recording: false,
  dismissed: [],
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

/** The stream whose side panel is on show, or null. */
export const panelStream = (state) =>
  mayReceive(state) && state.view === View.SINGLE && statusOf(state) ? state.stream : null;

/** The first frame from `seq` on that the server holds. Its last run of frames has grown since it was told. */
export function heldFrom(state, seq) {
  const runs = statusOf(state)?.held ?? [];
  const run = runs.find(([, last]) => seq <= last) ?? runs.at(-1);
  return run ? Math.max(run[0], seq) : null;
}

/** The taught things, without the background and the gaps that removed labels leave. */
export const thingsOf = (state) =>
  (statusOf(state)?.labels ?? [])
    .map((name, index) => ({ name, index }))
    .filter(({ name, index }) => index > 0 && name !== null);
