// Every function, sortable. Only the rows in view exist as elements.

import { button, fill, h, styled } from "../core/dom.js";
import { amount, compareValues, exactly, percent, shareOf, shortName } from "../core/format.js";
import { all, get, go, openFunction } from "../core/state.js";
import { changeClass, changeOf, changeText, wording } from "./change.js";
import { searchPattern } from "./search.js";

const ROW = 28;
const SPARE_ROWS = 10;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(a: number, b: number) => number} compare Puts first what a first click should.
 * @property {(row: number) => HTMLElement} cell
 */

/** A value with its share, over a bar. @param {Value} value @param {Answer} answer @param {number} side */
export function valueCell(value, answer, side = 0) {
  const share = shareOf(value, answer.totals[side]);
  const props = { class: "value", role: "cell", title: exactly(value, answer) };
  const cell = h("span", props, amount(value, answer), h("small", {}, percent(share)));
  return styled(cell, { "--share": `${Math.min(Math.abs(share), 1) * 100}%` });
}

/** The first number column is the default order. @param {FunctionTable} table @returns {Column[]} */
function columnsOf(table) {
  const { names, own, total } = table;
  /** @param {string} key @param {string} title @param {Value[]} values @returns {Column} */
  const plain = (key, title, values, side = 0) => ({
    key,
    title,
    compare: (a, b) => compareValues(values[b], values[a]),
    cell: (row) => valueCell(values[row], table, side),
  });
  /** @param {string} key @param {string} title @param {Value[][]} sides @returns {Column} */
  const changed = (key, title, [base, next]) => {
    const changes = base.map((value, row) => changeOf(value, next[row], table));
    return {
      key,
      title,
      compare: (a, b) => Math.abs(changes[b]) - Math.abs(changes[a]),
      cell(row) {
        const hint = `${exactly(base[row], table)} → ${exactly(next[row], table)}`;
        const props = { class: `change ${changeClass(changes[row])}`, role: "cell", title: hint };
        return h("span", props, changeText(changes[row], table));
      },
    };
  };
  /** @type {Column} */
  const name = {
    key: "name",
    title: "Function",
    compare: (a, b) => (names[a] < names[b] ? -1 : 1),
    cell: (row) =>
      h(
        "span",
        { class: "name", role: "cell", title: names[row] },
        h("bdi", {}, shortName(names[row]).trim() || "(no name)"),
      ),
  };
  if (own.length === 1)
    return [name, plain("self", "Self", own[0]), plain("total", "Total", total[0])];
  return [
    name,
    changed("self", "Δ Self", own),
    changed("total", "Δ Total", total),
    plain("base", `${wording().sides[0]} self`, own[0], 0),
    plain("new", `${wording().sides[1]} self`, own[1], 1),
  ];
}

export class Table {
  #head = h("div", { class: "row head", role: "row" });
  #rows = h("div", { class: "rows", role: "rowgroup" });
  element = h("div", { class: "table", role: "table", tabindex: 0, "aria-label": "Functions" });
  /** @type {FunctionTable | null} */
  #table = null;
  /** @type {Column[]} */
  #columns = [];
  /** The rows that the search finds, sorted. @type {number[]} */
  #order = [];
  #arrangement = "";

  constructor() {
    this.element.append(this.#head, this.#rows);
    this.element.addEventListener("scroll", () => this.#draw());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** @param {FunctionTable} table */
  show(table) {
    const arrangement = JSON.stringify(["sort", "reverse", "search", "scale"].map((n) => get(n)));
    if (arrangement !== this.#arrangement) this.element.scrollTop = 0;
    if (table !== this.#table || arrangement !== this.#arrangement) this.#arrange(table);
    [this.#table, this.#arrangement] = [table, arrangement];
    this.#draw();
  }

  /** @param {FunctionTable} table */
  #arrange(table) {
    this.#columns = columnsOf(table);
    const sorted = this.#columns.find(({ key }) => key === get("sort")) ?? this.#columns[1];
    const isReversed = get("reverse") !== "";
    const pattern = searchPattern();
    this.#order = [...table.names.keys()].filter((row) => pattern?.test(table.names[row]) ?? true);
    this.#order.sort(sorted.compare);
    if (isReversed) this.#order.reverse();
    const headers = this.#columns.map((column) => {
      const { key, title } = column;
      const direction = isReversed === (key === "name") ? "descending" : "ascending";
      const sort = () => go({ sort: key, reverse: column === sorted && !isReversed ? 1 : null });
      const props = { role: "columnheader", "aria-sort": column === sorted ? direction : "none" };
      const count = key === "name" && h("small", {}, this.#order.length.toLocaleString("en-US"));
      return h("span", props, button([title, count], sort));
    });
    fill(this.#head, ...headers);
    this.element.classList.toggle("compared", table.own.length > 1);
    this.element.ariaRowCount = String(this.#order.length + 1);
    styled(this.#rows, { height: `${Math.max(this.#order.length, 2) * ROW}px` });
  }

  #draw() {
    const names = this.#table?.names;
    if (!names) return;
    const first = Math.max(Math.floor(this.element.scrollTop / ROW) - SPARE_ROWS, 0);
    const count = Math.ceil(this.element.clientHeight / ROW) + 2 * SPARE_ROWS;
    const [chosen] = all("function");
    const rows = this.#order.slice(first, first + count).map((row, index) => {
      const props = {
        class: "row",
        role: "row",
        "aria-rowindex": first + index + 2,
        "aria-current": names[row] === chosen,
        onclick: () => openFunction(names[row] === chosen ? null : names[row]),
      };
      return h("div", props, ...this.#columns.map((column) => column.cell(row)));
    });
    styled(this.#rows, { "padding-top": `${first * ROW}px` });
    fill(this.#rows, ...rows, !rows.length && h("p", "none", "No function to show"));
  }

  /** The arrow keys open the next function up or down. @param {KeyboardEvent} event */
  #press(event) {
    const names = this.#table?.names;
    if (!names || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    event.preventDefault();
    const [chosen] = all("function");
    const at = this.#order.findIndex((row) => names[row] === chosen);
    const next = at + (event.key === "ArrowDown" ? 1 : -1);
    if (!(next in this.#order)) return;
    const { scrollTop, clientHeight } = this.element;
    const lowest = (next + 3) * ROW - clientHeight;
    this.element.scrollTop = Math.min(Math.max(scrollTop, lowest), next * ROW);
    openFunction(names[this.#order[next]]);
  }
}
