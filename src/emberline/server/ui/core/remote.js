// Questions to the server. "now" is the server's, and holds still between two refreshes, so that
// a zoom, a search and the table are all about the same range.

import { ask, request } from "./api.js";

/** @type {Map<string, Promise<ResolvedRange>>} */
const ranges = new Map();
let refreshes = 0;

/** Lets "now" move on, and makes every key a new one. */
export function refresh() {
  ranges.clear();
  refreshes += 1;
}

/** What identifies an answer, until the next refresh. @param {unknown[]} parts */
export function keyOf(...parts) {
  return JSON.stringify([refreshes, ...parts]);
}

/** @param {{from: string, until: string}} range @returns {Promise<ResolvedRange>} */
export function resolveRange({ from, until }) {
  const key = keyOf(from, until);
  const range = ranges.get(key) ?? ask("range", { from, until });
  ranges.set(key, range);
  range.catch(() => ranges.delete(key));
  return range;
}

/** @param {Side} side @returns {Promise<Changes>} */
async function parametersOf(side, prefix = "") {
  let pinned = side;
  if ("from" in side) {
    const { from, until } = await resolveRange(side);
    pinned = { ...side, from: new Date(from).toISOString(), until: new Date(until).toISOString() };
  }
  return Object.fromEntries(Object.entries(pinned).map(([name, value]) => [prefix + name, value]));
}

/** @param {string} route @param {Side} side @param {Changes} more @param {AbortSignal} [signal] */
export async function askAbout(route, side, more, signal) {
  return ask(route, { ...(await parametersOf(side)), ...more }, signal);
}

/** @param {Side} side @param {Side} [base] What to compare it with. @returns {Source} */
export function remoteSource(side, base) {
  const parameters = async () => ({
    ...(await parametersOf(side)),
    ...(base && (await parametersOf(base, "base_"))),
  });
  /** @param {string} route @param {Changes} more @param {AbortSignal} signal */
  const askBoth = async (route, more, signal) =>
    ask(route, { ...(await parameters()), ...more }, signal);
  /** @param {GraphRequest} graph */
  const zoom = ({ name, ...rest }) => ({ ...rest, function: name === undefined ? null : [name] });
  const hasLabels = "query" in side && !base && !side.endpoint && !side.span_id;
  return {
    key: keyOf(side, base),
    sides: base ? 2 : 1,
    graph: (graph, signal) => askBoth("graph", zoom(graph), signal),
    table: (signal) => askBoth("table", {}, signal),
    match: (regex, signal) => askBoth("match", { regex }, signal),
    lines: (name, signal) => askBoth("lines", { function: [name] }, signal),
    breakdown: hasLabels
      ? (name, signal) => askBoth("breakdown", { function: [name] }, signal)
      : undefined,
    download: async (format, graph) =>
      (await request("export", { ...(await parameters()), ...zoom(graph), format })).blob(),
  };
}
