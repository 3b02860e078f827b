// One endpoint: its durations, its slowest requests, and the slow ones against the others.

import { segments } from "../controls/choices.js";
import { fill, h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { Loader, notice } from "../core/loader.js";
import { askAbout, keyOf, remoteSource } from "../core/remote.js";
import { storedSide } from "../core/selection.js";
import { all, get, go, linkTo, UNZOOMED } from "../core/state.js";
import { ProfileView } from "../profile/view.js";
import { errorCount } from "./endpoints.js";
import { histogramOf } from "./histogram.js";
import { listing } from "./listing.js";
import { counted, countText, duration, durationText, fewSamples, millisecondsOf } from "./words.js";

const MOST_LISTED = 50;
const PERCENTILES = /** @type {const} */ (["p50", "p90", "p95", "p99"]);

/** @typedef {{every: Requests, slow: Requests, normal: Requests, threshold: number}} Split */

/** The URL names a percentile, or nanoseconds. @param {Requests} every */
function thresholdOf(every) {
  if (/^\d+$/.test(get("slow"))) return Number(get("slow"));
  return every[PERCENTILES.find((one) => one === get("slow")) ?? "p95"] ?? 0;
}

/** @param {number} threshold */
function sidesOf(threshold) {
  const every = { ...storedSide(), endpoint: all("endpoint") };
  const slow = { ...every, min_duration: `${threshold}ns` };
  return { every, slow, normal: { ...slow, rest: "true" } };
}

/** @param {AbortSignal} signal @returns {Promise<Split>} */
async function askSplit(signal) {
  const chosen = { query: null, service: get("service"), type: get("type") };
  /** @param {Side} side @param {number} limit */
  const ask = (side, limit) => askAbout("api/v1/requests", side, { ...chosen, limit }, signal);
  const every = await ask(sidesOf(0).every, MOST_LISTED);
  const threshold = thresholdOf(every);
  const sides = sidesOf(threshold);
  const [slow, normal] = await Promise.all([ask(sides.slow, 0), ask(sides.normal, 0)]);
  return { every, slow, normal, threshold };
}

/** @param {Requests} every */
function figuresOf(every) {
  /** @param {string} title @param {string | HTMLElement} value */
  const figure = (title, value) => h("div", {}, h("dt", {}, title), h("dd", {}, value));
  return [
    figure("Requests", countText(every.count)),
    figure("Errors", errorCount(every)),
    ...PERCENTILES.map((name) => figure(name, duration(every[name]))),
    figure("Slowest", duration(every.max)),
  ];
}

/** @param {Requests} every */
function slowestOf({ requests }) {
  const kept = { view: "requests", service: get("service"), type: get("type") };
  const rows = requests.map((one) => ({
    href: linkTo({ ...kept, endpoint: all("endpoint"), trace: one.trace_id, span: one.span_id }),
    cells: [
      duration(one.duration),
      localTime(millisecondsOf(one.start)),
      one.error ? h("span", "problem", "error") : h("small", {}, "ok"),
      countText(one.samples),
    ],
  }));
  const headers = ["Slowest requests", "Start", "Status", "Samples"].map((one) => h("th", {}, one));
  return listing("Slowest requests", headers, rows);
}

/** What stands behind one side. @param {string} kind @param {string} range @param {Requests} some */
function evidenceOf(kind, range, { count, samples, sampled }) {
  const seen = samples === null ? "samples" : counted(samples, "sample");
  return h(
    "span",
    kind || "every",
    kind && h("i", "swatch"),
    h("b", {}, counted(count, `${kind} request`.trim())),
    h("small", {}, `${range} · ${seen} from ${countText(sampled)} of them`),
    fewSamples(samples),
  );
}

/** @returns {Part} */
export function endpointView() {
  const figures = h("dl", "figures");
  const chart = h("div", "durations");
  const cut = segments(
    "slow",
    PERCENTILES.map((name) => [name === "p95" ? "" : name, name]),
  );
  const slowest = h("section", "card scrolls slowest");
  const shown = segments(
    "of",
    [
      ["", "Slow against normal"],
      ["slow", "Slow"],
      ["normal", "Normal"],
      ["every", "All"],
    ],
    UNZOOMED,
  );
  const evidence = h("div", { class: "legend evidence", role: "status" });
  const profile = new ProfileView();
  const header = h("header", {}, figures, h("div", "group", "Slow from", cut.element));
  const element = h(
    "div",
    "stack",
    h("div", "endpoint", h("section", "card", header, chart), slowest),
    h("div", "group", shown.element, evidence),
    profile.element,
  );
  const loader = new Loader(element);
  /** @type {{key: string, split: Split} | null} */
  let loaded = null;

  /** @param {Split} split */
  function showProfile({ threshold, ...found }) {
    const sides = sidesOf(threshold);
    const text = durationText(threshold);
    const evidences = {
      normal: evidenceOf("normal", `under ${text}`, found.normal),
      slow: evidenceOf("slow", `${text} or more`, found.slow),
      every: evidenceOf("", "any duration", found.every),
    };
    const alone = /** @type {const} */ (["slow", "normal", "every"]).find((n) => n === get("of"));
    fill(evidence, ...(alone ? [evidences[alone]] : [evidences.normal, evidences.slow]));
    profile.update(alone ? remoteSource(sides[alone]) : remoteSource(sides.slow, sides.normal));
  }

  /** @param {Split} split */
  function show(split) {
    const { every, threshold } = split;
    if (!every.count) {
      loader.cover(notice("No requests to this endpoint", h("p", {}, "Try a longer time range.")));
      return;
    }
    fill(figures, ...figuresOf(every));
    fill(
      chart,
      histogramOf(every.histogram, threshold, (slow) => go({ slow })),
    );
    fill(slowest, slowestOf(every));
    showProfile(split);
  }

  return {
    element,
    update() {
      const key = keyOf(sidesOf(0).every, get("slow"));
      cut.update();
      shown.update();
      if (loaded?.key === key && loaded.split.every.count) showProfile(loaded.split);
      loader.load(key, askSplit, (split) => {
        loaded = { key, split };
        show(split);
      });
    },
    leave: () => loader.forget(),
  };
}
