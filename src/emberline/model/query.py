"""Which samples of a store a question is about."""

from dataclasses import dataclass, field

from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.labels import ProfileType
from emberline.model.selector import Selector

DEFAULT_TENANT = "anonymous"


@dataclass(frozen=True, kw_only=True)
class Requests:
    """Which of a service's requests are meant: spans with no parent in their own process."""

    endpoint: str | None = None  # the span's name
    min_duration: int = 0  # nanoseconds, included
    max_duration: int = INT64_MAX  # not included
    rest: bool = False  # those outside the range of durations, in place of those inside

    def __post_init__(self) -> None:
        if self.min_duration > self.max_duration:
            raise InputError("the range of durations starts after it ends")
        for name in ("min_duration", "max_duration"):
            object.__setattr__(self, name, min(getattr(self, name), INT64_MAX))


@dataclass(frozen=True, kw_only=True)
class Query:
    """Every condition must hold. A profile belongs to the range that holds its time."""

    tenant: str = DEFAULT_TENANT
    type: ProfileType | None = None  # None, for label and series queries, is every type
    selector: Selector = field(default_factory=Selector)
    start: int = 0  # Unix nanoseconds, included
    end: int = INT64_MAX  # not included
    # Where one of these is not empty, a sample must have one of its ids.
    span_ids: frozenset[int] = frozenset()  # 64 bits
    trace_ids: frozenset[int] = frozenset()  # 128 bits
    profile_ids: frozenset[bytes] = frozenset()  # a UUID's 16 bytes
    # Only the samples of these requests. One belongs to the range that holds its start.
    requests: Requests | None = None
    # What `requests` comes to, once a query has looked: their span ids, as sorted uint64s.
    request_spans: bytes | None = field(default=None, repr=False)
    # Average each sender's profiles over time, then add the senders. Otherwise add everything.
    average: bool = False

    def __post_init__(self) -> None:
        if self.start > self.end:
            raise InputError("the time range starts after it ends")
        object.__setattr__(self, "start", min(max(self.start, 0), INT64_MAX))
        object.__setattr__(self, "end", min(max(self.end, 0), INT64_MAX))

    @property
    def filters_samples(self) -> bool:
        """Whether a profile may count in part, so that its total or a rollup is of no use."""
        return bool(self.span_ids or self.trace_ids or self.requests)
