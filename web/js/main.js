/** Builds the parts of the viewer and hands each what it needs. */

import { followAddress } from "./address.js";
import { mountZones } from "./events/zone-panel.js";
import { Player } from "./frames/player.js";
import { DeviceCamera } from "./net/device-camera.js";
import { Server } from "./net/server.js";
import { INITIAL, Link, Store, UNTAUGHT } from "./state.js";
import { mountCameras } from "./ui/cameras.js";
import { mountCaption } from "./ui/caption.js";
import { mountControls } from "./ui/controls.js";
import { attempt, closeDialogs, complain, toast } from "./ui/dialogs.js";
import { Grid } from "./ui/grid.js";
import { followKeyboard } from "./ui/keyboard.js";
import { mountLatestEvents } from "./ui/latest-events.js";
import { LearningPanel } from "./ui/learning.js";
import { mountBanner, mountNotice } from "./ui/notice.js";
import { mountRail } from "./ui/rail.js";
import { Saver } from "./ui/saving/saver.js";
import { mountSignIn } from "./ui/sign-in.js";
import { Stage } from "./ui/stage.js";
import { mountTaught } from "./ui/teaching/list.js";
import { followTheme } from "./ui/theme.js";
import { Timeline } from "./ui/timeline.js";
import { mountTopbar } from "./ui/topbar.js";

const store = new Store({ ...INITIAL, visible: !document.hidden });
const server = new Server(store);
const signingIn = followAddress(
  store,
  attempt(async (token) => {
    const { kept } = await server.signIn(token);
    if (kept) toast("That link only lets people watch. This browser was signed in with full control, and keeps it.");
  }),
);
const parts = {
  store,
  server,
  player: new Player(store, server, complain),
  camera: new DeviceCamera(store, complain),
};

const byId = (id) => document.getElementById(id);
store.watch(
  ({ link, view }) => (link === Link.SIGNED_OUT ? "sign-in" : view),
  (page) => (document.body.dataset.page = page),
);
store.watch(
  ({ stream }) => stream,
  (stream) => {
    document.title = stream ? `${stream} · ownflow` : "ownflow";
    store.set({ lessons: UNTAUGHT });
    closeDialogs(); // A question about one camera must not be answered for another.
  },
);
document.addEventListener("visibilitychange", () => store.set({ visible: !document.hidden }));

const saver = new Saver(parts, new Stage(byId("stage"), parts), new Grid(byId("grid"), parts));
followKeyboard(parts, new Timeline(byId("timeline"), parts, saver.node), saver);
followTheme(store);
mountTopbar(byId("topbar"), parts);
mountRail(byId("rail"), parts);
mountNotice(byId("notice"), parts);
mountBanner(byId("banner"), parts);
mountCaption(byId("caption"), parts);
mountCameras(byId("cameras"), parts);
mountSignIn(byId("sign-in"), parts);
new LearningPanel(byId("learning"), parts);
mountTaught(byId("taught"), parts);
mountLatestEvents(byId("latest"), parts);
mountZones(byId("zones"), parts);
mountControls(byId("controls"), parts);

await signingIn;
server.poll();
