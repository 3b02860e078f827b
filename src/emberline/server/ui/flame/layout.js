// Turns a graph into boxes. Siblings go heaviest first, and those too narrow to click fold into
// their parent's remainder. So a remainder always stands for "all but the best k children", which
// is what the server's `skip` opens, and every stack is some clicks away.

import { compareValues } from "../core/format.js";

const REMAINDER = -2;
const NARROWEST = 2;
// The remainder of the zoomed frame can be clicked however little it holds.
const NARROWEST_REMAINDER = 10;
// An opened remainder gives its best children the room, and this share to what still remains.
const OPENED_NARROWEST = 6;
const OPENED_REMAINDER = 0.15;
const TRUNK_SHARE = 0.75;

/**
 * @typedef {object} Box
 * @property {"root" | "caller" | "frame" | "remainder"} kind A caller is above the zoomed frame.
 * @property {string} name
 * @property {number} node In the graph. A remainder has its parent's, and a caller -1.
 * @property {number} shown For a remainder, how many children stand beside it.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} x
 * @property {number} width
 */

export class Tree {
  /** @param {Graph} graph @param {number[]} scales By side, the width of a value of 1. */
  constructor(graph, scales) {
    const count = graph.parent.length;
    this.graph = graph;
    /** Without remainders, in the server's order of rank. @type {number[][]} */
    this.children = Array.from({ length: count }, () => []);
    /** Widths are sums of absolute self values, so they nest even where values are negative. */
    this.size = new Float64Array(count);
    /** The part of the size that is in children, remainder included. */
    this.below = new Float64Array(count);
    for (let node = count - 1; node >= 0; node--) {
      let size = this.below[node];
      for (let side = 0; side < scales.length; side++) {
        size += Math.abs(Number(graph.own[side][node])) * scales[side];
      }
      this.size[node] = size;
      if (node > 0) this.below[graph.parent[node]] += size;
    }
    /** By node, its remainder in the graph, or 0. */
    this.remainder = new Int32Array(count);
    for (let node = 1; node < count; node++) {
      if (graph.name[node] === REMAINDER) this.remainder[graph.parent[node]] = node;
      else this.children[graph.parent[node]].push(node);
    }
    for (const siblings of this.children) {
      if (siblings.length < 2) continue;
      siblings.sort((a, b) => compareValues(graph.weight[b], graph.weight[a]));
    }
  }

  /** By side, a box's exact total and self. A caller has none. @param {Box} box */
  valuesOf({ kind, node, shown }) {
    const { total, own } = this.graph;
    if (kind !== "remainder") {
      return { total: total.map((side) => side[node]), own: own.map((side) => side[node]) };
    }
    const folded = this.children[node].slice(shown);
    if (this.remainder[node]) folded.push(this.remainder[node]);
    const sums = total.map((side) => folded.reduce((sum, one) => sum + BigInt(side[one]), 0n));
    return { total: sums.map(String), own: null };
  }
}

/**
 * The boxes of each row, left to right. The first rows are the root and the zoom's path.
 * @param {Tree} tree @param {Zoom} zoom @param {string} rootName @param {number} width
 */
export function layOut(tree, zoom, rootName, width) {
  /** @type {Box[][]} */
  const rows = [];
  /** @type {Box | null} */
  let above = null;
  for (const [depth, name] of [rootName, ...zoom.path].entries()) {
    const isZoomed = depth === zoom.path.length && zoom.skip === null;
    const kind = isZoomed ? (depth ? "frame" : "root") : "caller";
    above = { kind, name, node: isZoomed ? 0 : -1, shown: 0, parent: above, depth, x: 0, width };
    rows.push([above]);
  }
  let top = rows[rows.length - 1][0];
  if (zoom.skip !== null) {
    top = { ...top, kind: "remainder", name: "", node: 0, parent: top, depth: top.depth + 1 };
    rows.push([top]);
  }
  let row = zoom.skip === null ? underZoomed(tree, top) : underOpened(tree, top);
  while (row.length) {
    rows.push(row);
    /** @type {Box[]} */
    const next = [];
    for (const box of row) {
      if (box.kind !== "frame" || !tree.below[box.node]) continue;
      const scale = box.width / tree.size[box.node];
      place(tree, box, wideEnough(tree, box.node, scale), scale, next);
    }
    row = next;
  }
  return rows;
}

