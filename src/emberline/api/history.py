"""What a store and a server have in common: series over time, picked by a query."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from emberline.api.samples import Samples
from emberline.model.errors import InputError
from emberline.model.labels import SERVICE, Kind, ProfileType
from emberline.model.profile import SampleType
from emberline.model.query import Query
from emberline.model.selector import Matcher, Selector
from emberline.model.times import SECOND

# With no type named, the first of these that there is. Each is a sample type or a profile's name.
_PREFERRED = ("cpu", "process_cpu", "wall", "inuse_space", "alloc_space")


class History(ABC):
    @abstractmethod
    def series(self, query: Query) -> list[dict[str, str]]:
        """The labels of each series that matches, `__profile_type__` among them."""

    @abstractmethod
    def types(self, query: Query) -> list[ProfileType]:
        """Those that the matching series have, sorted."""

    @abstractmethod
    def samples(self, query: Query) -> Samples: ...

    def close(self) -> None:  # noqa: B027
        """Only a store holds anything."""

    def totals(self, query: Query, type_name: str | None = None) -> dict[SampleType, int]:
        """Of every type, or of the one so called. Each goes by its whole id."""
        types = self.types(query)
        return {
            SampleType(str(kind), kind.unit): self._of_type(query, kind).top(1).total
            for kind in ([choose_type(types, type_name)] if types and type_name else types)
        }

    def select(self, query: Query, type_name: str | None) -> Samples:
        """The samples of the type so called. A snapshot is averaged over time."""
        types = self.types(query)
        if not types:
            raise InputError(f"no profile matches {describe(query)}")
        return self._of_type(query, choose_type(types, type_name))

    def _of_type(self, query: Query, kind: ProfileType) -> Samples:
        return self.samples(replace(query, type=kind, average=kind.kind == Kind.SNAPSHOT))


def parse_query(text: str, type_name: str | None = None) -> tuple[str | None, Selector]:
    """The type and selector of `TYPE{SELECTOR}`, `{SELECTOR}` or a service's name."""
    before, brace, rest = (part.strip() for part in text.partition("{"))
    if not brace:
        return type_name, Selector((Matcher(SERVICE, "=", before),) if before else ())
    if before and type_name and before != type_name:
        raise InputError(f'two types are given: "{before}" and "{type_name}"')
    return before or type_name, Selector.parse(brace + rest)


def choose_type(types: Collection[ProfileType], name: str | None) -> ProfileType:
    """`name` is a whole id, a sample type such as `cpu`, or a profile's name such as `mutex`."""
    for wanted in _PREFERRED if name is None else (name,):
        found = [kind for kind in types if str(kind) == wanted]
        found = found or [kind for kind in types if kind.sample_type == wanted.replace(":", "_")]
        found = found or [kind for kind in types if kind.name == wanted]
        if len(found) > 1:  # Go's CPU profile also has a count, and Node's wall profile has `cpu`
            amounts = [kind for kind in found if kind.unit != "count"] or found
            found = [kind for kind in amounts if kind.name == "process_cpu"] or amounts
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f'"{wanted}" may be any of these types; name one: {_listed(found)}')
    if name is not None:
        raise InputError(f'no profile type "{name}"; there are: {_listed(types)}')
    if len(types) > 1:
        raise InputError(f"name one of these types: {_listed(types)}")
    return next(iter(types))


def label_values(label_sets: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """Each label's values, sorted. Derived labels, such as `__name__`, are left out."""
    values = defaultdict(set)
    for labels in label_sets:
        for name, value in labels.items():
            values[name].add(value)
    return {name: sorted(values[name]) for name in sorted(values) if not name.startswith("__")}


def describe(query: Query) -> str:
    return f"{query.selector} from {iso_time(query.start)} until {iso_time(query.end)}"


def iso_time(time: int) -> str:
    return f"{datetime.fromtimestamp(time // SECOND, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _listed(types: Collection[ProfileType]) -> str:
    return ", ".join(map(str, types))
