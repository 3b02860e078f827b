"""Where the Python API starts: files, a store or a server."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from os import PathLike, fspath
from typing import TYPE_CHECKING, Self

import numpy as np

from emberline.api.answers import Selection
from emberline.api.history import History, label_values, parse_query
from emberline.api.samples import FileSamples, Samples
from emberline.api.tables import arrow_table
from emberline.formats.detect import read_file
from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.profile import Profile, SampleType
from emberline.model.query import DEFAULT_TENANT, Query
from emberline.model.selector import Selector
from emberline.model.times import parse_time
from emberline.query.views import View

if TYPE_CHECKING:
    import pyarrow

Time = datetime | str | None


def read(*paths: str | PathLike[str]) -> "Source":
    """Read profile files, in any format that `emberline info` knows. They are added together."""
    if not paths:
        raise InputError("there is no profile to read")
    return _Files([(fspath(path), read_file(path)[1]) for path in paths])


def open_store(path: str | PathLike[str], *, tenant: str | None = None) -> "Source":
    """Open the data folder of a server that is not running. Close it, or use `with`."""
    from emberline.api.local import Local

    return _OverTime(Local(path), tenant)


def connect(
    url: str = "http://127.0.0.1:4040", *, token: str | None = None, tenant: str | None = None
) -> "Source":
    """Use a running server. Nothing is sent until a question is asked."""
    from emberline.api.client import Client
    from emberline.api.remote import Remote

    return _OverTime(Remote(Client(url, token, tenant)), tenant)


class Source(ABC):
    """Profiles to ask about. `read`, `open_store` and `connect` each make one.

    A query is a service's name, or a selector such as `{service_name="shop", pod=~"web-.*"}`. In
    files it matches the samples' own labels. A time is a datetime or text such as `now-1h`; a
    range with no start or end is open there, and files take none.
    """

    def types(self, query: str = "", *, start: Time = None, end: Time = None) -> "pyarrow.Table":
        """The columns `type` and `unit`, with a row for each sample type."""
        kinds = self._types(_query(query, start, end)[0])
        return arrow_table(type=[one.name for one in kinds], unit=[one.unit for one in kinds])

    def labels(
        self, query: str = "", *, start: Time = None, end: Time = None
    ) -> dict[str, list[str]]:
        """The values of each label that a query can match."""
        return label_values(self._label_sets(_query(query, start, end)[0]))

    def select(
        self,
        query: str = "",
        *,
        type: str | None = None,
        start: Time = None,
        end: Time = None,
        focus: str | None = None,
        ignore: str | None = None,
    ) -> Selection:
        """The matching samples of one type: by default a file's own, or else CPU time.

        `focus` keeps, and `ignore` drops, the stacks with a function that the expression finds.
        """
        view = View(focus=focus, ignore=ignore)
        return Selection(self._samples(*_query(query, start, end, type)).viewed(view))

    def close(self) -> None:  # noqa: B027
        """Let go of a store, so that a server can use it. Files and servers need no closing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _types(self, query: Query) -> list[SampleType]: ...

    @abstractmethod
    def _label_sets(self, query: Query) -> Iterable[Mapping[str, str]]: ...

    @abstractmethod
    def _samples(self, query: Query, type_name: str | None) -> Samples: ...


class _Files(Source):
    def __init__(self, files: list[tuple[str, Profile]]) -> None:
        self._files = files

    def _types(self, query: Query) -> list[SampleType]:
        kinds = (kind for _, profile in self._matching(query) for kind in profile.types)
        return list({kind.name: kind for kind in kinds}.values())

    def _label_sets(self, query: Query) -> Iterator[Mapping[str, str]]:
        for _, profile in self._matching(query):
            if profile.tag_set is not None:
                yield from (dict(profile.tag_sets[one]) for one in np.unique(profile.tag_set))

    def _samples(self, query: Query, type_name: str | None) -> Samples:
        files = self._matching(query)
        samples = FileSamples(lambda: files, type_name)
        list(samples.profiles())  # a wrong type fails here, as it does for a store
        return samples

    def _matching(self, query: Query) -> list[tuple[str, Profile]]:
        if (query.start, query.end) != (0, INT64_MAX):
            raise InputError("a time range is for a store or a server; a file is always read whole")
        return [(name, _tagged(profile, query.selector)) for name, profile in self._files]


class _OverTime(Source):
    def __init__(self, history: History, tenant: str | None) -> None:
        self._history, self._tenant = history, tenant or DEFAULT_TENANT

    def close(self) -> None:
        self._history.close()

    def _types(self, query: Query) -> list[SampleType]:
        return [SampleType(str(one), one.unit) for one in self._history.types(self._own(query))]

    def _label_sets(self, query: Query) -> Iterable[Mapping[str, str]]:
        return self._history.series(self._own(query))

    def _samples(self, query: Query, type_name: str | None) -> Samples:
        return self._history.select(self._own(query), type_name)

    def _own(self, query: Query) -> Query:
        return replace(query, tenant=self._tenant)


def _query(
    text: str, start: Time, end: Time, type_name: str | None = None
) -> tuple[Query, str | None]:
    type_name, selector = parse_query(text, type_name)
    now = time.time_ns()
    query = Query(selector=selector, start=_time(start, now, 0), end=_time(end, now, INT64_MAX))
    return query, type_name


def _time(moment: Time, now: int, otherwise: int) -> int:
    if isinstance(moment, datetime):
        moment = moment.astimezone().isoformat()  # with no zone it is local, as Python has it
    return otherwise if moment is None else parse_time(str(moment), now)


def _tagged(profile: Profile, selector: Selector) -> Profile:
    matches = np.array([selector.matches(dict(tags)) for tags in profile.tag_sets])
    if matches.all():
        return profile
    tag_set = np.zeros(len(profile), np.int32) if profile.tag_set is None else profile.tag_set
    return profile.where(matches[tag_set])
