// A profile, or a comparison of two: the toolbar, the table, and the flame graph or one function.

import { menu, segments, toast } from "../controls/choices.js";
import { button, fill, h, icon, isTyping } from "../core/dom.js";
import { Loader, messageOf } from "../core/loader.js";
import { all, get, go, UNZOOMED } from "../core/state.js";
import { FlamePanel } from "../flame/panel.js";
import { largestChanges } from "./changes.js";
import { FunctionPanel } from "./function.js";
import { searchField } from "./search.js";
import { Table } from "./table.js";

const EXPORTS = [
  { format: "pprof", label: "pprof", ending: "pb.gz", sides: 1 },
  { format: "folded", label: "Folded stacks", ending: "folded", sides: 1 },
  { format: "svg", label: "SVG of this graph", ending: "svg", sides: 2 },
  { format: "html", label: "One offline page", ending: "html", sides: 2 },
];
const KEYS = [
  ["← ↑ ↓ →", "Move among frames"],
  ["Enter", "Zoom to the frame"],
  ["Backspace", "Zoom out one level"],
  ["Esc", "Reset the zoom"],
  ["f", "Callers, callees and lines"],
  ["c", "Copy the name"],
  ["i", "Invert the graph"],
  ["/", "Search"],
];

export class ProfileView {
  #search = searchField();
  #scale = segments("scale", [
    ["", "Share"],
    ["absolute", "Absolute"],
  ]);
  #shape = segments(
    "shape",
    [
      ["", "Top down"],
      ["inverted", "Inverted"],
    ],
    { ...UNZOOMED, function: null },
  );
  #layout = segments("show", [
    ["table", "Table"],
    ["", "Both"],
    ["graph", "Graph"],
  ]);
  #formats = h("div", "list");
  #export = menu([icon("download"), "Export"], this.#formats);
  #changes = h("div", "changes");
  #table = new Table();
  #tablePane = h("div", "table-pane", this.#table.element);
  #loader = new Loader(this.#tablePane);
  #flame = new FlamePanel("Flame graph");
  #function = new FunctionPanel();
  #graphPane = h("div", "graph-pane", this.#flame.element, this.#function.element);
  /** @type {FunctionTable | null} */
  #functions = null;

  constructor() {
    const keys = KEYS.map(([key, text]) => h("p", {}, h("kbd", {}, key), text));
    const controls = [this.#scale, this.#shape, this.#layout].map((part) => part.element);
    const help = menu(["Keys"], h("div", "keys", ...keys));
    help.classList.add("wide-only");
    this.element = h(
      "section",
      "card profile",
      h("header", "toolbar", this.#search.element, ...controls, help, this.#export),
      this.#changes,
      h("div", "panes", this.#tablePane, this.#graphPane),
    );
    document.addEventListener("keydown", (event) => {
      if (!this.element.checkVisibility() || isTyping(event)) return;
      const inverted = { ...UNZOOMED, function: null, shape: get("shape") ? null : "inverted" };
      if (event.key === "/") this.#search.focus();
      else if (event.key === "i") go(inverted);
      else return;
      event.preventDefault();
    });
  }

  /** @param {Source} source */
  update(source) {
    const [name] = all("function");
    const shape = get("shape") === "inverted" ? "inverted" : "down";
    for (const part of [this.#scale, this.#shape, this.#layout]) part.update();
    this.#search.update(source);
    this.#scale.element.hidden = this.#changes.hidden = source.sides === 1;
    this.#tablePane.hidden = get("show") === "graph";
    this.#graphPane.hidden = get("show") === "table" && name === undefined;
    this.#flame.element.hidden = name !== undefined;
    this.#function.element.hidden = name === undefined;
    if (name !== undefined) this.#function.update(source, name);
    else if (!this.#graphPane.hidden) this.#flame.update(source, shape);
    this.#offerExports(source, { ...this.#flame.zoom, shape });
    this.#showFunctions();
    if (this.#tablePane.hidden && source.sides === 1) return;
    this.#loader.load(
      source.key,
      (signal) =>
        source.table(signal).catch((error) => {
          if (!signal.aborted) this.#showFunctions(null);
          throw error;
        }),
      (functions) => this.#showFunctions(functions),
    );
  }

  #showFunctions(functions = this.#functions) {
    this.#functions = functions;
    if (functions) this.#table.show(functions);
    fill(this.#changes, ...(functions?.own.length === 2 ? largestChanges(functions) : []));
  }

  /** @param {Source} source @param {GraphRequest} request */
  #offerExports({ download, sides }, request) {
    this.#export.hidden = !download;
    if (!download) return;
    const offered = EXPORTS.filter(
      (one) => sides <= one.sides && (one.format !== "svg" || !this.#flame.element.hidden),
    );
    const buttons = offered.map(({ format, label, ending }) =>
      button(label, async () => {
        this.#export.open = false;
        const waiting = toast("Exporting…");
        try {
          const href = URL.createObjectURL(await download(format, request));
          h("a", { href, download: `${get("service", "profile")}.${ending}` }).click();
          setTimeout(() => URL.revokeObjectURL(href), 60e3);
        } catch (error) {
          toast(messageOf(error), "alert");
        }
        waiting.remove();
      }),
    );
    fill(this.#formats, ...buttons);
  }
}
