// One request: its trace's spans and logs, and its own flame graph.

import { ask } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { Loader, notice } from "../core/loader.js";
import { keyOf, remoteSource } from "../core/remote.js";
import { CPU_TIME, matcher } from "../core/selection.js";
import { get, go, UNZOOMED } from "../core/state.js";
import { ProfileView } from "../profile/view.js";
import { logsOf } from "./logs.js";
import { waterfallOf } from "./waterfall.js";
import { counted, duration, fewSamples, millisecondsOf } from "./words.js";

/** The request that a span is part of. @param {Trace} trace @param {string} id */
function requestOf({ spans }, id) {
  const unseen = new Map(spans.map((span) => [span.span_id, span]));
  let span = unseen.get(id);
  while (span && !span.is_request) {
    unseen.delete(span.span_id);
    span = unseen.get(span.parent_id ?? "");
  }
  return span ?? spans.find((one) => one.is_request);
}

/** @param {TraceSpan} request */
function headingOf({ name, duration: took, start, samples }) {
  const time = localTime(millisecondsOf(start));
  return [
    h("h2", {}, name),
    h("b", {}, duration(took)),
    h("small", {}, samples === null ? time : `${time} · ${counted(samples, "sample")}`),
    fewSamples(samples || null),
  ];
}

function noSamples() {
  const why = [
    "A request that is short, or spends its time waiting, may fall between two samples.",
    "Profiles also arrive some seconds after spans, and need a profiler that ties the two.",
  ];
  return notice("This request has no samples", h("p", {}, why.join(" ")));
}

/** @returns {Part} */
export function requestView() {
  const heading = h("header", "group request-heading");
  const [spans, logs] = [h("div", "scrolls"), h("div", "scrolls")];
  const [spanCount, logCount] = [h("small"), h("small")];
  const profile = new ProfileView();
  const empty = h("section", "card stack", noSamples());
  const element = h(
    "div",
    "stack",
    heading,
    h(
      "div",
      "trace",
      h("section", "card", h("header", "bar", h("h3", {}, "Spans"), spanCount), spans),
      h("section", "card", h("header", "bar", h("h3", {}, "Logs"), logCount), logs),
    ),
    profile.element,
    empty,
  );
  const loader = new Loader(element);
  /** @type {{key: string, trace: Trace} | null} */
  let loaded = null;
  let drawn = "";
  let listed = ""; // a refresh leaves open the lines that are open

  /** @param {Trace} trace @param {TraceSpan} span */
  function choose(trace, span) {
    const request = requestOf(trace, span.span_id);
    const moved = request !== requestOf(trace, get("span")) && { ...UNZOOMED, function: null };
    const opened = get("opened_span") === span.span_id ? null : span.span_id;
    go({ ...moved, span: request?.span_id ?? null, opened_span: opened });
    spans.querySelector(/** @type {"button"} */ ('[aria-expanded="true"]'))?.focus();
  }

  /** @param {{key: string, trace: Trace}} answer */
  function show({ key, trace }) {
    if (drawn !== key + get("opened_span")) {
      drawn = key + get("opened_span");
      const none = h("p", "none", "Only logs have arrived.");
      const has = trace.spans.length > 0;
      fill(spans, has ? waterfallOf(trace, get("opened_span"), (one) => choose(trace, one)) : none);
    }
    const request = requestOf(trace, get("span"));
    fill(heading, ...(request ? headingOf(request) : []));
    profile.element.hidden = !request || !(request.samples || Number(request.value));
    empty.hidden = !profile.element.hidden;
    if (!request || profile.element.hidden) return;
    const query = `${get("type", CPU_TIME)}{${matcher("service_name", request.service)}}`;
    const [from, until] = [trace.from, trace.until].map((time) => millisecondsOf(time));
    const range = { from: new Date(from).toISOString(), until: new Date(until + 1).toISOString() };
    profile.update(remoteSource({ query, ...range, span_id: request.span_id }));
  }

  return {
    element,
    update() {
      const key = keyOf(get("trace"), get("type"));
      const route = `api/v1/traces/${encodeURIComponent(get("trace"))}`;
      if (loaded?.key === key) show(loaded);
      loader.load(
        key,
        (signal) => ask(route, { type: get("type") }, signal),
        (trace) => {
          loaded = { key, trace };
          spanCount.textContent = String(trace.spans.length);
          logCount.textContent = String(trace.logs.length);
          if (listed !== `${get("trace")} ${trace.logs.length}`) fill(logs, logsOf(trace));
          listed = `${get("trace")} ${trace.logs.length}`;
          show(loaded);
        },
      );
    },
    leave: () => loader.forget(),
  };
}
