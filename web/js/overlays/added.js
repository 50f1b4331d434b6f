/** The fields that plugins have added, each drawn as the built-in field of its kind is. */

import { outlinesOf } from "../draw/outlines.js";
import { category, HEAT, labelColour } from "../draw/palette.js";
import { features } from "./features.js";
import { flow } from "./flow.js";
import { settingsOf } from "./options.js";
import { paintHeat, readChannels } from "./shares.js";

const BUILT_IN =
  /^(frame|flow|confidence|features|parts|interaction|affordance|roles|prediction|surprise|labels|instances)(\.|$)/;

const heat = {
  options: [],
  paint: (scene) => paintHeat(scene),
  legend: () => ({ ramp: HEAT, ends: ["0", "1"] }),
  read: ({ inputs: [field], point }) => readChannels(field.at(point), "all", (index) => `Channel ${index}`),
};

const image = {
  options: [],
  paint: ({ easel, inputs: [picture] }) => easel.show(picture),
  legend: ({ inputs: [{ width, height }] }) => ({ note: `${width} × ${height} pixels` }),
  read: () => [],
};

const labels = {
  options: [],
  paint({ easel, inputs: [field] }) {
    easel.show();
    for (const [value, { path }] of outlinesOf(field)) easel.stroke(path, labelColour(value), 2);
  },
  legend: ({ inputs: [{ codes }] }) => ({
    swatches: [...new Set(codes.toSorted())].filter(Boolean).map((value) => [labelColour(value), String(value)]),
  }),
  read: ({ inputs: [field], point }) => [["Value", String(field.at(point)[0])]],
};

const byKind = (method) => (scene) => {
  const { catalogue, settings } = scene;
  const like = { flow, features, image, labels }[catalogue[settings.field].kind] ?? heat;
  return like[method]({ ...scene, settings: settingsOf(like, catalogue, {}) });
};

export const addedFields = (catalogue) => Object.keys(catalogue).filter((name) => !BUILT_IN.test(name));

export const added = {
  id: "added",
  key: "a",
  title: "Added fields",
  hint: "From your plugins",
  swatch: `repeating-linear-gradient(135deg, ${category(1)} 0 5px, ${category(4)} 5px 10px)`,
  offered: (catalogue) => addedFields(catalogue).length > 0,
  options: [
    { key: "field", label: "Field", choices: (catalogue) => addedFields(catalogue).map((name) => [name, name]) },
  ],
  keys: ({ field }) => [field],
  sentence: ({ field }, catalogue) => catalogue[field].meaning || `The field “${field}”, which a plugin computes.`,
  paint: byKind("paint"),
  legend: byKind("legend"),
  read: byKind("read"),
};
