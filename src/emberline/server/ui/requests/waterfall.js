// A trace's spans, each under its parent, on one time axis.

import { button, h, styled } from "../core/dom.js";
import { linkTo } from "../core/state.js";
import { attributeList, counted, duration, durationText, since } from "./words.js";

const SERIES = 8;
const DEEPEST_INDENT = 12;

/** Depth first. A span whose parent is missing, or is its own descendant, starts a tree. @param {TraceSpan[]} spans */
function nested(spans) {
  const children = Map.groupBy(spans, (span) => span.parent_id);
  const ids = new Set(spans.map((span) => span.span_id));
  const roots = spans.filter((span) => !ids.has(span.parent_id ?? ""));
  /** @type {Map<TraceSpan, number>} */
  const depths = new Map();
  for (const root of [...roots, ...spans]) {
    const waiting = [{ span: root, depth: 0 }];
    for (let next = waiting.pop(); next; next = waiting.pop()) {
      if (depths.has(next.span)) continue;
      depths.set(next.span, next.depth);
      for (const span of children.get(next.span.span_id)?.toReversed() ?? []) {
        waiting.push({ span, depth: next.depth + 1 });
      }
    }
  }
  return depths;
}

/** @param {Trace} trace @param {TraceSpan} span @param {Value} origin */
function detailsOf(trace, span, origin) {
  const events = span.events.flatMap(({ time, name, attributes }) => [
    h("h3", {}, name, h("small", {}, ` at ${durationText(since(time, origin))}`)),
    attributeList(attributes),
  ]);
  const links = span.links.map(({ trace_id, span_id }) => {
    const href = linkTo({ view: "requests", trace: trace_id, span: span_id });
    return h("p", {}, "Linked to ", h("a", { href }, trace_id));
  });
  const own = { "span id": span.span_id, kind: span.kind, ...span.attributes };
  return h(
    "div",
    "details",
    span.status === "error" && h("p", "problem", span.status_message || "It failed."),
    attributeList(own),
    ...events,
    ...links,
    h("h3", {}, span.service),
    attributeList(trace.resources[span.resource].attributes),
  );
}

/**
 * @param {Trace} trace It has spans, by start.
 * @param {string} opened The id of the span whose details show.
 * @param {(span: TraceSpan) => void} choose
 */
export function waterfallOf(trace, opened, choose) {
  const { spans } = trace;
  const origin = spans[0].start;
  const whole = spans.reduce(
    (end, one) => Math.max(end, since(one.start, origin) + one.duration),
    1,
  );
  const services = [...new Set(spans.map((span) => span.service))];
  const rows = [...nested(spans)].map(([span, depth]) => {
    const start = since(span.start, origin);
    const bar = styled(h("i", { title: `Starts at ${durationText(start)}` }), {
      left: `${(100 * start) / whole}%`,
      width: `${(100 * span.duration) / whole}%`,
    });
    const notes = [
      services.length > 1 && span.service,
      span.is_request && span.samples !== null && counted(span.samples, "sample"),
    ];
    const name = h(
      "span",
      "name",
      span.name,
      span.status === "error" && h("span", "problem", " error"),
      h("small", {}, notes.filter(Boolean).join(" · ")),
    );
    const isOpen = span.span_id === opened;
    const content = [name, h("span", "track", bar), duration(span.duration)];
    const row = button(content, () => choose(span), { "aria-expanded": isOpen });
    const colour = `var(--series-${services.indexOf(span.service) % SERIES})`;
    styled(row, {
      "--depth": String(Math.min(depth, DEEPEST_INDENT)),
      "--colour": span.status === "error" ? "var(--wrong)" : colour,
    });
    return h("li", {}, row, isOpen && detailsOf(trace, span, origin));
  });
  const list = h("ol", { class: "waterfall", "aria-label": "Spans" });
  for (const row of rows) list.append(row);
  return list;
}
