"""Input in each format with any number of stacks, each of which counts 1 and is 20 deep.

The number of functions grows with the number of stacks.
"""

import json

import numpy as np

from emberline.formats.folded import read_folded
from emberline.formats.pprof_writer import write_pprof
from emberline.formats.speedscope_writer import write_speedscope
from tests.formats.checks import message
from tests.formats.examples import EXECUTION, RUNNABLE, jfr_chunk

DEPTH = 20


def _names(count):
    return [f"example.com/kiln/module.function{index}" for index in range(count // 2)]


def _stacks(count):
    return np.random.default_rng(count).integers(count // 2, size=(count, DEPTH)).tolist()


def folded(count):
    names = _names(count)
    return "".join(";".join(names[f] for f in stack) + " 1\n" for stack in _stacks(count)).encode()


def perf(count):
    lines = [f"\t{index:16x} {name}+0x1 (/srv/kiln)\n" for index, name in enumerate(_names(count))]
    return "".join(
        f"kiln 7 [001] {time}.5: cycles:\n{''.join(lines[frame] for frame in stack)}\n"
        for time, stack in enumerate(_stacks(count))
    ).encode()


def cpuprofile(count):
    """A trunk with a leaf for each stack."""
    calls = [{"functionName": name, "url": "kiln.js"} for name in _names(count)]
    nodes = [
        {"id": id, "parent": min(id, DEPTH) - 1, "callFrame": calls[id % len(calls)]}
        for id in range(1, DEPTH + count)
    ]
    samples = list(range(DEPTH, DEPTH + count))
    return json.dumps({"nodes": nodes, "samples": samples, "timeDeltas": [1] * count}).encode()


def otlp(count):
    names = _names(count)
    dictionary = message(
        *((2, message((3, message((1, index))))) for index in range(len(names))),
        *((3, message((1, index + 1))) for index in range(len(names))),
        *((5, name) for name in ("", *names)),
        *((7, message((1, stack))) for stack in _stacks(count)),
    )
    profile = message(*((2, message((1, index), (4, [1]))) for index in range(count)))
    return message((1, message((2, message((2, profile))))), (2, dictionary))


def jfr(count):
    """Chunks of 1,000 stacks."""
    sizes = [1000] * (count // 1000) + [count % 1000] * (count % 1000 > 0)
    return b"".join(
        jfr_chunk(
            [(EXECUTION, 2 + index, RUNNABLE) for index in range(size)],
            pools=_jfr_pools(_names(size), _stacks(size), chunk),
        )
        for chunk, size in enumerate(sizes)
    )


def _jfr_pools(names, stacks, chunk):
    symbols = [value for id, name in enumerate(names, 3) for value in (id, f"{name}_{chunk}")]
    methods = [value for id in range(3, 3 + len(names)) for value in (id, 1, id)]
    traces = []
    for id, stack in enumerate(stacks, 2):
        traces += [id, DEPTH, *(value for frame in stack for value in (3 + frame, 42, 0))]
    return [(4, len(names), *symbols), (6, len(names), *methods), (8, len(stacks), *traces)]


MAKERS = {
    "pprof": lambda count: write_pprof(read_folded(folded(count))),
    "folded": folded,
    "jfr": jfr,
    "otlp": otlp,
    "speedscope": lambda count: write_speedscope(read_folded(folded(count))),
    "cpuprofile": cpuprofile,
    "perf": perf,
}
