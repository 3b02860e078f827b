// A flame graph on screen: scrolling, the pointer and the keyboard.

import { hideTooltip, showTooltip } from "../controls/tooltip.js";
import { button, h, isTyping, styled } from "../core/dom.js";
import { isDark } from "../core/theme.js";
import { palette } from "./colours.js";
import { describe } from "./describe.js";
import { boxFrom, layOut, Tree, trunkOf, zoomTo } from "./layout.js";
import { Painter, ROW } from "./paint.js";

/** @typedef {import("./layout.js").Box} Box */

const CALLERS_IN_VIEW = 3;

export class FlameCanvas {
  // The canvas is only as tall as what is in view, and stays put while the sheet scrolls.
  #canvas = h("canvas");
  #cursor = h("div", { class: "cursor", hidden: true });
  #sheet = h("div", "sheet", this.#canvas, this.#cursor);
  #spoken = h("div", { class: "unseen", "aria-live": "polite" });
  /** @type {{tree: Tree, painter: Painter, zoom: Zoom, rootName: string} | null} */
  #shown = null;
  /** @type {Box[][]} */
  #rows = [];
  /** @type {Box | null} */
  #current = null;
  #options;
  /** Where `show` scrolled to; null once the graph has been off the page. @type {number | null} */
  #restingTop = null;
  /** Says how many rows are above the view, and leads to them. */
  above = button("", () => this.element.scrollTo(0, 0), { hidden: true });

