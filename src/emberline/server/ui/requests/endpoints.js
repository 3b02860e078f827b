// The endpoints of one service or of all, sortable.

import { button, fill, h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { Loader, notice } from "../core/loader.js";
import { askAbout, keyOf } from "../core/remote.js";
import { pageRange, serverAddress } from "../core/selection.js";
import { get, go, linkTo } from "../core/state.js";
import { listing } from "./listing.js";
import { countText, duration } from "./words.js";

/** @typedef {[key: keyof Endpoint, title: string, cell: (one: Endpoint) => string | HTMLElement]} Column */

/** @param {RequestSummary} summary */
export function errorCount({ errors, count }) {
  if (!errors) return "0";
  return h("span", "problem", countText(errors), h("small", {}, ` (${percent(errors / count)})`));
}

/** @type {Column[]} */
const COLUMNS = [
  ["name", "Endpoint", (one) => one.name || "(no name)"],
  ["service", "Service", (one) => one.service],
  ["count", "Requests", (one) => countText(one.count)],
  ["errors", "Errors", errorCount],
  ["p50", "p50", (one) => duration(one.p50)],
  ["p90", "p90", (one) => duration(one.p90)],
  ["p95", "p95", (one) => duration(one.p95)],
  ["p99", "p99", (one) => duration(one.p99)],
  ["max", "Slowest", (one) => duration(one.max)],
  ["total_duration", "Total time", (one) => duration(one.total_duration)],
  ["samples", "Samples", (one) => countText(one.samples)],
];

/** @param {Endpoint[]} endpoints */
function table(endpoints) {
  const [key] = COLUMNS.find(([one]) => one === get("order")) ?? ["total_duration"];
  const isText = key === "name" || key === "service";
  const sorted = endpoints.toSorted((a, b) =>
    isText ? a[key].localeCompare(b[key]) : Number(b[key]) - Number(a[key]),
  );
  const direction = isText ? "ascending" : "descending";
  const headers = COLUMNS.map(([one, title]) =>
    h(
      "th",
      { "aria-sort": one === key ? direction : "none" },
      button(title, () => go({ order: one })),
    ),
  );
  const rows = sorted.map((one) => ({
    href: linkTo({
      view: "requests",
      service: one.service,
      type: get("type"),
      endpoint: [one.name],
    }),
    cells: COLUMNS.map(([, , cell]) => cell(one)),
  }));
  return listing("Endpoints", headers, rows);
}

function noRequests() {
  const settings = [
    `OTEL_EXPORTER_OTLP_ENDPOINT=${serverAddress()}`,
    "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
  ];
  return notice(
    "No requests in this time range",
    h("p", {}, "Requests come from OpenTelemetry spans. Point any of its SDKs at this server:"),
    h("pre", {}, settings.join("\n")),
    h("p", {}, "In Python, emberline-sdk[profile] also ties each CPU sample to its request."),
  );
}

/** @returns {Part} */
export function endpointsView() {
  const content = h("div", "scrolls");
  const element = h("section", "card endpoints", content);
  const loader = new Loader(element);
  /** @type {Endpoints | null} */
  let found = null;

  function show() {
    if (!found) return;
    const { endpoints, endpoint_count: count } = found;
    const cut = `The ${countText(endpoints.length)} that took longest in all, of ${countText(count)}.`;
    fill(content, table(endpoints), count > endpoints.length && h("p", "none", cut));
  }

  return {
    element,
    update() {
      const side = { query: "", ...pageRange() };
      const chosen = { service: get("service"), type: get("type") };
      show();
      loader.load(
        keyOf(side, chosen),
        (signal) => askAbout("api/v1/endpoints", side, chosen, signal),
        (answer) => {
          found = answer;
          show();
          if (!answer.endpoints.length) loader.cover(noRequests());
        },
      );
    },
  };
}
