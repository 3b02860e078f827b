// The largest changes of a comparison, by the functions' own cost.

import { button, h } from "../core/dom.js";
import { amount, percent, shareOf, shortName } from "../core/format.js";
import { openFunction } from "../core/state.js";
import { changeClass, changeOf, changeText, isAbsolute, wording } from "./change.js";

const MOST_LISTED = 3;

/** @param {FunctionTable} table */
export function largestChanges(table) {
  const [base, next] = table.own;
  const changes = base.map((value, row) => changeOf(value, next[row], table));

  /** @param {Value} value @param {number} side */
  const valueText = (value, side) =>
    isAbsolute() ? amount(value, table) : percent(shareOf(value, table.totals[side]));

  /** @param {number} row */
  function item(row) {
    const [before, after] = table.total.map((side) => Number(side[row]));
    const badge = before === 0 ? "new" : after === 0 ? "gone" : "";
    const content = [
      h("b", changeClass(changes[row]), changeText(changes[row], table)),
      h("span", "name", shortName(table.names[row])),
      badge && h("mark", {}, badge),
      h("small", {}, table.own.map((side, at) => valueText(side[row], at)).join(" → ")),
    ];
    const open = () => openFunction(table.names[row]);
    return h("li", {}, button(content, open, { title: table.names[row] }));
  }

  /** @param {string} title @param {number} sign */
  function list(title, sign) {
    const rows = [...changes.keys()].filter((row) => sign * changes[row] > 0);
    const items = rows.sort((a, b) => sign * (changes[b] - changes[a])).slice(0, MOST_LISTED);
    return h(
      "section",
      { "aria-label": title },
      h("h3", {}, h("i", `swatch ${changeClass(sign)}`), title),
      items.length ? h("ol", {}, ...items.map(item)) : h("p", "none", "Nothing"),
    );
  }

  return [list(wording().more, 1), list(wording().less, -1)];
}
