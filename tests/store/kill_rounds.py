"""`kill -9` a real server under load, again and again: nothing may be lost or doubled.

    python -m tests.store.kill_rounds [ROUNDS]

Every push has a function of its own, in two services. A push that had no answer is sent again, as
a client that retries would, so in the end each must be there exactly once.
"""

import itertools
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from emberline.store.check import check
from tests.server.harness import T0, Client, pprof, series, serve_command

# So little memory that flushes and compactions are under way all the time.
FLAGS = ("--memory", "64MiB", "--log-level", "error")
PUSHERS = 4
PADDING = {f"main;padding{number}": 1 for number in range(200)}


def request(number):
    at = T0 + number % 3 * 86_400  # also back-dated
    profile = pprof({f"push{number}": 1, **PADDING}, at)
    return [
        series(profile, sample_id=str(number), service_name=f"s{(number + n) % 40}") for n in (0, 1)
    ]


def push_until_killed(url, numbers, acknowledged):
    """Returns the number that had no answer."""
    with Client(url) as client:
        for number in numbers:
            try:
                client.try_push(*request(number)).raise_for_status()
            except httpx.HTTPError:
                return number
            acknowledged.add(number)
    return None


def counts(client):
    stacks = client.stacks(maxNodes=1 << 20)
    return {int(name[4:]): value for name, value in stacks.items() if name.startswith("push")}


def run(data, rounds):
    rng, numbers, acknowledged, unanswered = random.Random(0), itertools.count(), set(), []
    for _ in range(rounds + 1):
        with serve_command(data, *FLAGS) as client, ThreadPoolExecutor(PUSHERS) as pool:
            found = counts(client)
            assert acknowledged <= found.keys() <= acknowledged | set(unanswered), (
                "lost or invented"
            )
            assert set(found.values()) <= {2}, "doubled, or stored in part"
            assert push_until_killed(client.url, unanswered, acknowledged) is None
            pushers = [
                pool.submit(push_until_killed, client.url, numbers, acknowledged)
                for _ in range(PUSHERS)
            ]
            time.sleep(rng.uniform(0.02, 0.5))
            client.process.kill()
            unanswered = [pusher.result() for pusher in pushers]
    findings = check(data)
    assert findings.problems == []
    return len(acknowledged), findings.blocks


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    with tempfile.TemporaryDirectory() as folder:
        pushes, blocks = run(Path(folder), rounds)
    print(f"{rounds} rounds, {pushes:,} pushes, {blocks} blocks: none lost, none doubled")
