"""Inserting stacks: the stack tree against a sibling scan, and its two devices on against off."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from emberline_baselines.sibling_scan import SiblingScanTree

from benchmarks import workloads
from benchmarks.harness import race, report, report_ratio
from emberline.formats.detect import read_file
from emberline.model.columns import offsets_of
from emberline.model.interner import Interner
from emberline.model.profile import Stacks
from emberline.tree.freeze import order_depth_first
from emberline.tree.stack_cache import StackCache
from emberline.tree.stack_tree import StackTree

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"


def fixture_files() -> list[Path]:
    return sorted(path for path in FIXTURES.iterdir() if path.suffix in (".gz", ".txt", ".folded"))


def real_stacks(paths: list[Path]) -> Stacks:
    """The stack of every sample of these profiles, by function."""
    names, parts = Interner(), []
    for path in paths:
        profile = read_file(path)[1]
        stacks = workloads.pick(profile.stacks, profile.stack.astype(np.int64))
        functions = names.intern_all(profile.strings, profile.frames["function"])
        parts.append(Stacks(functions[stacks.frames], stacks.offsets))
    depths = np.concatenate([np.diff(part.offsets) for part in parts])
    return Stacks(np.concatenate([part.frames for part in parts]), offsets_of(depths))


def compare(
    name: str, stacks: Stacks, target: float, *, devices: bool = True, times: int = 1
) -> None:
    """Each contestant fills a new tree with the stacks, `times` over."""
    makers: dict[str, Callable[[], StackTree | SiblingScanTree]] = {
        "ours": lambda: StackTree(StackCache()),
        "scan": SiblingScanTree,
    }
    if devices:
        makers["no child index"] = lambda: StackTree(StackCache(), child_index=False)
        makers["no stack cache"] = StackTree
    results = {}

    def fill(contestant: str) -> None:
        results.pop(contestant, None)
        tree = makers[contestant]()
        results[contestant] = tree, [tree.insert(stacks) for _ in range(times)][-1]

    rounds = 3 if len(stacks) > 100_000 else 21
    seconds = dict(
        zip(makers, race(*(partial(fill, one) for one in makers), rounds=rounds), strict=True)
    )
    ranks = np.arange(stacks.frames.max() + 1, dtype=np.int32)
    answers = set()
    for tree, leaves in results.values():
        nodes, new_ids = order_depth_first(tree.nodes(), ranks)
        answers.add(hash((nodes.tobytes(), new_ids[leaves].tobytes())))
    assert len(answers) == 1, "the trees differ"
    report_ratio(f"insert {name}, against sibling scan", seconds["ours"], seconds["scan"], target)
    for contestant in [one for one in makers if devices and one != "scan"]:
        megabytes = results[contestant][0].nbytes / 1e6
        report(f"    {contestant}", f"{seconds[contestant] * 1e3:9.2f} ms, {megabytes:6.1f} MB")


def main() -> None:
    """Arguments: workloads to run, and profile files to use in place of the test fixtures."""
    files = [Path(one) for one in sys.argv[1:] if Path(one).is_file()]
    chosen = [one for one in sys.argv[1:] if not Path(one).is_file()]
    for name, target in {"wide": 50, "narrow": 2, "repeated": 3, "big": 3}.items():
        if name in chosen or not chosen:
            compare(name, getattr(workloads, name)(), target)
    if "fan-out" in chosen or not chosen:
        for fan_out in (8, 16, 64, 256, 1024, 4096):
            compare(
                f"fan-out {fan_out}", workloads.fanned([fan_out] * 10, 50_000), 1, devices=False
            )
    if "real" in chosen or not chosen:
        files = files or fixture_files()
        stacks = real_stacks(files)
        compare(f"{len(stacks):,} real stacks, once", stacks, 1)
        compare("the same, 10 times", stacks, 1, times=10)


if __name__ == "__main__":
    main()
