"""Who gets a key. All who know the same members agree, and few keys move when one comes or goes."""

from collections.abc import Iterable

import xxhash


def member_for(key: str, members: Iterable[str]) -> str | None:
    """Rendezvous hashing. None if there are no members."""

    def score(member: str) -> int:
        return xxhash.xxh3_64_intdigest(f"{member} {key}".encode())

    return max(members, key=score, default=None)
