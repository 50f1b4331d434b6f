/** Builds the events page. */

import { el, refill } from "../dom.js";
import { Link, Store } from "../state.js";
import { attempt } from "../ui/dialogs.js";
import { mountSignIn } from "../ui/sign-in.js";
import { followTheme } from "../ui/theme.js";
import { button } from "../ui/widgets.js";
import { followAddress, viewerAddress } from "./address.js";
import { followChosen } from "./detail.js";
import { EventFeed } from "./feed.js";
import { mountFilters } from "./filters.js";
import { mountList } from "./list.js";
import { showUsual } from "./usual-list.js";

const store = new Store({ link: Link.CONNECTING, session: null, overview: null, events: null, more: false });
followAddress(store);
const feed = new EventFeed(store);
const parts = { store, feed };
const byId = (id) => document.getElementById(id);

const live = el("a", {}, "Live view");
const usual = button(
  "Marked as usual",
  attempt(() => showUsual(parts)),
  { class: "plain" },
);
byId("events-bar").append(el("h1", {}, el("img", { src: "icon.svg", alt: "" }), "Events"), usual, live);
store.watch(viewerAddress, (address) => (live.href = address));
store.watch(
  ({ link }) => link === Link.SIGNED_OUT,
  (out) => {
    for (const node of [usual, byId("filters"), byId("list")]) node.hidden = out;
    byId("sign-in").hidden = !out;
  },
);
store.watch(
  ({ link, trouble, overview }) => (link === Link.OFFLINE ? [trouble] : (overview?.problems ?? [])),
  (problems) =>
    refill(
      byId("problems"),
      problems.map((problem) => el("p.problem", {}, problem)),
    ),
);

followTheme(store);
mountSignIn(byId("sign-in"), { store, server: feed });
mountFilters(byId("filters"), parts);
mountList(byId("list"), parts);
followChosen(parts);
feed.start();
