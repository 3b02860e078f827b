// Every service, with a small timeline.

import { areas, lineColour, lineName, swatch } from "../controls/timeline.js";
import { fill, h, icon } from "../core/dom.js";
import { defaultType, rate, typeName } from "../core/format.js";
import { Loader } from "../core/loader.js";
import { askAbout, keyOf, resolveRange } from "../core/remote.js";
import { lastTwo, matcher, pageRange, versionLabel } from "../core/selection.js";
import { get, go, linkTo } from "../core/state.js";
import { howToSend, noProfiles } from "./welcome.js";

const MOST_IN_LEGEND = 3;

/** A card asks the server only while it is in view. @param {string} name */
function serviceCard(name) {
  const element = h("article", "card service");
  const loader = new Loader(element);
  /** @type {string[]} */
  let types = [];
  let isInView = false;
  let hasRequests = false;

  function load() {
    if (!isInView) return;
    const type = defaultType(types);
    const side = { query: `${type}{${matcher("service_name", name)}}`, ...pageRange() };
    loader.load(
      keyOf(side),
      async (signal) => {
        const version = versionLabel(await askAbout("labels", side, {}, signal));
        const rates = await askAbout("timeline", side, { by: version?.name ?? "" }, signal);
        const about = { query: null, service: name, limit: 0 };
        hasRequests ||= await askAbout("api/v1/requests", side, about, signal).then(
          ({ count }) => count > 0,
          () => !signal.aborted, // too many to count
        );
        return cardContent({ name, types }, rates, version, hasRequests);
      },
      (content) => fill(element, ...content),
    );
  }

  const observer = new IntersectionObserver((entries) => {
    isInView = entries[entries.length - 1].isIntersecting;
    load();
  });
  observer.observe(element);
  element.append(h("h2", {}, name));
  return {
    element,
    /** @param {Service} service */
    update(service) {
      types = service.types;
      load();
    },
  };
}

/**
 * @param {Service} service @param {Rates} rates @param {Label | undefined} version
 * @param {boolean} hasRequests
 */
function cardContent({ name, types }, rates, version, hasRequests) {
  const type = defaultType(types);
  const selected = { service: name, type };
  const href = linkTo({ view: "explore", ...selected, by: version?.name ?? "" });
  const mean = rates.lines.reduce((sum, line) => sum + line.mean, 0);
  const legend = rates.lines.slice(0, MOST_IN_LEGEND).map((line, index) => {
    const value = h("small", {}, rate(line.mean, type, rates.is_rate));
    return h("span", {}, swatch(lineColour(line, index)), lineName(line), value);
  });
  const pair = version && lastTwo(version);
  const comparison = pair && linkTo({ view: "compare", ...selected, ...pair.changes });
  const requests = linkTo({ view: "requests", ...selected });
  const more = types.length > 1 ? ` and ${types.length - 1} more` : "";
  return [
    h(
      "header",
      {},
      h("h2", {}, h("a", { href }, name)),
      h("b", {}, rate(mean, type, rates.is_rate)),
    ),
    h("div", "legend", h("small", {}, typeName(type) + more), ...(version ? legend : [])),
    h("div", "spark", areas(rates, type).element),
    h(
      "footer",
      {},
      h("a", { class: "button", href }, "Flame graph"),
      hasRequests && h("a", { class: "button", href: requests }, "Slow requests"),
      comparison && h("a", { class: "button primary", href: comparison }, `Compare ${pair.text}`),
    ),
  ];
}

/** @returns {Part} */
export function overviewPage() {
  /** @type {Map<string, ReturnType<typeof serviceCard>>} */
  let cards = new Map();
  const find = h("input", {
    type: "search",
    "aria-label": "Find a service",
    placeholder: "Find a service",
  });
  find.addEventListener("input", () => go({ find: find.value }, { replace: true }));
  const grid = h("div", "services");
  const heading = h(
    "header",
    "heading",
    h("h1", {}, "Services"),
    h("label", "field", icon("search"), find),
  );
  const element = h("div", "stack overview");
  const loader = new Loader(element);

  function narrow() {
    if (find.value !== get("find")) find.value = get("find");
    for (const [name, card] of cards) {
      card.element.hidden = !name.toLowerCase().includes(get("find").toLowerCase());
    }
  }

  /** @param {Service[]} services */
  function show(services) {
    const before = JSON.stringify([...cards.keys()]);
    cards = new Map(services.map(({ name }) => [name, cards.get(name) ?? serviceCard(name)]));
    for (const service of services) cards.get(service.name)?.update(service);
    if (before !== JSON.stringify([...cards.keys()])) {
      fill(grid, ...[...cards.values()].map((card) => card.element));
    }
    if (!element.contains(grid)) fill(element, heading, grid);
    narrow();
  }

  return {
    element,
    update() {
      narrow();
      loader.load(
        keyOf(pageRange(), get("language")),
        async (signal) => {
          /** @type {Service[]} */
          const services = await askAbout("services", { query: "", ...pageRange() }, {}, signal);
          if (services.length) return services;
          return (await resolveRange(pageRange())).newest === null ? howToSend() : noProfiles();
        },
        (found) => {
          if (Array.isArray(found)) show(found);
          // An unchanged recipe stays, and with it whatever text the user has selected.
          else if (!found.isEqualNode(element.firstChild)) fill(element, found);
        },
      );
    },
  };
}
