// One selection of stored profiles: its timeline, flame graph and table.

import { dropdown } from "../controls/choices.js";
import { withQueryBar } from "../controls/query-bar.js";
import { rangeChanges } from "../controls/time-picker.js";
import { lineColour, lineName, swatch, Timeline } from "../controls/timeline.js";
import { button, fill, h } from "../core/dom.js";
import { rate, typeName } from "../core/format.js";
import { Loader } from "../core/loader.js";
import { askAbout, keyOf, remoteSource } from "../core/remote.js";
import { joined, lastTwo, matcher, storedSide, versionLabel } from "../core/selection.js";
import { get, go } from "../core/state.js";
import { ProfileView } from "../profile/view.js";

/** Each line's mean. A click on one filters by it. @param {Rates} rates */
function legendOf(rates) {
  const label = get("by");
  return rates.lines.map((line, index) => {
    const mean = h("small", {}, rate(line.mean, get("type"), rates.is_rate));
    const content = [swatch(lineColour(line, index)), label ? lineName(line) : "average", mean];
    if (!label || line.value === null) return h("span", {}, ...content);
    const only = matcher(label, line.value);
    const narrow = () => go({ filter: joined(get("filter"), only), by: null });
    return button(content, narrow, { title: `Show only ${only}` });
  });
}

/** @returns {Part} */
export function explorePage() {
  const title = h("h3");
  const legend = h("div", "legend");
  const shortcut = h("span");
  const split = dropdown("Split by", (by) => go({ by }));
  const timeline = new Timeline((span) => go({ ...rangeChanges(span), live: null }));
  const header = h("header", "toolbar", title, legend, shortcut, split.element);
  const card = h("section", "card chart", header, timeline.element);
  const loader = new Loader(card);
  const profile = new ProfileView();

  /** @param {[Rates, Label[]]} answers */
  function show([rates, labels]) {
    const names = new Set([...labels.map(({ name }) => name), get("by")].filter(Boolean));
    /** @type {[string, string][]} */
    const options = [...names].map((name) => [name, name]);
    split.show([["", "nothing"], ...options], get("by"));
    title.textContent = typeName(get("type"));
    timeline.show(rates, get("type"));
    fill(legend, ...legendOf(rates));
    const label =
      labels.find((one) => one.name === get("by") && one.count > 1) ?? versionLabel(labels);
    const pair = label && lastTwo(label);
    fill(
      shortcut,
      pair && button(`Compare ${pair.text}`, () => go({ view: "compare", ...pair.changes })),
    );
  }

  return withQueryBar([card, profile.element], () => {
    const side = storedSide(get("filter"));
    const by = get("by");
    profile.update(remoteSource(side));
    loader.load(
      keyOf(side, by),
      (signal) =>
        Promise.all([
          askAbout("timeline", side, { by }, signal),
          askAbout("labels", side, {}, signal),
        ]),
      show,
    );
  });
}
