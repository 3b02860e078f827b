"""The errors that users see. Each message says what is wrong, where, and what to do."""


class EmberlineError(Exception):
    """An expected failure, shown as its message and never as a traceback."""


class InputError(EmberlineError, ValueError):
    """A file, request or argument is wrong; sending it again will not help."""


class LimitError(InputError):
    """Input is past a limit, which the message names."""


class UnavailableError(EmberlineError):
    """The store cannot do this now (busy, disk full, stopping); a later try may work."""


class DamagedError(EmberlineError):
    """Stored data fails its checksum or is missing."""


class CancelledError(EmberlineError):
    """A query was stopped: its client left or its deadline passed."""
