/** How the learning goes: its curves against copying the last frame, its rates, and every gauge. */

import { el, refill, setText } from "../dom.js";
import { Trend } from "../frames/trend.js";
import { brief, clamp, counted, fixed, perSecond, signed, whole } from "../numbers.js";
import { statusOf } from "../state.js";
import { Chart } from "./chart.js";
import { noticesOf } from "./notice.js";
import { facts } from "./widgets.js";

const TERMS = { S: "Total", A: "Travels with its flow", E: "Stays smooth", R: "Predicts what comes" };

const RATES = [
  ["camera fps", "Frames a second that the camera sends", ({ status }) => perSecond(status?.source_rate)],
  ["learner fps", "Frames a second that the learner takes", ({ status }) => perSecond(status?.learner_rate)],
  ["drawn fps", "Frames a second that this page draws", ({ player }) => perSecond(player.drawn.rate)],
  ["ms latency", "From a frame's arrival to its fields", ({ status }) => whole(status?.latency_ms)],
  ["dropped", "Frames that came while the learner was busy", ({ status }) => whole(status?.dropped)],
  ["Mbit/s", "What this page receives", ({ player }) => fixed(8e-6 * player.feed.bytes.rate, 1)],
];

/** A frozen learner computes no losses. */
const gaugesOf = (status) => ({ ...(status?.learning && status.losses), ...status?.health });

function everyNumber(status) {
  const size = (pair) => pair?.join(" × ") ?? "–";
  return facts([
    ["source", status.source],
    ["source size", size(status.source_size)],
    ["working size", size(status.size)],
    ["device", status.device ?? "–"],
    ...["seq", "steps", "restarts", "clients"].map((name) => [name, whole(status[name])]),
    ...Object.entries({ ...status.health, ...status.losses }).map(([name, value]) => [name, brief(value)]),
  ]);
}

export class LearningPanel {
  #parts;
  #trends = new Map();
  #marked = null;
  #steps = el("small");
  #gain = el("b.headline");
  #forecast = new Chart("Forecast quality against copying the last frame", ["ours", "baseline"]);
  #keys = [el("b"), el("b")];
  #scale = [el("small.high"), el("small.low")];
  #terms = Object.keys(TERMS).map((name) => ({ name, value: el("b"), chart: new Chart(`Loss ${name}`, ["ours"]) }));
  #rates = RATES.map(() => el("b"));
  #notice = el("p.notice");
  #advice = el("p.aside");
  #numbers = el("div");

  constructor(node, parts) {
    this.#parts = parts;
    const plot = el("div.plot", {}, this.#forecast.node, this.#scale);
    plot.addEventListener("pointermove", ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      this.#mark(clamp((clientX - left) / width, 0, 1));
    });
    plot.addEventListener("pointerleave", () => this.#mark(null));
    node.append(
      el("header", {}, el("h2", {}, "Learning"), this.#steps),
      el(
        "p.lead",
        { title: "PSNR of the forecast, less that of the last frame" },
        this.#gain,
        " against copying the last frame",
      ),
      plot,
      el(
        "div.keys",
        {},
        el("span", {}, el("i.ours"), "Its forecast ", this.#keys[0]),
        el("span", {}, el("i.baseline"), "Copying ", this.#keys[1]),
      ),
      el(
        "div.terms",
        { title: "The terms of the objective that it minimises. Lower is better." },
        this.#terms.map(({ name, value, chart }) => [
          el("span", {}, el("var", {}, name), TERMS[name]),
          chart.node,
          value,
        ]),
      ),
      el(
        "div.rates",
        {},
        RATES.map(([unit, title], index) => el("div", { title }, this.#rates[index], el("small", {}, unit))),
      ),
      this.#notice,
      el("details.advice", {}, el("summary", {}, "Slower than the camera: what helps"), this.#advice),
      el("details", {}, el("summary", {}, "Every number"), this.#numbers),
    );
    parts.store.watch(
      ({ streams, stream }) => [streams, stream],
      ([streams]) => this.#record(streams),
    );
    setInterval(() => this.#showRates(), 500);
  }

  #record(streams) {
    const known = this.#trends;
    this.#trends = new Map();
    for (const status of streams) {
      const { name, steps, seq, state } = status;
      const was = known.get(name);
      const trend = was && steps >= was.steps ? was.trend : new Trend();
      const scored = status.health.copy_psnr > 0; // The gauges read 0 until there has been a forecast to score.
      if (scored && ["running", "paused"].includes(state) && seq !== was?.seq) trend.add(gaugesOf(status));
      this.#trends.set(name, { trend, steps, seq });
    }
    this.#show();
  }

  #mark(share) {
    this.#marked = share;
    this.#show();
  }

  #showRates() {
    const { store, player } = this.#parts;
    const status = statusOf(store.state);
    RATES.forEach(([, , read], index) => setText(this.#rates[index], read({ status, player })));
  }

  #show() {
    const status = statusOf(this.#parts.store.state);
    const trend = this.#trends.get(status?.name)?.trend ?? new Trend();
    const marked = this.#marked === null ? null : Math.round(this.#marked * (trend.points.length - 1));
    const now = trend.points[marked] ?? gaugesOf(status);

    const lines = ["prediction_psnr", "copy_psnr"];
    const [low, high] = this.#forecast.draw(
      lines.map((name) => trend.series(name)),
      marked,
    );
    lines.forEach((name, index) => setText(this.#keys[index], `${fixed(now[name], 1)} dB`));
    [high, low].forEach((end, index) => setText(this.#scale[index], Number.isFinite(end) ? fixed(end, 0) : ""));
    setText(this.#gain, `${signed(now.gain_over_copy_db, 1)} dB`);
    for (const { name, value, chart } of this.#terms) {
      chart.draw([trend.series(name)], marked);
      setText(value, brief(now[name]));
    }
    setText(this.#steps, status ? `${counted(status.steps, "frame")} learned` : "");
    setText(this.#notice, noticesOf(status).join("\n"));
    setText(this.#advice, status?.advice ?? "");
    refill(this.#numbers, status && everyNumber(status));
  }
}
