"""How long the page takes to redraw 16,384 nodes, measured in Chromium.

Needs Chromium and tests/ui/requirements.txt. Run it as `python -m benchmarks.page`.
"""

import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.harness import report
from emberline.model.profile import Profile, Stacks
from emberline.server.page.shelf import OpenedFile
from tests.server.harness import serving
from tests.ui.browser import chromium

NODES = 16_384
TARGET_MS = 16
WIDTH, HEIGHT = 1920, 1080

# A redraw lays every box out anew and paints it. Reading a pixel back waits for the rasteriser.
MEASURE = """async ([file, nodes, height]) => {
  const { FlameCanvas } = await import("./ui/flame/canvas.js");
  const graph = await (await fetch(`internal/graph?file=${file}&max_nodes=${nodes}`)).json();
  const flame = new FlameCanvas({ label: "", upward: false, zoom() {}, open() {} });
  Object.assign(flame.element.style, { flex: "none", height: `${height}px`, margin: 0 });
  document.body.replaceChildren(flame.element);
  const context = flame.element.querySelector("canvas").getContext("2d");
  const timed = async (draw) => {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    draw();
    context.getImageData(0, 0, 1, 1);
    return performance.now() - start;
  };
  const first = await timed(() => flame.show(graph, { path: [], skip: null }, "all", [1]));
  const times = [];
  while (times.length < 100) times.push(await timed(() => flame.redraw()));
  const frames = graph.name.filter((name) => name >= 0).length;
  return { first, times, frames, boxes: flame.redraw() };
}"""


def skewed() -> Profile:
    """A tenth of `big`: most of its heaviest nodes are too narrow to draw, and fold."""
    rng = np.random.default_rng(1)
    stacks = workloads.grown_tree(rng, 300_000, 1_000_000, workloads.BIG_FUNCTIONS)
    names = workloads.function_names(workloads.BIG_FUNCTIONS)
    return workloads.profile_of(stacks, workloads.pareto(rng, len(stacks)), names)


def towers(count: int) -> Profile:
    """Equal stacks side by side, with a function of its own in every node."""
    stacks = Stacks(np.arange(NODES, dtype=np.int32), np.arange(count + 1) * (NODES // count))
    return workloads.profile_of(stacks, np.ones(count, np.int64), workloads.function_names(NODES))


def main() -> None:
    cases = {"skewed": skewed(), "dense": towers(512), "labelled": towers(16)}
    with (
        tempfile.TemporaryDirectory() as data,
        serving(Path(data)) as client,
        chromium() as browser,
    ):
        shelf = client.server.context.shelf
        shelf.given = [OpenedFile(name, name, "", profile) for name, profile in cases.items()]
        print(f"Chromium {browser.version}, {WIDTH} x {HEIGHT}")
        for name in cases:
            page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
            page.goto(f"{client.url}/#view=files&file=none")
            found = page.evaluate(MEASURE, [name, NODES, HEIGHT])
            page.close()
            assert found["frames"] == NODES and (name != "dense" or found["boxes"] == NODES + 1)
            median, slow = statistics.median(found["times"]), sorted(found["times"])[94]
            report(
                f"redraw {name}, {found['boxes']:,} boxes in view",
                f"{median:5.1f} ms, 95th percentile {slow:5.1f}, first draw {found['first']:5.1f}",
                median < TARGET_MS,
            )


if __name__ == "__main__":
    main()
