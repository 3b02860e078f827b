"""The SDK's own messages. They go to the application's log handlers, and are never exported."""

import logging

logger = logging.getLogger("emberline_sdk")
_said: set[str] = set()


def warn_once(template: str, *arguments: object) -> None:
    """Report a misuse of the API. It may recur with every span, so each kind is said once."""
    if template not in _said:
        _said.add(template)
        logger.warning(template, *arguments)
