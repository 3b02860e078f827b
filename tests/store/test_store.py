import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from emberline.model.columns import Strings
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.profile import NUMBER, NumberSets, SampleType
from emberline.model.times import DAY, HOUR, SECOND
from emberline.query.timeline import find_series, time_range, timeline
from tests.profiles import make_profile
from tests.stores import CPU, IN_USE, MIDNIGHT, open_store, push, query, stored, upload


@pytest.fixture(params=["head", "log", "blocks", "compacted"])
def settle(request, tmp_path):
    """Takes a store's data to one of the places where it can be, and returns the store."""
    opened = []

    def settle(store):
        if request.param == "compacted":
            store.compact()
        if request.param != "head":
            store.close(flush=request.param != "log")
            store = open_store(tmp_path)
        opened.append(store)
        return store

    yield settle
    for store in opened:
        store.close()


def test_selectors_times_and_tenants_choose_profiles(tmp_path, settle):
    store = open_store(tmp_path)
    push(store, {"a;b": 1, "": 7}, labels={"pod": "1"})
    store.flush()
    push(store, {"a;b": 2, "a;c": 3}, MIDNIGHT + HOUR, labels={"pod": "2"})
    push(store, {"a": 10}, MIDNIGHT - DAY, "cart")
    push(store, {"secret": 1}, tenant="other")
    store = settle(store)
    assert stored(store) == {"": 7, "a": 10, "a;b": 3, "a;c": 3}
    assert stored(store, '{service_name="shop",pod!="1"}') == {"a;b": 2, "a;c": 3}
    assert stored(store, '{service_name=~"c.*"}') == {"a": 10}
    assert stored(store, start=MIDNIGHT, end=MIDNIGHT + HOUR) == {"": 7, "a;b": 1}
    assert stored(store, tenant="other") == {"secret": 1}
    assert stored(store, type=IN_USE) == {}
    assert time_range(store, "anonymous") == (MIDNIGHT - DAY, MIDNIGHT + HOUR)


def test_tags_and_ids_choose_samples(tmp_path, settle):
    store = open_store(tmp_path)
    profile = make_profile(
        [("a", 1), ("a", 2), ("a", 4), ("b", 8)],
        tag_sets=((), (("thread", "x"),), (("pod", "tag"), ("thread", "y"))),
        tag_set=np.array([0, 1, 1, 2], np.int32),
        span_id=np.array([0, 2**64 - 1, 5, 5], np.uint64),
        trace_id=np.array([[0, 0], [0, 256], [0, 1], [0, 1]], np.uint64),
    )
    profile_id = uuid.uuid4()
    push(store, profile, labels={"pod": "1"}, sample_id=str(profile_id))
    push(store, {"a": 16})
    store = settle(store)
    assert stored(store, '{thread="x"}') == {"a": 6}
    assert stored(store, '{thread="y",pod="1"}') == {"b": 8}
    assert stored(store, span_ids={2**64 - 1}) == {"a": 2}
    assert stored(store, '{thread="x"}', trace_ids={1, 2**64}) == {"a": 4}
    assert stored(store, span_ids={0}) == stored(store, trace_ids={0}) == {}
    assert stored(store, profile_ids={profile_id.bytes}) == {"a": 7, "b": 8}
    assert [line.values.tolist() for line in timeline(store, query(span_ids={5}), DAY)] == [[12]]
    assert [one.tags for one in find_series(store, query(trace_ids={256}))] == [(("thread", "x"),)]


def test_numeric_labels_are_kept(tmp_path, settle):
    store = open_store(tmp_path)
    for sizes in ([512, 64], [64, 8]):
        plain = make_profile([("a", size) for size in sizes])
        numbers = np.array([(size, 2, 2) for size in sizes], NUMBER)
        fields = {
            "strings": Strings.of(["", "a", "bytes"]),
            "number_sets": NumberSets(numbers, np.array([0, 0, 1, 2])),
            "number_set": np.array([1, 2], np.int32),
        }
        push(store, type(plain)(**vars(plain) | fields))
    found = []
    with settle(store).snapshot(query()) as snapshot:
        for run in snapshot.runs():
            samples, numbers = run.samples(0), run.numbers()
            labels = numbers.sets.numbers[numbers.sets.offsets[samples.number_set]]
            assert labels["value"].tolist() == samples.value.tolist()
            found += [(numbers.texts[key], value) for value, key, _ in labels.tolist()]
    assert sorted(found) == [("bytes", 8), ("bytes", 64), ("bytes", 64), ("bytes", 512)]


