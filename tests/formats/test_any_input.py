"""Seeded damage to good files: each gives a valid profile or an InputError, and nothing else."""

import json
import random

import pytest

from fuzz.targets import TARGETS

pytestmark = pytest.mark.filterwarnings("error")

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2**31,
    2**63 - 1,
    -(2**63),
    2**70,
    0.5,
    1e300,
    "",
    "\ud800",
    [],
    {},
]
ODD_VALUES += [[None], [[]], [{}], float("nan"), 1e-320]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        end = at + chance.choice([0, 1, 1, 1, 1, 8])
        byte = chance.choice([0, 1, 0x7F, 0x80, 0xFF, chance.randrange(256)])
        data[at:end] = chance.choice([bytes([byte]) * (end - at), b"", data[at:end] * 2])
    return bytes(data)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_bytes(name):
    target, chance = TARGETS[name], random.Random(name)
    assert target.run(target.seeds[-1])
    results = {target.run(damaged(chance.choice(target.seeds), chance)) for _ in range(150)}
    assert results == {True, False}


@pytest.mark.parametrize(
    "name", ["otlp-json", "otlp-spans-json", "otlp-logs-json", "speedscope", "cpuprofile"]
)
def test_any_value_anywhere_in_json(name):
    target, chance = TARGETS[name], random.Random(name)
    document = json.loads(target.seeds[-1])
    results = set()
    for container, key in list(places(document)):
        original = container[key]
        for container[key] in chance.sample(ODD_VALUES, 6):
            results.add(target.run(json.dumps(document).encode()))
        container[key] = original
    assert results == {True, False}
