/** Dialogs and passing messages. */

import { el } from "../dom.js";
import { button, iconButton, singly } from "./widgets.js";

const TOAST_MS = 6000;

export function toast(message, kind = "note") {
  const toasts = document.getElementById("toasts");
  if ([...toasts.children].some((shown) => shown.textContent === message)) return;
  const node = el(`p.toast.${kind}`, {}, message);
  toasts.append(node);
  toasts.hidePopover(); // Shown anew, it lies above any dialog.
  toasts.showPopover();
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

/** Opens a dialog, which leaves the page when it closes. Escape closes it, and so does a click outside a modal one. */
export function openDialog(title, content, { modal = true, ...properties } = {}) {
  const close = () => dialog.close();
  const head = el("header", {}, el("h2", {}, title), iconButton("close", "Close", close));
  const dialog = el("dialog", { "aria-label": title, ...properties }, el("div", {}, head, content));
  dialog.addEventListener("mousedown", ({ target, detail }) => modal && target === dialog && detail < 2 && close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  if (modal) dialog.showModal();
  else dialog.show();
  return dialog;
}

/** Resolves to the dialog's `returnValue` when it has closed. */
export const closing = (dialog) =>
  new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue)));

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

export async function confirmed(title, explanation, verb) {
  const dialog = openDialog(title, [
    el("p", {}, explanation),
    el(
      "div.row.end",
      {},
      button("Cancel", () => dialog.close(), { autofocus: true }),
      button(
        verb,
        singly(() => dialog.close("yes")),
        { class: "danger" },
      ),
    ),
  ]);
  return (await closing(dialog)) === "yes";
}
