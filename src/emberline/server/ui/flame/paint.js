// Draws the rows that are in view.

import { shortName } from "../core/format.js";
import { changeColour, packageColour } from "./colours.js";

/** @typedef {import("./layout.js").Box} Box */

export const ROW = 20;
const FONT = "12px Inter, system-ui, sans-serif";
const PADDING = 5;
const NARROWEST_LABEL = 30;
const LINES = new OffscreenCanvas(1, 1);

/** Each letter is measured once. @type {Map<string, number>} */
const letterWidths = new Map();

/** How much of a text fits a width. @param {CanvasRenderingContext2D} context @param {string} text @param {number} room */
function fitting(context, text, room) {
  let [length, used] = [0, 0];
  for (const letter of text) {
    let width = letterWidths.get(letter);
    if (width === undefined) {
      width = context.measureText(letter).width;
      letterWidths.set(letter, width);
    }
    used += width;
    if (used > room) break;
    length += letter.length;
  }
  return length;
}

/** @param {CanvasRenderingContext2D} context @param {string} name @param {number} room */
function label(context, name, room) {
  if (fitting(context, name, room) === name.length) return name;
  const short = shortName(name);
  if (fitting(context, short, room) === short.length) return short;
  return `${short.slice(0, fitting(context, short, room - 10))}…`;
}

/** Knows how the boxes of one graph look. */
export class Painter {
  #tree;
  #scales;
  #packages;
  /** By name, whether the search finds it; null without a search. @type {boolean[] | null} */
  #found = null;

  /** @param {import("./layout.js").Tree} tree @param {number[]} scales */
  constructor(tree, scales) {
    this.#tree = tree;
    this.#scales = scales;
    this.#packages = scales.length === 1 ? tree.graph.names.map(packageColour) : [];
    /** @type {RegExp | null} */
    this.pattern = null;
  }

  /** @param {RegExp | null} pattern */
  search(pattern) {
    if (String(pattern) === String(this.pattern)) return;
    this.pattern = pattern;
    this.#found = pattern && this.#tree.graph.names.map((name) => pattern.test(name));
  }

  /** @param {Box} box @param {import("./colours.js").Palette} colours */
  #fill(box, colours) {
    if (box.kind === "caller" || box.kind === "remainder") return colours.muted;
    if (box.kind === "root") return colours.plain;
    const { name, total } = this.#tree.graph;
    const index = name[box.node]; // the zoomed frame has none
    if (this.#found && !(index < 0 ? this.pattern?.test(box.name) : this.#found[index])) {
      return colours.muted;
    }
    if (this.#scales.length === 1) {
      return colours.packages[index < 0 ? packageColour(box.name) : this.#packages[index]];
    }
    const base = Number(total[0][box.node]) * this.#scales[0];
    return colours.changes[changeColour(base, Number(total[1][box.node]) * this.#scales[1])];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box[][]} rows
   * @param {(depth: number) => number} topOf A row's top, in CSS pixels from the canvas's.
   * @param {import("./colours.js").Palette} colours
   * @returns {number} How many boxes were in view.
   */
  paint(context, rows, topOf, colours) {
    const ratio = devicePixelRatio;
    const { width, height } = context.canvas;
    const gap = Math.max(Math.floor(ratio), 1);
    const boxHeight = Math.round(ROW * ratio) - gap;
    const inView = rows
      .map((row, depth) => ({ row, y: Math.round(topOf(depth) * ratio) }))
      .filter(({ y }) => y + boxHeight >= 0 && y <= height);
    if (!inView.length || !width) return 0;
    // A call to the canvas for each box costs too much. So each row is written as one line of
    // pixels, which one call then stretches.
    const lines = new ImageData(width, inView.length);
    const pixels = new Uint32Array(lines.data.buffer);
    /** @type {[Box[], Box[]]} */
    const labelled = [[], []];
    let count = 0;
    for (const [line, { row }] of inView.entries()) {
      const start = line * width;
      count += row.length;
      for (const box of row) {
        const fill = this.#fill(box, colours);
        const left = Math.round(box.x * ratio);
        const right = Math.min(Math.round((box.x + box.width) * ratio), width);
        const end = start + (right - left > 2 * gap ? right - gap : right);
        for (let at = start + left; at < end; at++) pixels[at] = fill;
        if (box.width >= NARROWEST_LABEL) labelled[Number(fill === colours.muted)].push(box);
      }
    }
    [LINES.width, LINES.height] = [width, inView.length];
    LINES.getContext("2d")?.putImageData(lines, 0, 0);
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.imageSmoothingEnabled = false;
    for (const [line, { y }] of inView.entries()) {
      context.drawImage(LINES, 0, line, width, 1, 0, y, width, boxHeight);
    }
    context.scale(ratio, ratio);
    context.font = FONT;
    context.textRendering = "optimizeSpeed";
    for (const [isMuted, boxes] of labelled.entries()) {
      context.fillStyle = isMuted ? colours.mutedText : colours.text;
      for (const box of boxes) {
        const name = box.kind === "remainder" ? "··· smaller frames" : box.name;
        const text = label(context, name, box.width - 2 * PADDING);
        context.fillText(text, Math.round(box.x) + PADDING, topOf(box.depth) + ROW - 6);
      }
    }
    return count;
  }
}
