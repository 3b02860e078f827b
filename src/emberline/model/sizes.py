"""Sizes in bytes, as options spell them."""

import re
from decimal import Decimal

from emberline.model.errors import InputError

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(I?))?B?")


def parse_size(text: str) -> int:
    """`4096`, `64MiB` or `1.5GB`. As in Kubernetes, `Mi` is a power of 2 and `M` one of 10."""
    found = _SIZE.fullmatch(text.upper())
    if not found:
        raise InputError(f'"{text}" is not a size: expected one such as 512MiB or 20GB')
    amount, prefix, is_binary = found.groups()
    power = " KMGT".index(prefix or " ")
    return int(Decimal(amount) * (1024 if is_binary else 1000) ** power)


def format_size(size: int) -> str:
    """The size in the largest unit that gives a whole number."""
    for power in (4, 3, 2, 1):
        for base, ending in ((1024, "iB"), (1000, "B")):
            if size and size % base**power == 0:
                return f"{size // base**power}{' KMGT'[power]}{ending}"
    return f"{size}B"
