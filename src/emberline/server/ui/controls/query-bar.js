// Chooses the service, the profile type and the filter, and fills in what the URL leaves out.

import { fill, h } from "../core/dom.js";
import { defaultType, typeName } from "../core/format.js";
import { Loader } from "../core/loader.js";
import { askAbout, keyOf } from "../core/remote.js";
import { pageRange } from "../core/selection.js";
import { get, go, UNZOOMED } from "../core/state.js";
import { noProfiles } from "../pages/welcome.js";
import { dropdown } from "./choices.js";
import { filterField } from "./filter.js";

const OF_ONE_SERVICE = { filter: null, base_filter: null, new_filter: null, by: null };

/** @param {string[]} known @param {string} chosen */
const including = (known, chosen) =>
  !chosen || known.includes(chosen) ? known : [chosen, ...known];

/** With the URL's type among them. Two may share a short name. @param {string[]} known @returns {[string, string][]} */
export function typeOptions(known) {
  const types = including(known, get("type"));
  return types.map((one) => {
    const isShared = types.some((other) => other !== one && typeName(other) === typeName(one));
    return [one, isShared ? one : typeName(one)];
  });
}

/** A page about stored profiles. @param {HTMLElement[]} content @param {() => void} update @returns {Part} */
export function withQueryBar(content, update) {
  /** @type {Service[]} */
  let services = [];
  /** No name is every service. @param {string} name */
  const typesOf = (name) => [
    ...new Set(services.flatMap((one) => (!name || one.name === name ? one.types : []))),
  ];
  const service = dropdown("Service", (name) => {
    const types = typesOf(name);
    const type = types.includes(get("type")) ? get("type") : defaultType(types);
    go({ ...UNZOOMED, ...OF_ONE_SERVICE, function: null, service: name, type: type ?? null });
  });
  const type = dropdown("Type", (value) => go({ type: value }));
  const filter = filterField("filter", "Filter by label");
  const bar = h("div", "query", service.element, type.element, filter.element);
  const body = h("div", "stack", bar, ...content);
  const empty = h("div");
  const element = h("div", "stack", body, empty);
  const loader = new Loader(element);

  function show() {
    const names = services.map(({ name }) => name);
    /** @type {[string, string][]} */
    const options = including(names, get("service")).map((name) => [name, name]);
    service.show([...options, ["", "All services"]], get("service"));
    type.show(typeOptions(typesOf(get("service"))), get("type"));
  }

  return {
    element,
    update() {
      body.hidden = !get("type");
      empty.hidden = !body.hidden;
      filter.update();
      show();
      loader.load(
        keyOf(pageRange(), body.hidden),
        async (signal) => {
          /** @type {Service[]} */
          const found = await askAbout("services", { query: "", ...pageRange() }, {}, signal);
          return { found, advice: found.length ? null : await noProfiles() };
        },
        ({ found, advice }) => {
          services = found;
          fill(empty, advice);
          show();
          const first = found.find(({ name }) => name === get("service")) ?? found[0];
          if (get("type") || !first || !element.isConnected) return;
          go({ service: first.name, type: defaultType(first.types) }, { replace: true });
        },
      );
      if (!body.hidden) update();
    },
  };
}
