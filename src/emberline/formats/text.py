"""Text as people save it, made into the one form that the readers of text know."""

import codecs

from emberline.model.errors import InputError

# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Without a mark, by which of the first four bytes are zero.
_ZEROS = {
    (False, True, True, True): "utf-32-le",
    (True, True, True, False): "utf-32-be",
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}
# A byte that is not UTF-8 is read as in Windows-1252, and so in Latin-1.
_STRAY_BYTES = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}
_DOS_END_OF_FILE = b"\x1a"


class LineError(InputError):
    """Something is wrong on one line of a text."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


def wide_encoding(data: bytes) -> str | None:
    """The kind of UTF-16 or UTF-32 that the data starts in, if it does."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    return _ZEROS.get(tuple(byte == 0 for byte in data[:4]))  # type: ignore[arg-type]


def clean_text(data: bytes) -> bytes:
    """The same lines in valid UTF-8, ended by line feeds, with no byte-order mark."""
    if encoding := wide_encoding(data):
        try:
            data = data.decode(encoding).encode()
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(encoding).count("\n") + 1
            raise LineError(line, f"not valid {encoding.upper()}: {error.reason}") from None
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.isascii():
        # Files that were joined have a mark where each began.
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        try:
            data.decode()
        except UnicodeDecodeError:
            data = data.decode(errors="surrogateescape").translate(_STRAY_BYTES).encode()
    if (zero := data.find(b"\0")) >= 0:
        raise LineError(data.count(b"\n", 0, zero) + 1, "expected text, found a zero byte")
    return data.removesuffix(_DOS_END_OF_FILE)


def quoted(text: bytes | str) -> str:
    """A short piece of input for a message, with nothing that a terminal would act on."""
    if isinstance(text, bytes):
        text = text[:400].decode(errors="replace")
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:60])
    return f'"{shown}..."' if len(text) > 60 else f'"{shown}"'
