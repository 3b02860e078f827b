// How two sides are compared: by share of each one's total, or by absolute value.

import { amount, percent, shareOf } from "../core/format.js";
import { get } from "../core/state.js";

export function isAbsolute() {
  return get("scale") === "absolute";
}

/** What the two sides are called, and the functions that cost more and less on the second. */
export function wording() {
  if (get("view") === "requests") {
    return {
      sides: ["Normal", "Slow"],
      more: "More in slow requests",
      less: "Less in slow requests",
    };
  }
  const how = isAbsolute() ? "the most" : "the most in share";
  return { sides: ["Baseline", "Comparison"], more: `Grew ${how}`, less: `Shrank ${how}` };
}

/** By side, what puts values on one scale. @param {Answer} answer */
export function scalesOf({ totals }) {
  const isShare = totals.length > 1 && !isAbsolute();
  return totals.map((total) => (isShare ? 1 / (Math.abs(Number(total)) || 1) : 1));
}

/** @param {Value} base @param {Value} next @param {Answer} answer */
export function changeOf(base, next, { totals }) {
  if (isAbsolute()) return Number(BigInt(next) - BigInt(base));
  return shareOf(next, totals[1]) - shareOf(base, totals[0]);
}

/** A change of share is in percentage points. @param {number} change @param {Measure} measure */
export function changeText(change, measure) {
  if (change === 0) return "0";
  const size = Math.abs(change);
  const text = isAbsolute() ? amount(size, measure) : percent(size).replace("%", " pt");
  return (change > 0 ? "+" : "−") + text;
}

/** The class that colours a change. @param {number} change */
export function changeClass(change) {
  return change > 0 ? "more" : change < 0 ? "less" : "";
}
