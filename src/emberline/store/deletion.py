"""What a deletion covers, and the count of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emberline.model.columns import Bools
from emberline.model.labels import SERVICE, Series
from emberline.model.query import Query
from emberline.model.traces import Role, Traces, resource_labels
from emberline.store.run import Index
from emberline.store.trace_run import TraceRun


def covers_traces(query: Query) -> bool:
    return query.type is None and not query.profile_ids


def doomed_rows(traces: Traces, query: Query) -> Bools:
    """Marks the spans and log records in the range whose resource the selector matches.

    A resource must have every label that is named: one meant for profiles must not match by `!=`.
    """
    rows, matches = traces.rows, np.zeros(len(traces.texts), np.bool_)
    for resource in np.unique(rows["resource"]).tolist():
        labels = resource_labels(traces.texts[resource])
        has_all = all(matcher.name in labels for matcher in query.selector.matchers)
        matches[resource] = has_all and query.selector.matches(labels)
    return matches[rows["resource"]] & (rows["time"] >= query.start) & (rows["time"] < query.end)


@dataclass
class Deleted:
    """What a deletion removed, or would remove."""

    services: set[str] = field(default_factory=set)  # of the spans and logs
    series: set[Series] = field(default_factory=set)
    profiles: int = 0  # once for each series that a pushed profile adds to
    samples: int = 0
    spans: int = 0
    logs: int = 0

    def count(self, index: Index, rows: Bools) -> None:
        matched = index.profiles[rows]
        self.series |= {index.series[one] for one in np.unique(matched["series"]).tolist()}
        self.profiles += len(matched)
        self.samples += int(matched["samples"].sum())

    def count_traces(self, service: str, run: TraceRun, query: Query) -> None:
        for part in run.parts():
            if len(roles := part.rows["role"][doomed_rows(part, query)]):
                logs = int(np.count_nonzero(roles == Role.LOG))
                self.add(Deleted({service}, spans=len(roles) - logs, logs=logs))

    def add(self, other: "Deleted") -> None:
        self.services |= other.services
        self.series |= other.series
        self.profiles += other.profiles
        self.samples += other.samples
        self.spans += other.spans
        self.logs += other.logs

    def summary(self) -> dict[str, Any]:
        services = sorted(self.services | {dict(series.labels)[SERVICE] for series in self.series})
        counts = {"series": len(self.series), "profiles": self.profiles, "samples": self.samples}
        return {"services": services, **counts, "spans": self.spans, "logs": self.logs}