def test_a_snapshot_is_averaged_by_sender_and_not_by_tag_set(tmp_path, settle):
    store = open_store(tmp_path)
    tags = {"tag_sets": ((), (("t", "1"),), (("t", "2"),)), "tag_set": np.arange(3, dtype=np.int32)}
    push(store, make_profile([("a", 10), ("a", 20), ("a", 30)], **tags), types=(IN_USE,))
    for minute, samples in enumerate([{"a": 3, "b": 6}, {"b": 6}, {}]):
        push(store, samples, MIDNIGHT + minute * 60 * SECOND, types=(IN_USE,), labels={"pod": "2"})
    store = settle(store)
    assert stored(store, type=IN_USE, average=True) == {"a": 61, "b": 4}
    assert stored(store, '{t="2"}', type=IN_USE, average=True) == {"a": 30}
    assert stored(store, type=IN_USE) == {"a": 63, "b": 12}
    averaged = query(type=IN_USE, average=True, start=MIDNIGHT)
    (line,) = timeline(store, averaged, 120 * SECOND)
    assert (line.steps.tolist(), line.values.tolist()) == ([0, 1], [60 + 15 // 2, 0])


def test_timelines_group_and_sum(tmp_path, settle):
    store = open_store(tmp_path)
    for hour, pod in enumerate("aabab"):
        push(store, {"x": 1 << hour, "y": 100}, MIDNIGHT + hour * HOUR, labels={"pod": pod})
    store = settle(store)
    lines = timeline(store, query(start=MIDNIGHT), 2 * HOUR, ["pod", "absent"], path=["x"])
    assert [(line.labels, line.steps.tolist(), line.values.tolist()) for line in lines] == [
        ((("pod", "a"),), [0, 1], [3, 8]),
        ((("pod", "b"),), [1, 2], [4, 16]),
    ]
    assert timeline(store, query('{pod="c"}'), HOUR) == []
    between = query(start=MIDNIGHT + 2 * HOUR, end=MIDNIGHT + 3 * HOUR)
    assert [dict(series.labels)["pod"] for series in find_series(store, between)] == ["b"]


def test_a_retry_counts_once(tmp_path, settle):
    store = open_store(tmp_path)
    timed = make_profile({"b": 1}, time=MIDNIGHT + 1)
    sent = [upload({"a": 1}, sample_id="7"), upload(timed, body=b"x"), upload({"c": 1}, body=b"x")]
    assert store.submit("anonymous", sent + sent[:1]).result().repeated == 1
    store = settle(store)
    receipt = store.submit("anonymous", sent).result()
    assert (receipt.stored, receipt.repeated) == (1, 2)
    assert push(store, {"a": 1}, sample_id="7", labels={"pod": "2"}).stored == 1
    assert stored(store) == {"a": 2, "b": 1, "c": 2}


def test_retries_that_race_count_once(tmp_path):
    with open_store(tmp_path) as store, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: push(store, {"a": 1}, sample_id=str(n // 8)), range(160)))
        assert stored(store) == {"a": 20}


def test_negative_samples_are_left_out_and_counted(tmp_path, settle):
    store = open_store(tmp_path)
    types = [SampleType("cpu", "nanoseconds"), SampleType("inuse_space", "bytes")]
    profile = make_profile({"a": (5, 0), "b": (3, -2), "c": (0, 0), "d": (1, 9)}, types)
    assert push(store, profile, types=(CPU, IN_USE)).negative_samples == 1
    store = settle(store)
    assert (stored(store), stored(store, type=IN_USE)) == ({"a": 5, "d": 1}, {"d": 9})


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (upload({"a": 2**62, "b": 2**62}), "64 bits"),
        (upload({"a": 1}, -5), "not between 1970"),
        (upload({"a": 1}, labels={"b": "1", "c": "1"}), "--max-labels"),
        (upload({"a": 1}, labels={"b": "1"}), "--max-series"),
    ],
)
def test_a_request_is_stored_whole_or_not_at_all(tmp_path, bad, cause):
    with open_store(tmp_path, limits=Limits(max_labels=2, max_series=1)) as store:
        with pytest.raises(InputError, match=cause):
            store.submit("anonymous", [upload({"good": 1}), bad])
        assert stored(store) == {}


def test_a_query_that_would_overflow_says_so(tmp_path, settle):
    store = open_store(tmp_path)
    for second in range(2):
        push(store, {"a": 2**62}, MIDNIGHT + second)
    store = settle(store)
    with pytest.raises(LimitError, match="64 bits"):
        stored(store)
    with pytest.raises(LimitError, match="64 bits"):
        timeline(store, query(), HOUR)
    assert stored(store, end=MIDNIGHT + 1) == {"a": 2**62}


def test_a_second_opener_is_refused(tmp_path):
    with open_store(tmp_path), pytest.raises(InputError, match="in use by another"):
        open_store(tmp_path)
