"""What `/metrics` tells Prometheus. No label names a tenant or a service."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client import disable_created_metrics as _disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from emberline.store.receipt import Receipt
from emberline.store.store import Store
from emberline.store.workers import Workers

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self, store: Store) -> None:
        _disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="emberline", registry=registry)

        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._seconds = Histogram(
            "emberline_request_duration_seconds",
            "Time from a request's headers to its answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._bytes = counter("received_bytes", "Bytes of accepted writes, as sent.")
        self._stored = counter("profiles_stored", "Profiles made durable.")
        self._repeated = counter("profiles_repeated", "Profiles known as retries, and skipped.")
        self._spans = counter("spans_stored", "Spans made durable.")
        self._logs = counter("log_records_stored", "Log records made durable.")
        self._repeated_rows = counter(
            "spans_and_logs_repeated", "Spans and log records known as retries, and skipped."
        )
        self._negative = counter("negative_samples", "Samples left out for a negative value.")
        memory = Gauge("emberline_memory_bytes", "The use of --memory.", ["use"], registry=registry)
        memory.labels("head").set_function(lambda: store.writer.head_bytes)
        memory.labels("work").set_function(lambda: store.budget.reserved)
        memory.labels("cache").set_function(lambda: store.budget.cached)
        if store.archive.workers is not None:
            registry.register(_OfWorkers(store.archive.workers))

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_write(self, size: int, receipt: Receipt) -> None:
        self._bytes.inc(size)
        self._stored.inc(receipt.stored)
        self._repeated.inc(receipt.repeated)
        self._spans.inc(receipt.spans)
        self._logs.inc(receipt.logs)
        self._repeated_rows.inc(receipt.repeated_rows)
        self._negative.inc(receipt.negative_samples)


class _OfWorkers:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def collect(self) -> Iterator[Metric]:
        workers = self._workers
        yield GaugeMetricFamily("emberline_dask_workers", "Workers that answer.", workers.count())
        yield CounterMetricFamily("emberline_dask_tasks", "Tasks done by workers.", workers.tasks)
        yield CounterMetricFamily(
            "emberline_dask_bytes", "Bytes of tasks and their results.", workers.bytes_moved
        )
