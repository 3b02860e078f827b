// Durations, counts and attributes, as the views of requests word them.

import { h } from "../core/dom.js";
import { amount, exactly } from "../core/format.js";

const NANOSECONDS = { unit: "nanoseconds", scale: 0 };

/** @param {Value} nanoseconds */
export function durationText(nanoseconds) {
  return amount(nanoseconds, NANOSECONDS);
}

/** With every digit in its tooltip. @param {Value} nanoseconds */
export function duration(nanoseconds) {
  return h("span", { title: exactly(nanoseconds, NANOSECONDS) }, durationText(nanoseconds));
}

/** @param {number | null} number Null if it is not known. */
export function countText(number) {
  return number === null ? "–" : number.toLocaleString("en-US");
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${countText(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** A warning, if shares of so many are mostly chance. @param {number | null} samples */
export function fewSamples(samples) {
  return samples !== null && samples < 20 && h("mark", {}, "few samples");
}

/** @param {Value} time In Unix nanoseconds. */
export function millisecondsOf(time) {
  return Number(BigInt(time) / 1000000n);
}

/** @param {Value} time @param {Value} origin */
export function since(time, origin) {
  return Number(BigInt(time) - BigInt(origin));
}

/** An attribute or a log's body, which may be any JSON. @param {unknown} value */
export function valueText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {Attributes} attributes */
export function attributeList(attributes) {
  const items = Object.entries(attributes).flatMap(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, valueText(value)),
  ]);
  return items.length ? h("dl", "attributes", ...items) : null;
}
