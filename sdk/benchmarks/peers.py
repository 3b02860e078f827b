"""Spans, logs and start-up against the OpenTelemetry SDK and ddtrace, each in its own process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from benchmarks import sink
from benchmarks.report import verdict

ROUNDS = 7
COUNT = 10_000


def environment(url: str, **extra: str) -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if name[:3] not in ("OTE", "DD_")},
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        # The OpenTelemetry SDK's own 2,048 would drop most of a round.
        "OTEL_PROFILES_EXPORTER": "none",
        "OTEL_BSP_MAX_QUEUE_SIZE": "65536",
        "OTEL_BLRP_MAX_QUEUE_SIZE": "65536",
        **extra,
    }


def ddtrace_environment(url: str) -> dict[str, str]:
    return {
        **{name: value for name, value in environment(url).items() if name[:3] != "OTE"},
        "DD_TRACE_AGENT_URL": url,
        "DD_INSTRUMENTATION_TELEMETRY_ENABLED": "false",
        "DD_REMOTE_CONFIGURATION_ENABLED": "false",
        "DD_CRASHTRACKING_ENABLED": "false",
        "DD_TRACE_STATS_COMPUTATION_ENABLED": "false",
    }


@contextmanager
def _contender(name: str, variables: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "benchmarks.workload", name]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def _race(
    url: str, entries: dict[str, tuple[str, dict[str, str]]], forms: dict[str, int]
) -> Iterator[tuple[str, dict[str, float]]]:
    """For each form, with its count of attributes: each contender's median µs a record.

    The contenders take turns, and the sink must have every record and attribute of every turn.
    """
    with ExitStack() as stack:
        processes = {label: stack.enter_context(_contender(*e)) for label, e in entries.items()}
        sink.take_count(url)
        for form, attributes in forms.items():
            times = {label: [] for label in processes}
            for count in [COUNT // 10] + [COUNT] * ROUNDS:
                for label, process in processes.items():
                    print(form, count, file=process.stdin, flush=True)
                    times[label].append(1e6 * float(process.stdout.readline()) / count)
                    arrived = sink.take_count(url)
                    if arrived != (count, count * attributes):
                        sys.exit(f"{label}, {form}: {arrived} arrived of {count} records")
            yield form, {label: median(turns[1:]) for label, turns in times.items()}


def spans() -> None:
    print("\nSpan with 8 attributes, µs of CPU with export")
    forms = dict.fromkeys(["start_and_end", "context_manager", "one_by_one", "traces"], 8)
    with sink.running() as url:
        to_datadog = environment(url, OTEL_TRACES_EXPORTER="datadog", DD_TRACE_AGENT_URL=url)
        entries = {
            "otlp": ("emberline", environment(url)),
            "datadog": ("emberline", to_datadog),
            "opentelemetry": ("opentelemetry", environment(url)),
            "ddtrace": ("ddtrace", ddtrace_environment(url)),
        }
        for form, cost in _race(url, entries, forms):
            print(f"  {form}")
            for ours, peer, target in [("otlp", "opentelemetry", 25), ("datadog", "ddtrace", 8)]:
                ratio = cost[peer] / cost[ours]
                print(
                    f"    emberline to {ours:8}{cost[ours]:5.2f}   {peer:14}{cost[peer]:6.1f}"
                    f"   {ratio:5.1f} times   {verdict(ratio >= target, f'{target} times')}"
                )


def logs() -> None:
    print("\nLog record, µs of CPU above NullHandler with export")
    with sink.running() as url:
        entries = {name: (name, environment(url)) for name in ("emberline", "opentelemetry")}
        for form, cost in _race(url, entries, {"no_extras": 0, "eight_extras": 8}):
            ours, peer = cost["emberline"], cost["opentelemetry"]
            print(
                f"  {form:14}emberline {ours:5.2f}   opentelemetry {peer:6.1f}"
                f"   {peer / ours:5.1f} times   {verdict(peer >= 20 * ours, '20 times')}"
            )


def startup() -> None:
    print("\nImport and set-up for spans and logs, ms")
    program = (
        "import time; start = time.perf_counter(); from benchmarks import workload; "
        "workload.configure_{}(); print(time.perf_counter() - start)"
    )
    times = {"emberline": [], "opentelemetry": []}
    with sink.running() as url:
        for _ in range(1 + ROUNDS):  # The first round writes the bytecode.
            for name, turns in times.items():
                command = [sys.executable, "-c", program.format(name)]
                turns.append(1000 * float(subprocess.check_output(command, env=environment(url))))
    ours, peer = (median(turns[1:]) for turns in times.values())
    print(f"  emberline {ours:.0f}   opentelemetry {peer:.0f}   {verdict(ours < peer, 'faster')}")
