"""Keeps each thread's decoder, and so its buffers, from one profile to the next."""

import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from emberline.model.limits import MIB


class Reusable(Protocol):
    @property
    def nbytes(self) -> int:
        """About how much memory it holds on to."""


Decoder = TypeVar("Decoder", bound=Reusable)

_MOST_KEPT = 16 * MIB


class Scratch(threading.local, Generic[Decoder]):
    """Take the decoder, use it, and give it back. One that raised is never given back."""

    def __init__(self, make: Callable[[], Decoder]) -> None:
        self._make = make
        self._idle: Decoder | None = None

    def take(self) -> Decoder:
        decoder, self._idle = self._idle, None
        return self._make() if decoder is None else decoder

    def give_back(self, decoder: Decoder) -> None:
        if decoder.nbytes <= _MOST_KEPT:
            self._idle = decoder
