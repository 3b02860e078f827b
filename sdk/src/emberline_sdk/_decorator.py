"""`start_as_current_span` as a decorator. Not compiled: frameworks inspect the wrappers."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def decorate(function: Callable[..., Any], activation: Callable[[], Any]) -> Callable[..., Any]:
    if inspect.iscoroutinefunction(function):

        @functools.wraps(function)
        async def traced_coroutine(*args: Any, **kwargs: Any) -> Any:
            with activation():
                return await function(*args, **kwargs)

        return traced_coroutine

    @functools.wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with activation():
            return function(*args, **kwargs)

    return traced
