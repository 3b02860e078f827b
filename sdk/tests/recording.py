"""A tracer and a logger with no thread behind them. What they queue is read by protobuf itself."""

import logging

from opentelemetry.proto.logs.v1.logs_pb2 import ScopeLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans

from emberline_sdk._core.log_queue import LogQueue
from emberline_sdk._core.pool import SpanPool
from emberline_sdk._core.span import Recorder
from emberline_sdk._core.span_queue import SpanQueue
from emberline_sdk._core.tracer import Tracer
from emberline_sdk._handler import LogHandler
from emberline_sdk._records import Scope
from emberline_sdk._settings import AttributeLimits, QueueLimits, Sampler, SpanLimits


def batches(queue):
    queue.seal()
    return list(iter(queue.take, None))


class Tracing:
    def __init__(self, pool=None, limits=SpanLimits(), sampler=Sampler(), queue=QueueLimits()):
        self.pool = pool or SpanPool(1024, drop_every=0)
        self.queue = SpanQueue(queue, self.pool)
        self.recorder = Recorder(self.queue, limits, sampler)
        self.tracer = Tracer(self.recorder, Scope("test"))

    def end_spans(self, count, **arguments):
        for span in [self.tracer.start_span("span", **arguments) for _ in range(count)]:
            span.end()

    def export(self):
        groups = [group for batch in batches(self.queue) for group in batch.groups]
        return [span for group in groups for span in ScopeSpans.FromString(group.records).spans]


class Logging:
    def __init__(self, limits=AttributeLimits(), queue=QueueLimits()):
        self.queue = LogQueue(queue)
        self.handler = LogHandler(self.queue, limits)
        self.logger = logging.Logger("test")
        self.logger.addHandler(self.handler)

    def export(self):
        groups = [group for batch in batches(self.queue) for group in batch.groups]
        return [log for group in groups for log in ScopeLogs.FromString(group.records).log_records]


def value_of(any_value):
    kind = any_value.WhichOneof("value")
    if kind == "array_value":
        return [value_of(item) for item in any_value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: value_of(pair.value) for pair in any_value.kvlist_value.values}
    return kind and getattr(any_value, kind)


def attributes_of(message):
    attributes = {pair.key: value_of(pair.value) for pair in message.attributes}
    assert len(attributes) == len(message.attributes), "a key is there twice"
    return attributes
