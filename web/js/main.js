/** Builds the parts of the viewer and hands each what it needs. */

import { followAddress } from "./address.js";
import { Shading } from "./draw/shading.js";
import { holdPausedFrames } from "./frames/holding.js";
import { Player } from "./frames/player.js";
import { DeviceCamera } from "./net/device-camera.js";
import { Server } from "./net/server.js";
import { INITIAL, Link, Store } from "./state.js";
import { mountCameras } from "./ui/cameras.js";
import { mountCaption } from "./ui/caption.js";
import { mountControls } from "./ui/controls.js";
import { attempt, complain } from "./ui/dialogs.js";
import { Grid } from "./ui/grid.js";
import { followKeyboard } from "./ui/keyboard.js";
import { LearningPanel } from "./ui/learning.js";
import { mountNotice } from "./ui/notice.js";
import { mountRail } from "./ui/rail.js";
import { Saver } from "./ui/saving.js";
import { mountSignIn } from "./ui/sign-in.js";
import { Stage } from "./ui/stage.js";
import { mountTaught } from "./ui/taught.js";
import { followTheme } from "./ui/theme.js";
import { Timeline } from "./ui/timeline.js";
import { mountTopbar } from "./ui/topbar.js";

const store = new Store({ ...INITIAL, visible: !document.hidden });
const server = new Server(store);
const signingIn = followAddress(
  store,
  attempt((token) => server.signIn(token)),
);
const parts = {
  store,
  server,
  player: new Player(store, complain),
  camera: new DeviceCamera(store, complain),
  shading: new Shading(),
};

const byId = (id) => document.getElementById(id);
store.watch(
  ({ link, view }) => (link === Link.SIGNED_OUT ? "sign-in" : view),
  (page) => (document.body.dataset.page = page),
);
store.watch(
  ({ stream }) => stream,
  (stream) => (document.title = stream ? `${stream} · ownflow` : "ownflow"),
);
document.addEventListener("visibilitychange", () => store.set({ visible: !document.hidden }));

const saver = new Saver(parts, new Stage(byId("stage"), parts), new Grid(byId("grid"), parts));
followKeyboard(parts, new Timeline(byId("timeline"), parts, saver.node), saver);
followTheme(store);
holdPausedFrames(parts);
mountTopbar(byId("topbar"), parts);
mountRail(byId("rail"), parts);
mountNotice(byId("notice"), parts);
mountCaption(byId("caption"), parts);
mountCameras(byId("cameras"), parts);
mountSignIn(byId("sign-in"), parts);
new LearningPanel(byId("learning"), parts);
mountTaught(byId("taught"), parts);
mountControls(byId("controls"), parts);

await signingIn;
server.poll();
