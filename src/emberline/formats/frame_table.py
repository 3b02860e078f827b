"""Numbers the strings and frames of a format that spells each frame out."""

import numpy as np

from emberline.model.columns import Records, Strings
from emberline.model.profile import FRAME


class FrameTable:
    def __init__(self) -> None:
        self._strings = {"": 0}
        self._frames: dict[tuple[int, ...], int] = {}

    def add(
        self,
        function: str,
        *,
        file: str = "",
        module: str = "",
        line: int = 0,
        start_line: int = 0,
        address: int = 0,
        inlined: bool = False,
    ) -> int:
        """The frame's index, which is the same for equal frames."""
        strings = self._strings
        text = [strings.setdefault(text, len(strings)) for text in (function, file, module)]
        frame = (address, *text, line, start_line, inlined)
        return self._frames.setdefault(frame, len(self._frames))

    def strings(self) -> Strings:
        return Strings.of(self._strings)

    def frames(self) -> Records:
        return np.array(list(self._frames), FRAME)
