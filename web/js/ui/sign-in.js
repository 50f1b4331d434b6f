import { el } from "../dom.js";
import { NAMES } from "../net/wording.js";
import { form, labelled } from "./widgets.js";

export function mountSignIn(node, { server }) {
  const token = el("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
  async function signIn() {
    await server.signIn(token.value.trim());
    token.value = "";
  }
  node.append(
    form(
      signIn,
      el("h2", {}, "These cameras are private"),
      el("p.aside", {}, "Open the address that ownflow printed when it started, or paste your token here."),
      labelled(NAMES.token, token),
      el("button.primary", {}, "Sign in"),
    ),
  );
}
