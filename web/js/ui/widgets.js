/** Small controls that the whole page shares. */

import { el } from "../dom.js";
import { icon } from "./icons.js";

export const iconButton = (name, label, onclick, properties = {}) =>
  el("button.plain", { type: "button", title: label, "aria-label": label, onclick, ...properties }, icon(name));

export const button = (label, onclick, properties = {}) =>
  el("button", { type: "button", onclick, ...properties }, label);

/** A click handler that takes a double click for one click. */
export const singly = (action) => (event) => event.detail < 2 && action();

export const labelled = (label, ...controls) => el("label.field", {}, el("span", {}, label), controls);

/** A row of radio buttons. `choices` are pairs of a value and its name. */
export function segmented(name, choices, chosen, onChoose = () => {}) {
  const radio = (value) =>
    el("input", { type: "radio", name, value, checked: value === chosen, "data-key": `${name} ${value}` });
  return el(
    "div.segmented",
    { role: "radiogroup", "aria-label": name, onchange: ({ target }) => onChoose(target.value) },
    choices.map(([value, text]) => el("label", {}, radio(value), el("span", {}, text))),
  );
}

export const select = (name, choices, chosen, onChoose) =>
  el(
    "select",
    { "aria-label": name, "data-key": name, onchange: ({ target }) => onChoose(target.value) },
    choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );

export function checkRadio(container, value) {
  for (const radio of container.querySelectorAll("input[type=radio]")) radio.checked = radio.value === value;
}

/** A table of pairs of a name and a value. */
export const facts = (rows) =>
  el(
    "dl.facts",
    {},
    rows.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );

/**
 * A form whose `submit(values, submitter)` may throw. The error then shows inside the form, and what was typed
 * stays.
 */
export function form(submit, ...children) {
  const problem = el("p.problem", { role: "alert" });
  const node = el("form", {}, children, problem);
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (node.ariaBusy) return;
    problem.textContent = "";
    node.ariaBusy = "true";
    try {
      await submit(Object.fromEntries(new FormData(node)), event.submitter);
    } catch (error) {
      problem.textContent = error.message;
    }
    node.ariaBusy = null;
  });
  return node;
}
