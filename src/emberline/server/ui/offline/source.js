// Answers from the whole tree that an exported file holds; see server/page/standalone.py.

import { descend } from "./descend.js";
import { WholeTree } from "./tree.js";

/** The bytes in an element, which holds them gzipped and in base64. @param {string} id */
function unpacked(id) {
  const text = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @returns {Promise<Source>} */
export async function embeddedSource() {
  /** @type {{names: string[], divisors: Value[], table: FunctionTable, lines: [string, Line[]][]}} */
  const { names, divisors, table, lines } = await unpacked("summary").json();
  const [childCounts, name, own] = await Promise.all(
    ["children", "name", "own"].map((id) => unpacked(id).arrayBuffer()),
  );
  const tree = new WholeTree(
    names,
    new Int32Array(childCounts),
    new Int32Array(name),
    new BigInt64Array(own),
    divisors.map(BigInt),
  );
  const answer = { type: table.type, unit: table.unit, scale: table.scale, totals: table.totals };
  const linesOf = new Map(lines);
  return {
    key: "",
    sides: divisors.length,
    graph: async (request) => ({ ...answer, ...descend(tree, request) }),
    table: async () => table,
    lines: async (wanted) => ({ ...answer, lines: linesOf.get(wanted) ?? [] }),
    async match(regex) {
      const pattern = new RegExp(regex, "is");
      const calls = tree.outermostCalls(names.map((one) => pattern.test(one)));
      return { ...answer, matched: tree.values(tree.sums(tree.total, calls)) };
    },
  };
}
