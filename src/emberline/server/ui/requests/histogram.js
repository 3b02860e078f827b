// How long an endpoint's requests take. A click on a bar counts it, and all to its right, as slow.

import { button, h, styled } from "../core/dom.js";
import { counted, durationText } from "./words.js";

const MOST_LABELS = 6;

/**
 * Both scales are logarithmic, so that a few slow requests show beside many quick ones.
 * @param {Requests["histogram"]} histogram
 * @param {number} slow Where slow begins, in nanoseconds.
 * @param {(nanoseconds: number) => void} choose
 */
export function histogramOf({ bounds, counts }, slow, choose) {
  const tallest = Math.log1p(Math.max(...counts));
  const bars = counts.map((count, at) => {
    const range = `${durationText(bounds[at])} to ${durationText(bounds[at + 1])}`;
    const title = `${range}: ${counted(count, "request")}`;
    const bar = button([], () => choose(bounds[at]), { title, "aria-label": title });
    const part = (slow - bounds[at]) / (bounds[at + 1] - bounds[at]);
    return styled(bar, {
      "--height": `${(100 * Math.log1p(count)) / tallest}%`,
      "--normal": `${100 * Math.min(Math.max(part, 0), 1)}%`,
    });
  });
  const every = Math.ceil(counts.length / MOST_LABELS);
  const labels = counts.flatMap((_, at) => {
    const label = h("span", {}, durationText(bounds[at]));
    return at % every || at > counts.length - every / 2
      ? []
      : styled(label, { left: `${(100 * at) / counts.length}%` });
  });
  return h(
    "div",
    { class: "histogram", role: "group", "aria-label": "Durations" },
    h("div", "bars", ...bars),
    h("div", "axis", ...labels),
  );
}