/** How many of a node's children to show. @param {Tree} tree @param {number} node @param {number} scale */
function wideEnough(tree, node, scale) {
  const children = tree.children[node];
  let shown = children.length;
  while (shown > 0 && tree.size[children[shown - 1]] * scale < NARROWEST) shown--;
  return shown;
}

/** @param {Tree} tree @param {Box} top */
function underZoomed(tree, top) {
  const scale = top.width / (tree.size[0] || 1);
  const shown = wideEnough(tree, 0, scale);
  const used = tree.children[0].slice(0, shown).reduce((sum, node) => sum + tree.size[node], 0);
  const rest = Math.max((tree.below[0] - used) * scale, NARROWEST_REMAINDER);
  const hasRest = shown < tree.children[0].length || tree.remainder[0];
  const squeezed = hasRest ? Math.min(scale, (top.width - rest) / used) : scale;
  return place(tree, top, shown, squeezed, [], rest);
}

/** @param {Tree} tree @param {Box} top */
function underOpened(tree, top) {
  const children = tree.children[0];
  const room = top.width * (1 - OPENED_REMAINDER);
  let [shown, used] = [0, 0];
  for (const node of children) {
    const size = tree.size[node];
    if (shown > 0 && (size / (used + size)) * room < OPENED_NARROWEST) break;
    [shown, used] = [shown + 1, used + size];
  }
  const hasRest = shown < children.length || tree.remainder[0];
  const share = Math.min(1 - used / (tree.below[0] || 1), OPENED_REMAINDER);
  const rest = hasRest ? Math.max(share * top.width, NARROWEST_REMAINDER) : 0;
  return place(tree, top, shown, (top.width - rest) / (used || 1), [], rest);
}

/**
 * Adds a box's first `shown` children to a row, and the remainder if there is one.
 * @param {Tree} tree @param {Box} parent @param {number} shown @param {number} scale
 * @param {Box[]} row @param {number} [restWidth] By default, to scale.
 */
function place(tree, parent, shown, scale, row, restWidth) {
  const { names, name } = tree.graph;
  const children = tree.children[parent.node];
  const depth = parent.depth + 1;
  let x = parent.x;
  for (let index = 0; index < shown; index++) {
    const node = children[index];
    const width = tree.size[node] * scale;
    row.push({ kind: "frame", name: names[name[node]], node, shown: 0, parent, depth, x, width });
    x += width;
  }
  if (shown < children.length || tree.remainder[parent.node]) {
    const width = restWidth ?? parent.x + tree.below[parent.node] * scale - x;
    row.push({ kind: "remainder", name: "", node: parent.node, shown, parent, depth, x, width });
  }
  return row;
}

/** How many rows, from the root on, are mostly one box. @param {Box[][]} rows */
export function trunkOf(rows) {
  const isTrunk = (/** @type {Box} */ box) => box.width > TRUNK_SHARE * rows[0][0].width;
  const end = rows.findIndex((row) => !row.some(isTrunk));
  return end < 0 ? rows.length : end;
}

/** Where a click on a box leads, from the present zoom. @param {Box} box @param {Zoom} zoom @returns {Zoom} */
export function zoomTo(box, zoom) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) if (at.kind !== "remainder") path.push(at.name);
  const skipped = box.node === 0 ? (zoom.skip ?? 0) : 0;
  return { path: path.reverse(), skip: box.kind === "remainder" ? skipped + box.shown : null };
}

/** The last box of a row that starts at or before x. @param {Box[]} row @param {number} x */
export function boxFrom(row, x) {
  let [low, high] = [0, row.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (row[middle].x <= x) low = middle;
    else high = middle;
  }
  return row[low];
}
