// Rates over time, stacked by the values of a label, to hover and to drag over.

import { fill, h, styled, svg } from "../core/dom.js";
import { localTime, rate, roundUp, spanText } from "../core/format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const MINUTE = 60e3;
const DAY = 1440 * MINUTE;
const TICKS = [1 / 12, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map(
  (n) => n * MINUTE,
);
const PIXELS_A_TICK = 90;
const SHORTEST_DRAG = 4;

/** @param {Rates["lines"][number]} line @param {number} index */
export function lineColour({ value }, index) {
  return value === null ? "var(--faint)" : `var(--series-${index})`;
}

/** @param {Rates["lines"][number]} line */
export function lineName({ value }) {
  return value === null ? "all others" : value || "not set";
}

/** @param {string} colour */
export function swatch(colour) {
  return styled(h("i", "swatch"), { background: colour });
}

/**
 * The stacked areas alone, which stretch to any size.
 * @param {Rates} rates @param {string} type @param {number} leastTop Of the scale.
 */
export function areas(rates, type, leastTop = 0) {
  const stacked = rates.lines[0]?.points.map(() => 0) ?? [];
  const edges = rates.lines.map(({ points }) => {
    const below = [...stacked];
    for (const [at, value] of points.entries()) stacked[at] += value;
    return { below, above: [...stacked] };
  });
  const top = roundUp(Math.max(...stacked, leastTop) || 1, type);
  /** @param {number} at */
  const x = (at) =>
    (1000 * (rates.start + at * rates.step - rates.from)) / (rates.until - rates.from);
  const paths = edges.flatMap(({ below, above }, index) => {
    const steps = above.flatMap((value, at) => {
      const [high, low] = [100 - (100 * value) / top, 100 - (100 * below[at]) / top];
      return value > below[at] ? [{ edge: `M${x(at)} ${high}H${x(at + 1)}`, at, low }] : [];
    });
    const body = steps.map(({ edge, at, low }) => `${edge}V${low}H${x(at)}Z`).join("");
    const colour = { color: lineColour(rates.lines[index], index) };
    return [
      styled(svg("path", { class: "area", d: body }), colour),
      styled(svg("path", { class: "edge", d: steps.map(({ edge }) => edge).join("") }), colour),
    ];
  });
  const props = { class: "areas", viewBox: "0 0 1000 100", preserveAspectRatio: "none" };
  return { element: svg("svg", { ...props, "aria-hidden": true }, ...paths), top };
}

/** Round times within a span, with their labels. @param {Span} span @param {number} most */
function ticks({ from, until }, most) {
  const least = (until - from) / Math.max(most, 2);
  const step = TICKS.find((one) => one >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = new Date(from).getTimezoneOffset() * MINUTE;
  const found = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time < until; time += step) {
    const text = localTime(time);
    const isDay = step >= DAY || text.endsWith("00:00:00");
    const date = text.slice(until - from > 300 * DAY ? 0 : 5, 10);
    found.push({ time, label: isDay ? date : text.slice(11, step < MINUTE ? 19 : 16) });
  }
  return found;
}

export class Timeline {
  #plot = h("div", "plot");
  #brush = h("div", { class: "brush", hidden: true });
  #axis = h("div", "axis");
  #scale = h("div", "scale");
  element = h("div", "timeline", this.#scale, this.#plot, this.#axis);
  /** @type {Rates | null} */
  #rates = null;
  /** @type {Span | null} */
  #marked = null;
  /** Where a drag began. @type {{time: number, x: number} | null} */
  #anchor = null;
  #type = "";

  /** @param {(span: Span) => void} select Called at the end of a drag. */
  constructor(select) {
    const plot = this.#plot;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !this.#rates) return;
      this.#anchor = { time: this.#timeAt(event), x: event.clientX };
      plot.setPointerCapture(event.pointerId);
    });
    plot.addEventListener("pointermove", (event) => this.#hover(event));
    plot.addEventListener("pointerleave", hideTooltip);
    plot.addEventListener("pointerup", (event) => {
      const span = this.#dragged(event);
      hideTooltip();
      if (span) select(span);
    });
    plot.addEventListener("lostpointercapture", () => {
      this.#anchor = null;
      this.#mark(this.#marked);
    });
    new ResizeObserver(() => this.#drawAxis()).observe(plot);
  }

  /** @param {Rates} rates @param {string} type @param {Span | null} marked */
  show(rates, type, marked = null, leastTop = 0) {
    [this.#rates, this.#type, this.#marked] = [rates, type, marked];
    const { element, top } = areas(rates, type, leastTop);
    const levels = rates.lines.length ? [top, top / 2] : [];
    fill(this.#plot, element, this.#brush);
    fill(this.#scale, ...levels.map((value) => h("span", {}, rate(value, type, rates.is_rate))));
    this.#drawAxis();
    if (!this.#anchor) this.#mark(marked);
  }

  #drawAxis() {
    const found = this.#rates ? ticks(this.#rates, this.#plot.clientWidth / PIXELS_A_TICK) : [];
    const edge = (100 * PIXELS_A_TICK) / 4 / this.#plot.clientWidth;
    const labels = found
      .filter(({ time }) => this.#percentAt(time) < 100 - edge)
      .map(({ time, label }) =>
        styled(h("span", {}, label), { left: `${this.#percentAt(time)}%` }),
      );
    fill(this.#axis, ...labels);
  }

  /** @param {number} time */
  #percentAt(time) {
    const { from = 0, until = 1 } = this.#rates ?? {};
    return (100 * (time - from)) / (until - from);
  }

  /** @param {PointerEvent} event */
  #timeAt({ clientX }) {
    const { from = 0, until = 1 } = this.#rates ?? {};
    const { left, width } = this.#plot.getBoundingClientRect();
    return from + (until - from) * Math.min(Math.max((clientX - left) / width, 0), 1);
  }

  /** @param {PointerEvent} event @returns {Span | null} */
  #dragged(event) {
    if (!this.#anchor || Math.abs(event.clientX - this.#anchor.x) < SHORTEST_DRAG) return null;
    const seconds = [this.#anchor.time / 1000, this.#timeAt(event) / 1000];
    return {
      from: Math.floor(Math.min(...seconds)) * 1000,
      until: Math.ceil(Math.max(...seconds)) * 1000,
    };
  }

  /** @param {Span | null} span */
  #mark(span) {
    this.#brush.hidden = !span;
    if (!span) return;
    const [left, right] = [this.#percentAt(span.from), 100 - this.#percentAt(span.until)];
    styled(this.#brush, { left: `${left}%`, right: `${right}%` });
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const rates = this.#rates;
    if (!rates) return;
    const span = this.#dragged(event);
    if (span) {
      this.#mark(span);
      showTooltip(event.clientX, event.clientY, spanText(span));
      return;
    }
    const at = Math.floor((this.#timeAt(event) - rates.start) / rates.step);
    const from = rates.start + at * rates.step;
    const rows = rates.lines.map((line, index) => {
      const name = rates.lines.length > 1 ? lineName(line) : "total";
      const value = rate(line.points[at] ?? 0, this.#type, rates.is_rate);
      return h("tr", {}, h("th", {}, swatch(lineColour(line, index)), name), h("td", {}, value));
    });
    showTooltip(
      event.clientX,
      event.clientY,
      h("strong", {}, spanText({ from, until: from + rates.step })),
      h("table", {}, ...rows.reverse()),
      h("small", {}, "Drag to select a time"),
    );
  }
}
