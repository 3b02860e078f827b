// Every stack of an exported profile. Nodes go level by level, so parents come before children.

export class WholeTree {
  /**
   * @param {string[]} names
   * @param {Int32Array} childCounts
   * @param {Int32Array} name By node, an index into `names`. The root has none.
   * @param {BigInt64Array} own The self values of one side, then of the other.
   * @param {bigint[]} divisors By side. Averages are kept as sums, and divided last.
   */
  constructor(names, childCounts, name, own, divisors) {
    const count = name.length;
    this.names = names;
    this.name = name;
    this.divisors = divisors;
    this.parent = new Int32Array(count);
    /** The children of n are firstChild[n] <= child < firstChild[n + 1]. */
    this.firstChild = new Int32Array(count + 1).fill(1);
    for (let node = 0; node < count; node++) {
      this.firstChild[node + 1] = this.firstChild[node] + childCounts[node];
      this.parent.fill(node, this.firstChild[node], this.firstChild[node + 1]);
    }
    this.own = divisors.map((_, side) => own.subarray(side * count, (side + 1) * count));
    this.total = this.own.map((side) => side.slice());
    /** What ranks nodes: absolute self values, summed over the sides. */
    this.ownWeight = new Float64Array(count);
    for (const [side, total] of this.total.entries()) {
      const divisor = Number(divisors[side]);
      for (let node = 0; node < count; node++) {
        this.ownWeight[node] += Math.abs(Number(total[node])) / divisor;
      }
      for (let node = count - 1; node > 0; node--) total[this.parent[node]] += total[node];
    }
    this.weight = this.ownWeight.slice();
    for (let node = count - 1; node > 0; node--)
      this.weight[this.parent[node]] += this.weight[node];
  }

  /** The nodes with a marked name that lie under no other such node. @param {boolean[]} marked */
  outermostCalls(marked) {
    const isUnder = new Uint8Array(this.name.length);
    const calls = [];
    for (let node = 1; node < isUnder.length; node++) {
      const isCovered = isUnder[this.parent[node]];
      if (isCovered || marked[this.name[node]]) isUnder[node] = 1;
      if (isUnder[node] && !isCovered) calls.push(node);
    }
    return calls;
  }

  /** By side, a column's sum over some nodes. @param {BigInt64Array[]} column @param {number[]} nodes */
  sums(column, nodes) {
    return column.map((side) => nodes.reduce((sum, node) => sum + side[node], 0n));
  }

  /** @param {bigint[]} sums By side. @returns {Value[]} */
  values(sums) {
    return sums.map((sum, side) => String(sum / this.divisors[side]));
  }
}
