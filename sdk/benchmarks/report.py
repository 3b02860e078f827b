"""Remembers whether every target was met."""

missed: list[str] = []


def verdict(met: bool, target: str) -> str:
    if not met:
        missed.append(target)
    return f"{'meets' if met else 'MISSES'} the target: {target}"
