/** A stream's gauges since the page opened, in bounded memory: when it fills, neighbours are averaged. */

const MOST_POINTS = 160;

function mean(samples) {
  const names = new Set(samples.flatMap(Object.keys));
  const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  return Object.fromEntries(
    [...names].map((name) => [name, meanOf(samples.map((sample) => sample[name]).filter(Number.isFinite))]),
  );
}

export class Trend {
  points = [];
  #samplesPerPoint = 1;
  #pending = [];

  add(sample) {
    this.#pending.push(sample);
    if (this.#pending.length < this.#samplesPerPoint) return;
    this.points.push(mean(this.#pending.splice(0)));
    if (this.points.length < MOST_POINTS) return;
    const { points } = this;
    this.points = points.flatMap((point, index) => (index % 2 ? [mean([points[index - 1], point])] : []));
    this.#samplesPerPoint *= 2;
  }

  series(name) {
    return this.points.map((point) => point[name]);
  }
}
