"""Random histories of a store, against a list of profiles."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from emberline.model.times import HOUR
from emberline.query.export import export
from emberline.query.flame import flame_graph
from emberline.query.stored import select
from emberline.query.timeline import find_series, timeline
from tests.naive import naive_flame, nodes_of
from tests.profiles import stacks_of
from tests.store.faulty_disk import Crash, FaultyDisk
from tests.stores import MIDNIGHT, open_store, query, upload

frames = st.tuples(st.sampled_from(["a", "b", "0x4e354b"]), st.integers(0, 2))
samples = st.dictionaries(st.lists(frames, max_size=3).map(tuple), st.integers(1, 3), max_size=5)
times = st.sampled_from([-200, -1, 0, 1, 2, 3, 50]).map(lambda n: MIDNIGHT + n * HOUR // 2)
senders = st.tuples(st.sampled_from(["shop", "cart"]), st.sampled_from("12"))
SELECTORS = {
    "": lambda service, pod: True,
    '{service_name="shop"}': lambda service, pod: service == "shop",
    '{pod="1"}': lambda service, pod: pod == "1",
    '{service_name!="shop",pod=~"2|3"}': lambda service, pod: (service, pod) == ("cart", "2"),
}
choices = st.tuples(
    st.sampled_from(list(SELECTORS)), st.lists(times, min_size=2, max_size=2).map(sorted)
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.path = Path(tempfile.mkdtemp())
        self.disk = FaultyDisk(self.path)
        self.store = open_store(self.path, self.disk)
        self.profiles = []  # of (sender, time, samples)

    def teardown(self):
        self.store.close(flush=False)
        shutil.rmtree(self.path)

    def split(self, choice):
        selector, (start, end) = choice
        chosen, others = [], []
        for profile in self.profiles:
            is_chosen = SELECTORS[selector](*profile[0]) and start <= profile[1] <= end
            (chosen if is_chosen else others).append(profile)
        return query(selector, start=start, end=end + 1), chosen, others

    @rule(
        batch=st.lists(
            st.tuples(senders, st.lists(times, min_size=1, max_size=4), samples), max_size=3
        )
    )
    def push(self, batch):
        profiles = [(sender, time, stacks) for sender, when, stacks in batch for time in when]
        uploads = [
            upload(stacks, time, name, labels={"pod": pod})
            for (name, pod), time, stacks in profiles
        ]
        self.store.submit("anonymous", uploads).result()
        self.profiles += profiles

    @rule(job=st.sampled_from(["flush", "compact"]))
    def maintain(self, job):
        getattr(self.store, job)()

    @rule(choice=choices)
    def delete(self, choice):
        asked, chosen, self.profiles = self.split(choice)
        assert self.store.delete(asked, dry_run=True).profiles == len(chosen)
        assert self.store.delete(asked).profiles == len(chosen)

    @rule(after=st.integers(0, 80))
    def crash_in_compaction(self, after):
        self.disk.fail("crash", after)
        try:
            self.store.compact()
        except Crash:
            self.reopen(flush=False)
        self.disk.mend()

    @rule(flush=st.booleans())
    def reopen(self, flush):
        self.store.close(flush=flush)
        self.disk.mend()
        self.disk.cut_power()
        self.store = open_store(self.path, self.disk)

    @rule(choice=choices, limit=st.integers(1, 8))
    def ask(self, choice, limit):
        asked, chosen, _ = self.split(choice)
        by_function, by_hour = Counter(), Counter()
        for _, time, stacks in chosen:
            by_hour[(time - asked.start) // HOUR] += sum(stacks.values())
            for stack, value in stacks.items():
                by_function[tuple(name for name, _ in stack)] += value
        with select(self.store, asked) as selection:
            assert nodes_of(flame_graph(selection, limit)) == naive_flame([by_function], limit)
        lines = timeline(self.store, asked, HOUR)
        points = [point for line in lines for point in zip(line.steps, line.values, strict=True)]
        assert points == sorted(by_hour.items())
        found = [dict(series.labels) for series in find_series(self.store, asked)]
        assert sorted((one["service_name"], one["pod"]) for one in found) == sorted(
            {p[0] for p in chosen}
        )

    @invariant()
    def every_line_is_there_once(self):
        expected = sum((Counter(stacks) for _, _, stacks in self.profiles), Counter())
        with select(self.store, query()) as selection:
            assert stacks_of(export(selection), lines=True) == expected


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=25, stateful_step_count=25)
