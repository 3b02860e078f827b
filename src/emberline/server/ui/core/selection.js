// Which stored profiles the URL selects, and the text of label selectors.

import { get } from "./state.js";

const VERSION_LABEL = /^((service|app)[._])?(version|release|git_ref)$/;

export const CPU_TIME = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";

export function serverAddress() {
  return new URL(".", location.href).href.replace(/\/$/, "");
}

export function pageRange() {
  return { from: get("from", "now-15m"), until: get("until", "now") };
}

/** @param {string} name */
export function labelText(name) {
  return /^[A-Za-z_][\w.]*$/.test(name) ? name : JSON.stringify(name);
}

/** @param {string} name @param {string} value */
export function matcher(name, value) {
  return `${labelText(name)}=${JSON.stringify(value)}`;
}

/** Every matcher of the filters, each written with braces or without. @param {string[]} filters */
export function joined(...filters) {
  const bodies = filters.map((filter) => filter.trim().replace(/^\{(.*)\}$/s, "$1"));
  return bodies
    .map((body) => body.trim().replace(/,$/, ""))
    .filter(Boolean)
    .join(", ");
}

/** The page's type, service and range, narrowed by filters. @param {string[]} filters */
export function storedSide(...filters) {
  const service = get("service") && matcher("service_name", get("service"));
  return { query: `${get("type")}{${joined(service, ...filters)}}`, ...pageRange() };
}

/** The label that tells a service's releases apart, if it has several. @param {Label[]} labels */
export function versionLabel(labels) {
  return labels.find((label) => label.count > 1 && VERSION_LABEL.test(label.name));
}

/** The comparison of a label's last two values, 1.9 before 1.10. @param {Label} label */
export function lastTwo({ name, values }) {
  const [base, next] = values
    .toSorted(new Intl.Collator("en", { numeric: true }).compare)
    .slice(-2);
  return {
    text: `${name} ${base} → ${next}`,
    changes: { base_filter: matcher(name, base), new_filter: matcher(name, next) },
  };
}