  /**
   * @param {object} options
   * @param {string} options.label
   * @param {boolean} options.upward Whether the root is at the bottom.
   * @param {(zoom: Zoom) => void} options.zoom
   * @param {(name: string) => void} options.open
   */
  constructor(options) {
    this.#options = options;
    const props = { class: "flame", tabindex: 0, role: "application", "aria-label": options.label };
    this.element = h("div", props, this.#sheet, this.#spoken);
    this.element.addEventListener("scroll", () => this.paint());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.element.addEventListener("blur", () => this.#point(null));
    this.#canvas.addEventListener("pointermove", (event) => this.#point(this.#at(event), event));
    this.#canvas.addEventListener("pointerleave", () => this.#point(null));
    this.#canvas.addEventListener("click", (event) => this.#zoom(this.#at(event)));
    this.#canvas.addEventListener("contextmenu", (event) => {
      if (this.#open(this.#at(event))) event.preventDefault();
    });
    addEventListener("theme", () => this.paint());
    // A frame later, for a redraw may change the size that is being observed.
    new ResizeObserver(() => requestAnimationFrame(() => this.redraw())).observe(this.element);
  }

  /** @param {Graph} graph @param {Zoom} zoom @param {string} rootName @param {number[]} scales */
  show(graph, zoom, rootName, scales) {
    const hasMoved = JSON.stringify(zoom) !== JSON.stringify(this.#shown?.zoom);
    const tree = new Tree(graph, scales);
    const painter = new Painter(tree, scales);
    painter.search(this.#shown?.painter.pattern ?? null);
    this.#shown = { tree, painter, zoom, rootName };
    this.#point(null);
    this.redraw();
    if (hasMoved || (this.#restingTop ?? this.element.scrollTop) === this.element.scrollTop) {
      this.#scrollToSubject(zoom);
    }
  }

  /** To the zoomed frame, or past a trunk of callers that would fill the view. @param {Zoom} zoom */
  #scrollToSubject({ path, skip }) {
    const { clientHeight } = this.element;
    const isZoomed = path.length > 0 || skip !== null;
    const trunk = isZoomed || this.#options.upward ? 0 : trunkOf(this.#rows);
    const depth = trunk * ROW > clientHeight / 2 ? trunk : path.length;
    const top = this.#topOf(Math.max(depth - CALLERS_IN_VIEW, 0));
    this.element.scrollTop = this.#options.upward ? top + ROW - clientHeight : top;
    this.#restingTop = this.element.scrollTop;
    this.paint();
  }

  /** Dims the frames whose names it does not find. @param {RegExp | null} pattern */
  search(pattern) {
    this.#shown?.painter.search(pattern);
    this.paint();
  }

  /** Lays out and paints. Returns the number of boxes in view. */
  redraw() {
    const width = this.#sheet.clientWidth;
    if (!width) this.#restingTop = null;
    if (!this.#shown || !width) return 0;
    const { tree, zoom, rootName } = this.#shown;
    this.#rows = layOut(tree, zoom, rootName, width);
    const whole = this.#rows.length * ROW;
    const scrolled = this.element.scrollTop;
    styled(this.#sheet, { height: `${whole}px` });
    const height = Math.min(this.element.clientHeight, whole);
    // Scrolled to its end, the view still starts with a whole row.
    if (!this.#options.upward) styled(this.#sheet, { height: `${whole + (height % ROW)}px` });
    this.element.scrollTop = scrolled;
    styled(this.#canvas, { width: `${width}px`, height: `${height}px` });
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (this.#canvas.width !== across) this.#canvas.width = across;
    if (this.#canvas.height !== down) this.#canvas.height = down;
    return this.paint();
  }

  paint() {
    const context = this.#canvas.getContext("2d");
    if (!context || !this.#shown) return 0;
    const scrolled = this.element.scrollTop;
    const rowsAbove = Math.round(scrolled / ROW);
    this.above.hidden = this.#options.upward || rowsAbove < 2;
    this.above.textContent = `↑ ${rowsAbove} rows`;
    const topOf = (/** @type {number} */ depth) => this.#topOf(depth) - scrolled;
    return this.#shown.painter.paint(context, this.#rows, topOf, palette(isDark()));
  }

  /** @param {number} depth */
  #topOf(depth) {
    return (this.#options.upward ? this.#rows.length - 1 - depth : depth) * ROW;
  }

  /** @param {MouseEvent} event */
  #at({ clientX, clientY }) {
    const { left, top } = this.#sheet.getBoundingClientRect();
    const line = Math.floor((clientY - top) / ROW);
    const row = this.#rows[this.#options.upward ? this.#rows.length - 1 - line : line];
    const box = row && boxFrom(row, clientX - left);
    return box && box.x <= clientX - left && clientX - left < box.x + box.width ? box : null;
  }

  /** Outlines and describes a box. @param {Box | null} box @param {MouseEvent} [pointer] */
  #point(box, pointer) {
    const wasPointing = this.#current !== null;
    this.#current = box;
    this.#cursor.hidden = !box;
    if (!box || !this.#shown) {
      if (wasPointing) hideTooltip();
      return;
    }
    const [left, top, width] = [box.x, this.#topOf(box.depth), Math.max(box.width - 1, 2)];
    styled(this.#cursor, { left: `${left}px`, top: `${top}px`, width: `${width}px` });
    const content = describe(this.#shown.tree, box);
    if (pointer) {
      showTooltip(pointer.clientX, pointer.clientY, content);
      return;
    }
    this.#cursor.scrollIntoView({ block: "nearest" });
    const place = this.#cursor.getBoundingClientRect();
    showTooltip(place.left, place.top + ROW / 2, content);
    this.#spoken.replaceChildren(content.cloneNode(true));
  }

  /** @param {Box | null} box */
  #zoom(box) {
    if (box && this.#shown) this.#options.zoom(zoomTo(box, this.#shown.zoom));
  }

  /** @param {Box | null} box */
  #open(box) {
    if (!box || box.kind === "remainder" || !box.parent) return false;
    this.#point(null);
    this.#options.open(box.name);
    return true;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.#shown || isTyping(event)) return;
    const { path, skip } = this.#shown.zoom;
    const zoomed = this.#rows[path.length + Number(skip !== null)][0];
    const box = this.#current ?? zoomed;
    const row = this.#rows[box.depth];
    const [inward, outward] = this.#options.upward
      ? ["ArrowUp", "ArrowDown"]
      : ["ArrowDown", "ArrowUp"];
    const child = () => this.#rows[box.depth + 1]?.find((one) => one.parent === box);
    const actions = new Map([
      [inward, () => this.#point(child() ?? box)],
      [outward, () => this.#point(box.parent ?? box)],
      ["ArrowLeft", () => this.#point(row[row.indexOf(box) - 1] ?? box)],
      ["ArrowRight", () => this.#point(row[row.indexOf(box) + 1] ?? box)],
      ["Enter", () => this.#zoom(box)],
      ["Backspace", () => this.#zoom(zoomed.parent)],
      ["Escape", () => this.#zoom(this.#rows[0][0])],
      ["f", () => this.#open(box)],
      ["c", () => navigator.clipboard?.writeText(box.name)],
    ]);
    const action = actions.get(event.key);
    if (action) event.preventDefault();
    action?.();
  }
}
