// One function: under which labels it runs, its cost by line, and its callers and callees.

import { button, fill, h, icon, styled } from "../core/dom.js";
import { amount, exactly, percent, shareOf } from "../core/format.js";
import { Loader } from "../core/loader.js";
import { joined, matcher } from "../core/selection.js";
import { get, go, openFunction } from "../core/state.js";
import { FlamePanel } from "../flame/panel.js";
import { wording } from "./change.js";
import { valueCell } from "./table.js";

/** @param {Breakdown} breakdown */
function labelShares(breakdown) {
  return breakdown.labels.map(({ name, values }) => {
    const whole = values.reduce((sum, { total }) => sum + Number(total), 0);
    const rows = values.map(({ value, total }) => {
      const share = shareOf(total, whole);
      const content = [
        h("span", "name", value || "not set"),
        h("span", { title: exactly(total, breakdown) }, amount(total, breakdown)),
        h("small", {}, percent(share)),
      ];
      const narrow = () => go({ filter: joined(get("filter"), matcher(name, value)) });
      const row = button(content, narrow, { title: `Show only ${matcher(name, value)}` });
      return styled(row, { "--share": `${share * 100}%` });
    });
    const title = `By ${name}`;
    return h("section", { class: "shares", "aria-label": title }, h("h3", {}, title), ...rows);
  });
}

/** @param {Lines} answer */
function lineCosts(answer) {
  const { lines } = answer;
  if (!lines.some(({ line }) => line)) return h("p", "none", "This profile has no lines for it.");
  const compared = wording().sides.map((side) => `${side} total`);
  const titles = answer.totals.length > 1 ? compared : ["Self", "Total"];
  /** @param {HTMLElement[]} cells */
  const row = (...cells) => h("div", { class: "row", role: "row" }, ...cells);
  const head = row(...["Line", ...titles].map((text) => h("span", { role: "columnheader" }, text)));
  const rows = lines.map(({ file, line, own, total }) => {
    const place = `${file.split(/[\\/]/).pop()}:${line || "?"}`;
    const values = total.length > 1 ? total : [own[0], total[0]];
    return row(
      h("span", { class: "name", role: "cell", title: `${file}:${line}` }, h("bdi", {}, place)),
      ...values.map((value, index) => valueCell(value, answer, total.length > 1 ? index : 0)),
    );
  });
  head.classList.add("head");
  return h("div", { class: "table lines", role: "table", "aria-label": "Lines" }, head, ...rows);
}

export class FunctionPanel {
  #title = h("h2");
  #labels = h("div", "labels");
  #lines = h("div");
  #labelLoader = new Loader(this.#labels);
  #lineLoader = new Loader(this.#lines);
  #callers = new FlamePanel("Callers", "callers_", true);
  #callees = new FlamePanel("Callees", "callees_");
  element = h(
    "div",
    "function",
    h(
      "header",
      {},
      button([icon("back"), "Flame graph"], () => openFunction(null)),
      this.#title,
    ),
    this.#labels,
    this.#callers.element,
    this.#callees.element,
    h("section", {}, h("header", "bar", h("h3", {}, "Cost by line")), this.#lines),
  );

  /** @param {Source} source @param {string} name */
  update(source, name) {
    const key = JSON.stringify([source.key, name]);
    this.#title.textContent = name;
    this.#callers.update(source, "callers", name);
    this.#callees.update(source, "callees", name);
    this.#labelLoader.load(
      key,
      async (signal) => source.breakdown?.(name, signal),
      (breakdown) => fill(this.#labels, ...(breakdown ? labelShares(breakdown) : [])),
    );
    this.#lineLoader.load(
      key,
      (signal) => source.lines(name, signal),
      (answer) => fill(this.#lines, lineCosts(answer)),
    );
  }
}
