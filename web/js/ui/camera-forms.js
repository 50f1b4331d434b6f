/** Adding a camera, and changing its address or its login. */

import { el } from "../dom.js";
import { NAMES } from "../net/wording.js";
import { range } from "../numbers.js";
import { View } from "../state.js";
import { openDialog } from "./dialogs.js";
import { icon } from "./icons.js";
import { form, labelled } from "./widgets.js";

const DEVICE_NAME = "this-device";

const field = (name, properties) =>
  labelled(
    NAMES[name],
    el("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...properties }),
  );

const login = (placeholder) =>
  el(
    "div.pairs",
    {},
    field("user", { placeholder }),
    field("password", { type: "password", autocomplete: "new-password", placeholder }),
  );

const filledIn = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));

/** The stream for this device's camera: the one named, else its own from an earlier visit, else a new one. */
async function deviceStream({ store, server, camera }, wanted) {
  const find = (name) => store.state.streams.find((status) => status.name === name);
  const known = find(wanted ?? camera.own);
  if (known?.kind === "browser" && (!known.sharing || known.name === camera.own)) return known.name;
  const numbered = range(store.state.streams.length + 1).map((n) => (n ? `${DEVICE_NAME}-${n + 1}` : DEVICE_NAME));
  return (await server.addStream({ name: wanted ?? numbered.find((name) => !find(name)), source: "browser" })).name;
}

export function addForm(parts) {
  const { store, server, camera } = parts;
  async function add(values, submitter) {
    const given = filledIn(values);
    const device = submitter?.value === "device";
    const stream = device
      ? await camera.start(() => deviceStream(parts, given.name))
      : (await server.addStream(given)).name;
    node.reset();
    store.set({ stream, view: View.SINGLE });
  }

  const node = form(
    add,
    el("h2", {}, "Add a camera"),
    field("source", { required: true, placeholder: "rtsp://…, http://…, or demo" }),
    field("name", { placeholder: "optional, such as Front door" }),
    login("optional"),
    el(
      "div.row.wrap",
      {},
      el("button.primary", {}, "Add"),
      el("button", { value: "device", formnovalidate: true }, icon("camera"), "Use this device's camera"),
    ),
  );
  node.classList.add("card");
  return node;
}

export function editCamera(server, { name, source, has_login: hasLogin }) {
  async function save({ anonymous, ...values }) {
    await server.editStream(name, { ...filledIn(values), ...(anonymous && { user: "", password: "" }) });
    dialog.close();
  }
  const dialog = openDialog(
    `Edit “${name}”`,
    form(
      save,
      field("source", { required: true, value: source }),
      login(hasLogin ? "unchanged" : "optional"),
      hasLogin && el("label.check", {}, el("input", { type: "checkbox", name: "anonymous" }), "It needs no login now"),
      el(
        "p.aside",
        {},
        "What it has learned and been taught stays. For an address on another host, give the login again.",
      ),
      el("div.row.end", {}, el("button.primary", {}, "Save")),
    ),
  );
}
