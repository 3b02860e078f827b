"""How much one request may ask for. Past a limit the answer is an error; nothing is cut."""

from dataclasses import dataclass

from emberline.model.errors import LimitError

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    """Each field is a flag of `emberline serve`: `max_samples` is `--max-samples`."""

    max_request_bytes: int = 64 * MIB
    # Also bounds a profile's stacks once expanded, at 4 bytes a frame.
    max_inflated_bytes: int = 256 * MIB
    max_samples: int = 1_000_000
    max_stack_depth: int = 8192
    max_labels: int = 128
    # Per tenant, among those active within an hour.
    max_series: int = 1_000_000
    max_flame_nodes: int = 1 << 20

    def check(self, limit: str, amount: int, what: str) -> None:
        """Raise if `amount` is past the field `limit`. `what` reads like "frames in a stack"."""
        allowed = getattr(self, limit)
        if amount > allowed:
            flag = "--" + limit.replace("_", "-")
            raise LimitError(f"too many {what}: {amount:,}, and the limit is {allowed:,} ({flag})")


_INT32_MAX = (1 << 31) - 1

# For a user's own files: only what 32-bit ids and a sane amount of memory allow.
FILE_LIMITS = Limits(
    max_request_bytes=8 << 30,
    max_inflated_bytes=8 << 30,
    max_samples=_INT32_MAX,
    max_stack_depth=1 << 20,
    max_labels=1 << 16,
    max_series=_INT32_MAX,
    max_flame_nodes=_INT32_MAX,
)
