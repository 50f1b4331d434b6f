/** What stands in for the picture, or over it, when there is no live one; and the stream's own notices. */

import { el, refill } from "../dom.js";
import { mayControl, statusOf, View } from "../state.js";
import { editCamera } from "./camera-forms.js";
import { conditionOf } from "./condition.js";
import { attempt, confirmed } from "./dialogs.js";
import { button, iconButton } from "./widgets.js";

async function acceptCertificate(server, { name, fingerprint }) {
  const explanation = [
    "Nobody vouches for it. Accept it only if this SHA-256 fingerprint is the one in the camera's own settings:",
    el("code", {}, fingerprint),
  ];
  if (await confirmed(`Accept the certificate of “${name}”?`, explanation, "Accept")) {
    await server.editStream(name, { certificate: fingerprint });
  }
}

export function mountNotice(node, { store, server, camera }) {
  const offers = {
    cameras: ["Show the cameras", () => store.set({ view: View.CAMERAS })],
    device: ["Use this device's camera", () => camera.start(() => store.state.stream)],
    certificate: ["Accept its certificate…", () => acceptCertificate(server, statusOf(store.state))],
    retry: ["Try again", server.retry],
    edit: ["Edit address or login", () => editCamera(server, statusOf(store.state))],
  };
  const offer = (name, index) =>
    button(offers[name][0], attempt(offers[name][1]), { class: !index && "primary", "data-key": name });
  store.watch(
    (state) => {
      const { title, detail, tone, remedies = [] } = conditionOf(state, state.stream);
      const allowed = remedies.filter((name) => name === "cameras" || mayControl(state));
      // A paused view still shows a true frame, which the user may be studying.
      return title && (state.live || tone === "bad") ? { title, detail, tone, allowed } : null;
    },
    (notice) => {
      node.hidden = !notice;
      if (!notice) return refill(node);
      const { title, detail, tone, allowed } = notice;
      const spinner = tone === "busy" && el("i.spinner");
      const buttons = allowed.length > 0 && el("div.row.wrap", {}, allowed.map(offer));
      return refill(node, spinner, el("h2", {}, title), detail && el("p", {}, detail), buttons);
    },
  );
}

export const noticesOf = (status) => [...(status?.notices ?? []), status?.notice].filter(Boolean);

/** Above the picture until they are closed. The side panel goes on listing them. */
export function mountBanner(node, { store }) {
  const close = (text) => store.set({ dismissed: [...store.state.dismissed, text] });
  store.watch(
    (state) => noticesOf(statusOf(state)).filter((text) => !state.dismissed.includes(text)),
    (texts) =>
      refill(
        node,
        texts.map((text) =>
          el(
            "div.row",
            {},
            el("p", {}, text),
            iconButton("close", "Close this notice", () => close(text)),
          ),
        ),
      ),
  );
}
