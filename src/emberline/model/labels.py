"""Label sets, and the profile type that names a series' values."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from emberline.model.errors import InputError

# Sorted by name, each name once, no empty value: a label with no value is a label not set.
Labels = tuple[tuple[str, str], ...]

SERVICE = "service_name"


def make_labels(pairs: Iterable[tuple[str, str]]) -> Labels:
    """Labels in their one form. Raises if a name is empty or given twice."""
    found: dict[str, str] = {}
    for name, value in pairs:
        if not name:
            raise InputError(f'the label with the value "{value}" has no name')
        if name in found:
            raise InputError(f'the label "{name}" is given twice')
        found[name] = value
    return tuple(sorted(pair for pair in found.items() if pair[1]))


class Kind(StrEnum):
    """How the values of successive profiles combine."""

    DELTA = "delta"  # what happened since the last profile: they add up
    SNAPSHOT = "snapshot"  # what exists at that moment: they average


_SNAPSHOTS = frozenset(
    {"goroutine", "goroutineleak", "goroutines", "live", "objects", "space", "threadcreate"}
)


class ProfileType(NamedTuple):
    """Pyroscope's profile type id, such as `process_cpu:cpu:nanoseconds:cpu:nanoseconds`."""

    name: str
    sample_type: str
    unit: str
    period_type: str = ""
    period_unit: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        fields = text.split(":")
        if len(fields) not in (5, 6):  # a sixth, "delta", is allowed and means nothing
            raise InputError(
                f'"{text}" is not a profile type: expected '
                "name:sample_type:unit:period_type:period_unit"
            )
        return cls(*fields[:5])

    def __str__(self) -> str:
        return ":".join(self)

    @property
    def kind(self) -> Kind:
        is_snapshot = self.sample_type in _SNAPSHOTS or self.sample_type.startswith("inuse_")
        return Kind.SNAPSHOT if is_snapshot else Kind.DELTA


CPU_TIME = ProfileType("process_cpu", "cpu", "nanoseconds", "cpu", "nanoseconds")


class Series(NamedTuple):
    """The samples of one type, from one sender, that carry the same tags."""

    type: ProfileType
    labels: Labels  # as pushed, with `service_name` and without `__name__`
    tags: Labels = ()  # the samples' own string labels, less any that `labels` also has

    def all_labels(self) -> dict[str, str]:
        """Everything that a selector can match, with the labels that Pyroscope derives."""
        found = dict(self.tags + self.labels)
        found.update(
            __name__=self.type.name,
            __profile_type__=str(self.type),
            __type__=self.type.sample_type,
            __unit__=self.type.unit,
            __service_name__=found.get(SERVICE, ""),
        )
        if self.type.period_type:
            found["__period_type__"] = self.type.period_type
        if self.type.period_unit:
            found["__period_unit__"] = self.type.period_unit
        return found
