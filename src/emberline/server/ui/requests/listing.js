// A plain table whose rows are links.

import { h } from "../core/dom.js";

/** @typedef {import("../core/dom.js").Child} Child */

/**
 * @param {string} label
 * @param {HTMLElement[]} headers
 * @param {{href: string, cells: Child[]}[]} rows The first cell holds the link.
 */
export function listing(label, headers, rows) {
  const lines = rows.map(({ href, cells: [first, ...others] }) =>
    h(
      "tr",
      {},
      h("td", {}, h("a", { href }, first)),
      ...others.map((cell) => h("td", { onclick: () => location.assign(href) }, cell)),
    ),
  );
  return h(
    "table",
    { class: "listing", "aria-label": label },
    h("thead", {}, h("tr", {}, ...headers)),
    h("tbody", {}, ...lines),
  );
}
