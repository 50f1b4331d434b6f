/** How the learning goes: its curves against copying the last frame, its rates, and every gauge. */

import { el, refill, setText } from "../dom.js";
import { Trend } from "../frames/trend.js";
import { brief, clamp, fixed, signed, whole } from "../numbers.js";
import { statusOf } from "../state.js";
import { Chart } from "./chart.js";
import { facts } from "./widgets.js";

const TERMS = { S: "Total", A: "Travels with its flow", E: "Stays smooth", R: "Predicts what comes" };

function rates(status, player) {
  const figure = (value, unit, title) => el("div", { title }, el("b", {}, value), el("small", {}, unit));
  return [
    figure(fixed(status.source_rate, 0), "camera fps", "Frames a second that the camera sends"),
    figure(fixed(status.learner_rate, 0), "learner fps", "Frames a second that the learner takes"),
    figure(fixed(player.drawn.rate, 0), "drawn fps", "Frames a second that this page draws"),
    figure(whole(status.latency_ms), "ms latency", "From a frame's arrival to its fields"),
    figure(whole(status.dropped), "dropped", "Frames that came while the learner was busy"),
    figure(fixed((player.feed.bytes.rate * 8) / 1e6, 1), "Mbit/s", "What this page receives"),
  ];
}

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
  #rates = el("div.rates");
  #messages = el("div");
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
      this.#rates,
      this.#messages,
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
    for (const { name, steps, seq, state, losses, health } of streams) {
      const was = known.get(name);
      const trend = was && steps >= was.steps ? was.trend : new Trend();
      if (state === "running" && seq !== was?.seq) trend.add({ ...losses, ...health });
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
    refill(this.#rates, rates(statusOf(store.state) ?? {}, player));
  }

  #show() {
    const status = statusOf(this.#parts.store.state);
    const trend = this.#trends.get(status?.name)?.trend ?? new Trend();
    const marked = this.#marked === null ? null : Math.round(this.#marked * (trend.points.length - 1));
    const now = trend.points[marked] ?? { ...status?.losses, ...status?.health };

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
    setText(this.#steps, status ? `${whole(status.steps)} frames learned` : "");
    refill(
      this.#messages,
      [status?.notice, status?.advice].filter(Boolean).map((text) => el("p.advice", {}, text)),
    );
    refill(this.#numbers, status && everyNumber(status));
  }
}
