/** The server soon lets go of old frames. This asks it to keep the one that the user has stopped on teachable. */

import { mayControl } from "../state.js";

const TEACHABLE_MS = 10_000;
const SETTLE_MS = 250;

export function holdPausedFrames({ store, player, server }) {
  let timer;
  let held = null;

  function hold() {
    const shot = player.frame?.shot;
    if (!shot || shot === held || !mayControl(store.state)) return;
    if (performance.now() - shot.arrivedAt > TEACHABLE_MS) return;
    held = shot;
    server.hold(shot.seq).catch(() => {}); // If the frame is gone, teaching on it will say so.
  }

  player.onFrame(() => {
    clearTimeout(timer);
    if (!store.state.live) timer = setTimeout(hold, SETTLE_MS);
  });
}
