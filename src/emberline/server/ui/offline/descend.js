// The graphs that the server would give, from an exported tree. A flame node is a set of tree
// nodes, and only those wide enough to be seen are expanded.

const ROOT = -1;
const REMAINDER = -2;
const MOST_UNDER_ROOT = 1024;
// Of the weight of the root's children.
const SMALLEST_SHARE = 1 / 8000;

/**
 * @typedef {object} Group
 * @property {number} name
 * @property {number} weight
 * @property {number[]} nodes Whose values it adds up.
 * @property {number[]} next Towards callers: for each of the nodes, the next caller. 0 has none.
 */

/** @param {import("./tree.js").WholeTree} tree @param {GraphRequest} request */
export function descend(tree, { shape, name, path, skip }) {
  const toCallers = shape === "inverted" || shape === "callers";
  const [values, weights] =
    shape === "inverted" ? [tree.own, tree.ownWeight] : [tree.total, tree.weight];

  /** @returns {Group} */
  function start() {
    let nodes = [0];
    if (shape === "inverted") nodes = [...weights.keys()].filter((node) => weights[node]);
    else if (shape !== "down") nodes = tree.outermostCalls(tree.names.map((one) => one === name));
    const next = shape === "callers" ? nodes.map((node) => tree.parent[node]) : nodes;
    return { name: ROOT, weight: 0, nodes, next };
  }

  /** Heaviest first. @param {Group} group */
  function childrenOf({ nodes, next }) {
    /** @type {Map<number, Group>} */
    const groups = new Map();
    /** @param {number} named @param {number} node */
    const meet = (named, node) => {
      const key = tree.name[named];
      const group = groups.get(key) ?? { name: key, weight: 0, nodes: [], next: [] };
      groups.set(key, group);
      group.weight += weights[node];
      group.nodes.push(node);
      if (toCallers) group.next.push(tree.parent[named]);
    };
    for (const [at, node] of nodes.entries()) {
      if (toCallers && next[at]) meet(next[at], node);
      if (toCallers) continue;
      for (let child = tree.firstChild[node]; child < tree.firstChild[node + 1]; child++) {
        meet(child, child);
      }
    }
    return [...groups.values()].sort((a, b) => b.weight - a.weight || a.name - b.name);
  }

  /** @param {Group} group */
  function ownOf({ nodes, next }) {
    if (!toCallers) return tree.sums(tree.own, nodes);
    const ended = nodes.filter((_, at) => !next[at]);
    return tree.sums(values, ended);
  }

  /** @type {Omit<Graph, keyof Answer>} */
  const graph = {
    names: [],
    parent: [],
    name: [],
    weight: [],
    total: values.map(() => []),
    own: values.map(() => []),
  };
  /** @param {number} parent @param {Group} group @param {bigint[]} [own] By default, all. */
  function add(parent, group, own) {
    const total = tree.sums(values, group.nodes);
    graph.name.push(group.name < 0 ? group.name : graph.names.push(tree.names[group.name]) - 1);
    graph.weight.push(group.weight);
    for (const [side, value] of tree.values(total).entries()) graph.total[side].push(value);
    for (const [side, value] of tree.values(own ?? total).entries()) graph.own[side].push(value);
    return graph.parent.push(parent) - 1;
  }

  let root = start();
  for (const step of path) {
    const child = childrenOf(root).find((group) => tree.names[group.name] === step);
    root = child ?? { name: ROOT, weight: 0, nodes: [], next: [] };
  }
  const first = childrenOf(root).slice(skip ?? 0);
  const nodes = skip ? first.flatMap((group) => group.nodes) : root.nodes;
  add(-1, { ...root, name: ROOT, nodes }, skip ? values.map(() => 0n) : ownOf(root));
  const best = first.slice(0, MOST_UNDER_ROOT);
  const smallest = best.reduce((sum, group) => sum + group.weight, 0) * SMALLEST_SHARE;
  const queue = [{ parent: 0, children: first }];
  for (const { parent, children } of queue) {
    const shown = parent ? children.filter((group) => group.weight >= smallest) : best;
    for (const group of shown) {
      queue.push({ parent: add(parent, group, ownOf(group)), children: childrenOf(group) });
    }
    const rest = children.splice(0).slice(shown.length);
    const folded = rest.flatMap((group) => group.nodes);
    if (rest.length) add(parent, { name: REMAINDER, weight: 0, nodes: folded, next: [] });
  }
  return graph;
}
