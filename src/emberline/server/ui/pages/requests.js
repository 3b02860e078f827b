// From a service's endpoints, to one endpoint, to one request.

import { dropdown } from "../controls/choices.js";
import { typeOptions } from "../controls/query-bar.js";
import { fill, h, icon } from "../core/dom.js";
import { defaultType } from "../core/format.js";
import { Loader } from "../core/loader.js";
import { askAbout, keyOf } from "../core/remote.js";
import { CPU_TIME, pageRange } from "../core/selection.js";
import { all, get, go, linkTo } from "../core/state.js";
import { endpointView } from "../requests/endpoint.js";
import { endpointsView } from "../requests/endpoints.js";
import { requestView } from "../requests/request.js";

/** The way back up. The last step is where the page is. */
function trail() {
  const top = { view: "requests", service: get("service"), type: get("type") };
  const steps = [
    { text: "Endpoints", href: linkTo(top) },
    ...all("endpoint").map((name) => ({
      text: name || "All endpoints",
      href: linkTo({ ...top, endpoint: [name] }),
    })),
    ...all("trace").map((id) => ({ text: `Trace ${id}`, href: "" })),
  ];
  return steps.map(({ text, href }, at) =>
    at < steps.length - 1 ? h("a", { href }, text) : h("b", {}, text),
  );
}

/** @returns {Part} */
export function requestsPage() {
  /** @type {Service[]} */
  let services = [];
  const views = { endpoints: endpointsView(), endpoint: endpointView(), request: requestView() };
  const service = dropdown("Service", (name) => {
    location.hash = linkTo({ view: "requests", service: name });
  });
  const type = dropdown("Type", (value) => go({ type: value }));
  const steps = h("nav", { class: "trail", "aria-label": "Where you are" });
  const finder = h("input", { "aria-label": "Trace id", placeholder: "Open a trace by its id" });
  finder.addEventListener("change", () => {
    const trace = finder.value.trim().toLowerCase();
    finder.value = "";
    if (trace) location.hash = linkTo({ view: "requests", trace });
  });
  const find = h("label", "field finder", icon("search"), finder);
  const body = h("div", "stack");
  const element = h(
    "div",
    "stack",
    h("div", "query", service.element, type.element, steps, find),
    body,
  );
  const loader = new Loader(element);
  const subjectNow = () => JSON.stringify([get("service"), all("endpoint"), get("trace")]);
  let subject = "";

  function typesHere() {
    const chosen = services.filter(({ name }) => !get("service") || name === get("service"));
    return [...new Set(chosen.flatMap(({ types }) => types))];
  }

  function showChoices() {
    const names = new Set([...services.map(({ name }) => name), get("service")].filter(Boolean));
    /** @type {[string, string][]} */
    const options = [...names].map((name) => [name, name]);
    service.show([...options, ["", "All services"]], get("service"));
    type.show(typeOptions(typesHere()), get("type"));
  }

  return {
    element,
    update() {
      const isOfOne = all("endpoint").length > 0;
      const view = get("trace") ? views.request : isOfOne ? views.endpoint : views.endpoints;
      fill(steps, ...trail());
      showChoices();
      loader.load(
        keyOf(pageRange(), !get("type") && location.hash),
        (signal) => askAbout("services", { query: "", ...pageRange() }, {}, signal),
        (found) => {
          services = found;
          showChoices();
          if (get("type") || !element.isConnected) return;
          go({ type: defaultType(typesHere()) ?? CPU_TIME }, { replace: true });
        },
      );
      body.hidden = !get("type");
      if (subject !== subjectNow()) for (const one of Object.values(views)) one.leave?.();
      subject = subjectNow();
      if (body.firstChild !== view.element) fill(body, view.element);
      if (!body.hidden) view.update();
    },
    leave: () => views.endpoint.leave?.(),
  };
}
