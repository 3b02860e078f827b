"""Stores for tests: no threads but the one that commits, and short ways to push and to ask."""

from emberline.formats.otlp_traces import read_export
from emberline.model.cancel import Cancel
from emberline.model.labels import ProfileType, make_labels
from emberline.model.query import DEFAULT_TENANT, Query
from emberline.model.selector import Selector
from emberline.model.times import DAY
from emberline.query.flame import flame_graph
from emberline.query.stored import select
from emberline.query.trace import describe_trace, find_trace
from emberline.store.exports import Export
from emberline.store.options import StoreOptions
from emberline.store.store import Store
from emberline.store.upload import Upload
from tests.naive import samples_of
from tests.profiles import make_profile
from tests.traces import signal_of

CPU = ProfileType.parse("process_cpu:cpu:nanoseconds:cpu:nanoseconds")
IN_USE = ProfileType.parse("memory:inuse_space:bytes:space:bytes")
MIDNIGHT = 20_000 * DAY


def open_store(path, disk=None, **options):
    return Store.open(path, StoreOptions(**{"background": False} | options), disk=disk)


def upload(samples, time=MIDNIGHT, service="shop", types=(CPU,), labels=None, **fields):
    """`samples` is a Profile, or what `make_profile` takes."""
    profile = make_profile(samples) if isinstance(samples, dict | list) else samples
    pairs = make_labels({"service_name": service, **(labels or {})}.items())
    return Upload(labels=pairs, types=types, profile=profile, time=time, **fields)


def push(store, *arguments, tenant=DEFAULT_TENANT, **fields):
    return store.submit(tenant, [upload(*arguments, **fields)]).result()


def query(selector="", **fields):
    return Query(**{"type": CPU, "selector": Selector.parse(selector)} | fields)


def stored(store, selector="", **fields):
    """{"a;b": value} of what matches."""
    with select(store, query(selector, **fields)) as selection:
        samples = samples_of(flame_graph(selection, None))
    return {";".join(stack): value for stack, value in samples.items()}


def send(store, request, tenant=DEFAULT_TENANT, now=MIDNIGHT):
    """A request of spans or logs, as `tests.traces.export` makes it."""
    traces, protobuf = read_export(request.SerializeToString(), signal_of(request))
    return store.submit(tenant, [Export(signal_of(request), traces, protobuf, now)]).result()


def trace(store, trace_id, **fields):
    found = find_trace(store, query(**fields), trace_id, Cancel())
    return describe_trace(store, query(**fields), found, Cancel())
