// A flame graph that keeps its zoom in the URL, and fetches the subtree that it is zoomed to.

import { button, fill, h } from "../core/dom.js";
import { amount, exactly, percent, shareOf } from "../core/format.js";
import { Loader, notice } from "../core/loader.js";
import { all, get, go, openFunction } from "../core/state.js";
import { scalesOf } from "../profile/change.js";
import { searchPattern } from "../profile/search.js";
import { FlameCanvas } from "./canvas.js";

export class FlamePanel {
  #summary = h("span", "summary");
  #actions = h("span", "actions");
  #body = h("div", "body");
  #loader = new Loader(this.#body);
  #prefix;
  #canvas;

  /** @param {string} title @param {string} prefix Of its names in the URL. */
  constructor(title, prefix = "", upward = false) {
    this.#prefix = prefix;
    const zoom = this.#go.bind(this);
    this.#canvas = new FlameCanvas({ label: title, upward, zoom, open: openFunction });
    this.#body.append(this.#canvas.element);
    const parts = [this.#summary, this.#canvas.above, this.#actions];
    const bar = h("header", "bar", h("h3", {}, title), ...parts);
    this.element = h("section", "flame-panel", bar, this.#body);
  }

  /** @returns {Zoom} */
  get zoom() {
    const skip = get(`${this.#prefix}skip`);
    return { path: all(`${this.#prefix}path`), skip: /^\d+$/.test(skip) ? Number(skip) : null };
  }

  /** @param {Zoom} zoom */
  #go({ path, skip }) {
    go({ [`${this.#prefix}path`]: path, [`${this.#prefix}skip`]: skip });
  }

  /** @param {Source} source @param {GraphRequest["shape"]} shape @param {string} [name] */
  update(source, shape, name) {
    const zoom = this.zoom;
    const request = { ...zoom, shape, name };
    const last = zoom.path.at(-1);
    const isZoomed = last !== undefined || zoom.skip !== null;
    fill(
      this.#actions,
      last !== undefined && button("Function details", () => openFunction(last)),
      isZoomed && button("Reset zoom", () => this.#go({ path: [], skip: null })),
    );
    this.#canvas.search(searchPattern());
    this.#loader.load(
      JSON.stringify([source.key, request, get("scale")]),
      (signal) => source.graph(request, signal),
      (graph) => {
        this.#canvas.show(graph, zoom, name ?? "all", scalesOf(graph));
        this.#canvas.search(searchPattern());
        fill(this.#summary, ...summary(graph));
        if (graph.parent.length > 1 || graph.total.some(([value]) => Number(value))) return;
        const advice = isZoomed
          ? "No selected stack has this call path. Reset the zoom to see the rest."
          : "Try a longer time range, another type or fewer filters.";
        this.#loader.cover(notice("No samples here", h("p", {}, advice)));
      },
    );
  }
}

/** The value of the graph's root, on each side. @param {Graph} graph */
function summary(graph) {
  return graph.total.flatMap(([value], side) => {
    const share = shareOf(value, graph.totals[side]);
    return [
      side > 0 && " → ",
      h("b", { title: exactly(value, graph) }, amount(value, graph)),
      graph.unit === "count" && side === graph.total.length - 1 && ` ${graph.type}`,
      share !== 1 && share !== 0 && ` (${percent(share)} of all)`,
    ];
  });
}
