// A trace's log lines. Each opens to show its attributes.

import { h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { attributeList, durationText, millisecondsOf, since, valueText } from "./words.js";

// OpenTelemetry's severity numbers.
const WARNING = 13;
const ERROR = 17;

/** @param {Trace} trace */
export function logsOf({ logs, spans }) {
  if (!logs.length) return h("p", "none", "No log line carries this trace's id.");
  const origin = spans[0]?.start ?? logs[0].time;
  const names = new Map(spans.map((span) => [span.span_id, span.name]));
  const list = h("ol", { class: "logs", "aria-label": "Logs" });
  for (const { time, span_id, severity, severity_number: level, body, attributes } of logs) {
    const line = h(
      "summary",
      {},
      h("small", { title: localTime(millisecondsOf(time)) }, durationText(since(time, origin))),
      h("b", level >= ERROR ? "problem" : level >= WARNING ? "more" : "", severity),
      h("span", "body", valueText(body ?? "")),
      h("small", "name", names.get(span_id ?? "")),
    );
    list.append(h("li", {}, h("details", {}, line, attributeList(attributes))));
  }
  return list;
}
