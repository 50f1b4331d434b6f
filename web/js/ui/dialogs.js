/** Dialogs and passing messages. */

import { el } from "../dom.js";
import { button, iconButton } from "./widgets.js";

const TOAST_MS = 6000;

export function toast(message, kind = "note") {
  const toasts = document.getElementById("toasts");
  if ([...toasts.children].some((shown) => shown.textContent === message)) return;
  const node = el(`p.toast.${kind}`, {}, message);
  toasts.append(node);
  setTimeout(() => node.remove(), TOAST_MS);
}

export const complain = (message) => toast(message, "problem");

/** Wraps an action so that its failure is shown to the user. */
export const attempt =
  (action) =>
  async (...given) => {
    try {
      await action(...given);
    } catch (error) {
      complain(error.message);
    }
  };

/** Opens a modal dialog, which Escape or a click outside closes, and which leaves the page when it does. */
export function openDialog(title, content, properties = {}) {
  const close = () => dialog.close();
  const head = el("header", {}, el("h2", {}, title), iconButton("close", "Close", close));
  const dialog = el("dialog", { "aria-label": title, ...properties }, el("div", {}, head, content));
  dialog.addEventListener("pointerdown", ({ target }) => target === dialog && close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function confirmed(title, explanation, verb) {
  const dialog = openDialog(title, [
    el("p", {}, explanation),
    el(
      "div.row.end",
      {},
      button("Cancel", () => dialog.close(), { autofocus: true }),
      button(verb, () => dialog.close("yes"), { class: "danger" }),
    ),
  ]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
