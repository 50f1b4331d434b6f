import { el, refill } from "../dom.js";
import { Link, View } from "../state.js";
import { badge, viewCondition } from "./condition.js";
import { attempt } from "./dialogs.js";
import { icon } from "./icons.js";
import { showHelp } from "./keyboard.js";
import { eventsAddress } from "./latest-events.js";
import { toggleTheme } from "./theme.js";
import { button, checkRadio, iconButton, segmented, select } from "./widgets.js";

const VIEWS = [
  [View.SINGLE, "Overlay"],
  [View.GRID, "All fields"],
  [View.CAMERAS, "Cameras"],
];

export function mountTopbar(node, { store, server, camera }) {
  const [picker, badges, account] = [el("div.picker"), el("div.badges"), el("span")];
  const views = segmented("View", VIEWS, store.state.view, (view) => store.set({ view }));
  const theme = iconButton("theme", "Light or dark", () => toggleTheme(store));
  const events = el("a.elsewhere", {}, "Events");
  node.append(
    el("h1", {}, el("img", { src: "icon.svg", alt: "" }), el("span", {}, "ownflow")),
    picker,
    badges,
    el("div.places", {}, views, events),
    el("div.tools", {}, theme, iconButton("help", "Help", showHelp), account),
  );

  store.watch(
    (state) => state.view,
    (view) => checkRadio(views, view),
  );
  store.watch(
    (state) => state.theme,
    (chosen) => (events.href = eventsAddress({ theme: chosen })),
  );
  store.watch(
    ({ streams, stream }) => [streams.map(({ name }) => name), stream],
    ([names, chosen]) => {
      const listed = chosen === null || names.includes(chosen) ? names : [chosen, ...names];
      const choices = listed.map((name) => [name, name]);
      refill(picker, names.length > 0 && select("Camera", choices, chosen, (stream) => store.set({ stream })));
    },
  );
  store.watch(
    (state) => [viewCondition(state), state.link === Link.ONLINE && state.session.access, state.sharing],
    ([condition, access, sharing]) =>
      refill(
        badges,
        badge(condition),
        access === "view" && badge({ word: "View only", tone: "plain" }),
        sharing !== null && button([icon("camera"), "Stop sharing"], () => camera.stop(), { class: "danger small" }),
      ),
  );
  store.watch(
    ({ link, session }) => link === Link.ONLINE && session.token_required,
    (signedIn) =>
      refill(
        account,
        signedIn &&
          iconButton(
            "leave",
            "Sign out",
            attempt(() => server.signOut()),
          ),
      ),
  );
}
