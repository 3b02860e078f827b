"""Which samples of a store a question is about."""

from dataclasses import dataclass, field

from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.labels import ProfileType
from emberline.model.selector import Selector

DEFAULT_TENANT = "anonymous"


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
    # Average each sender's profiles over time, then add the senders. Otherwise add everything.
    average: bool = False

    def __post_init__(self) -> None:
        if self.start > self.end:
            raise InputError("the time range starts after it ends")
        object.__setattr__(self, "start", min(max(self.start, 0), INT64_MAX))
        object.__setattr__(self, "end", min(max(self.end, 0), INT64_MAX))
