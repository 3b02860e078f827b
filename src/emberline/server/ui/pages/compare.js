// Two selections of stored profiles, which differ in their labels, their times or both.

import { filterField } from "../controls/filter.js";
import { withQueryBar } from "../controls/query-bar.js";
import { rangeChanges, rangeOf, timePicker } from "../controls/time-picker.js";
import { Timeline } from "../controls/timeline.js";
import { button, fill, h, icon } from "../core/dom.js";
import { Loader } from "../core/loader.js";
import { askAbout, keyOf, remoteSource, resolveRange } from "../core/remote.js";
import { lastTwo, pageRange, storedSide, versionLabel } from "../core/selection.js";
import { get, go } from "../core/state.js";
import { ProfileView } from "../profile/view.js";

const DAY = 86400e3;
const MOST_LABELS_OFFERED = 3;
const NAMES = ["filter", "from", "until"];

/** @param {string} prefix */
function sideOf(prefix) {
  return { ...storedSide(get("filter"), get(`${prefix}filter`)), ...rangeOf(prefix) };
}

/** @param {(name: string) => string | null} base @param {(name: string) => string | null} next */
function bothSides(base, next) {
  return Object.fromEntries(
    NAMES.flatMap((name) => [
      [`base_${name}`, base(name)],
      [`new_${name}`, next(name)],
    ]),
  );
}

/** @typedef {Map<Timeline, {rates: Rates, type: string, marked: Span | null}>} Charts */

/** On one scale, so that their heights compare. @param {Charts} charts */
function drawAll(charts) {
  const current = [...charts].filter(([, { type }]) => type === get("type"));
  const top = Math.max(...current.flatMap(([, { rates }]) => rates.lines[0]?.points ?? []), 0);
  for (const [timeline, { rates, type, marked }] of current)
    timeline.show(rates, type, marked, top);
}

/** @param {string} prefix @param {string} title @param {Charts} charts @returns {Part} */
function sideCard(prefix, title, charts) {
  const filter = filterField(`${prefix}filter`, `${title} filter`);
  const picker = timePicker(prefix);
  const timeline = new Timeline((span) => go({ ...rangeChanges(span, prefix), live: null }));
  const body = h("div", {}, timeline.element);
  const loader = new Loader(body);
  const header = h("header", "toolbar", h("h3", {}, title), filter.element, picker.element);
  return {
    element: h("section", { class: `card chart ${prefix}side`, "aria-label": title }, header, body),
    update() {
      filter.update();
      picker.update();
      const side = sideOf(prefix);
      const page = pageRange();
      loader.load(
        keyOf(side, page),
        async (signal) => {
          // A side within the page's range is marked on it; any other gets a timeline of its own.
          const [own, whole] = await Promise.all([resolveRange(side), resolveRange(page)]);
          const isWithin = whole.from <= own.from && own.until <= whole.until;
          const isPart = isWithin && own.until - own.from < whole.until - whole.from;
          const rates = await askAbout(
            "timeline",
            isPart ? { ...side, ...page } : side,
            {},
            signal,
          );
          return { rates, marked: isPart ? own : null };
        },
        (chart) => drawAll(charts.set(timeline, { ...chart, type: get("type") })),
      );
    },
  };
}

/** Likely comparisons, the likeliest first. @param {Label[]} labels @param {Span} range */
function presets(labels, { from, until }) {
  /** @param {string} text @param {number} shift */
  const earlier = (text, shift) => ({
    text,
    changes: rangeChanges({ from: from - shift, until: until - shift }, "base_"),
  });
  const version = versionLabel(labels);
  const others = labels.filter((label) => label !== version && label.count === 2);
  const cleared = bothSides(
    () => null,
    () => null,
  );
  return [
    ...(version ? [lastTwo(version)] : []),
    earlier("with the period before", until - from),
    earlier("with a day earlier", DAY),
    earlier("with a week earlier", 7 * DAY),
    ...others.slice(0, MOST_LABELS_OFFERED).map(lastTwo),
  ].map(({ text, changes }) => ({ text, changes: { ...cleared, ...changes } }));
}

function swap() {
  go(
    bothSides(
      (name) => get(`new_${name}`),
      (name) => get(`base_${name}`),
    ),
  );
}

/** @returns {Part} */
export function comparePage() {
  const offers = h("div", "presets");
  const loader = new Loader(offers);
  const charts = new Map();
  const sides = [sideCard("base_", "Baseline", charts), sideCard("new_", "Comparison", charts)];
  const profile = new ProfileView();
  const content = [
    offers,
    h("div", "sides", ...sides.map((side) => side.element)),
    profile.element,
  ];

  /** @type {ReturnType<typeof presets>} */
  let offered = [];

  function offer() {
    const buttons = offered.map(({ text, changes }) => {
      const isChosen = Object.entries(changes).every(
        ([name, value]) => get(name) === (value ?? ""),
      );
      return button(text, () => go(changes), { "aria-pressed": isChosen });
    });
    fill(offers, h("span", {}, "Compare"), ...buttons, button([icon("swap"), "Swap sides"], swap));
  }

  return withQueryBar(content, () => {
    const side = storedSide(get("filter"));
    loader.load(
      keyOf(side, get("suggest")),
      // A filter that fails is reported below, by what it was meant for.
      async (signal) => {
        const labels = await askAbout("labels", side, {}, signal).catch(() => []);
        return presets(labels, await resolveRange(side));
      },
      (found) => {
        offered = found;
        offer();
        if (get("suggest")) go({ ...found[0].changes, suggest: null }, { replace: true });
      },
    );
    offer();
    if (get("suggest")) return;
    for (const one of sides) one.update();
    profile.update(remoteSource(sideOf("new_"), sideOf("base_")));
  });
}
