// What the tooltip says of a box.

import { h } from "../core/dom.js";
import { amount, exactly, percent, shareOf } from "../core/format.js";
import { changeOf, changeText, wording } from "../profile/change.js";

/** @param {string} title @param {string[]} cells */
function row(title, ...cells) {
  return h("tr", {}, h("th", {}, title), ...cells.map((text) => h("td", {}, text)));
}

/** @param {string} title @param {Value[]} values By side. @param {Answer} answer */
function rowsOf(title, values, answer) {
  const cells = values.map((value, side) => [
    amount(value, answer),
    percent(shareOf(value, answer.totals[side])),
  ]);
  if (values.length === 1) return row(title, ...cells[0], exactly(values[0], answer));
  const change = changeText(changeOf(values[0], values[1], answer), answer);
  return row(title, ...cells.map((cell) => cell.join(" · ")), change);
}

/** @param {import("./layout.js").Tree} tree @param {import("./layout.js").Box} box */
export function describe(tree, box) {
  if (box.kind === "caller") {
    return h("div", {}, h("strong", {}, box.name), h("small", {}, "Click to zoom out to here"));
  }
  const { total, own } = tree.valuesOf(box);
  const hints = {
    root: "",
    frame: "Click to zoom · right-click for callers, callees and lines",
    remainder: "Click to open them",
  };
  const table = h(
    "table",
    {},
    total.length > 1 && row("", ...wording().sides, "Change"),
    rowsOf("Total", total, tree.graph),
    own && rowsOf("Self", own, tree.graph),
  );
  const title = box.kind === "remainder" ? "Frames too small to draw" : box.name;
  return h("div", {}, h("strong", {}, title), table, h("small", {}, hints[box.kind]));
}
