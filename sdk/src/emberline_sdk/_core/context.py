"""The current span, kept where the OpenTelemetry API looks for it, and the ids of spans."""

import os
from collections.abc import Callable
from contextvars import Token
from typing import Any

import cython
from cython.cimports.cpython.dict import PyDict_GetItemWithError, PyDict_SetItem, PyDict_Update
from cython.cimports.cpython.object import PyTypeObject
from cython.cimports.cpython.ref import Py_DECREF
from cython.cimports.emberline_sdk._core.context import IdentityPointer
from cython.cimports.emberline_sdk._core.native import (
    Borrowed,
    PyContextVar_Get,
    PyContextVar_Reset,
    PyContextVar_Set,
    u64,
)
from opentelemetry import context as api
from opentelemetry import trace

from emberline_sdk._diagnostics import warn_once


def _find_variable() -> object:
    """The ContextVar behind the API, or None if OTEL_PYTHON_CONTEXT chose something else."""
    probe = api.Context(api.get_current())
    token: Any = api.attach(probe)
    found = token.var if isinstance(token, Token) and token.var.get() is probe else None
    api.detach(token)
    return found


_Context = cython.declare(object, api.Context)
_VARIABLE = cython.declare(object, _find_variable())
_SPAN_KEY = cython.declare(
    object, next(iter(trace.set_span_in_context(trace.INVALID_SPAN, api.Context())))
)
_runtime = cython.declare(object, None)  # set if something must see each attach and detach
_random_state = cython.declare(u64[4])


@cython.cfunc
@cython.inline
def _current_context() -> Any:
    found: Borrowed = cython.NULL
    if _VARIABLE is not None:
        PyContextVar_Get(_VARIABLE, cython.NULL, cython.address(found))
    if not found:
        return api.get_current()
    context = cython.cast(object, found)
    Py_DECREF(context)
    return context


def span_in(context: Any) -> object:
    """What a context, by default the current one, holds as its span. It may be anything."""
    if context is None:
        context = _current_context()
    if type(context) is not _Context:
        return context.get(_SPAN_KEY)
    found: Borrowed = PyDict_GetItemWithError(context, _SPAN_KEY)
    return cython.cast(object, found) if found else None


def make_current(span: object) -> object:
    """`attach(set_span_in_context(span))`, without its four Python calls and two copies."""
    context = cython.cast(cython.pointer[PyTypeObject], _Context).tp_new(
        _Context, cython.cast(Borrowed, ()), cython.NULL
    )
    PyDict_Update(context, _current_context())
    PyDict_SetItem(context, _SPAN_KEY, span)
    if _runtime is not None:
        return _runtime.attach(context)
    return api.attach(context) if _VARIABLE is None else PyContextVar_Set(_VARIABLE, context)


def restore(token: Any) -> None:
    if _VARIABLE is None:
        api.detach(token)
        return
    try:
        if _runtime is None:
            PyContextVar_Reset(_VARIABLE, token)
        else:
            _runtime.detach(token)
    except (ValueError, RuntimeError) as error:
        warn_once("a span was left in another task or thread than it was entered in: %s", error)


def replace_runtime(wrap: Callable[[Any], Any]) -> Any:
    """Put what `wrap` makes of the API's runtime context in its place."""
    global _runtime
    _runtime = api._RUNTIME_CONTEXT = wrap(api._RUNTIME_CONTEXT)
    return _runtime


def read_span_context(span_context: Any, identity: IdentityPointer) -> None:
    trace_id = span_context.trace_id
    identity.trace_high = trace_id >> 64 & 0xFFFF_FFFF_FFFF_FFFF
    identity.trace_low = trace_id & 0xFFFF_FFFF_FFFF_FFFF
    identity.span_id = span_context.span_id & 0xFFFF_FFFF_FFFF_FFFF
    identity.flags = span_context.trace_flags & 0xFF
    identity.remote = span_context.is_remote


def random_id() -> u64:
    """Never 0. The generator is Blackman and Vigna's xoshiro256++, apart from `random`'s state."""
    result: u64 = 0
    while result == 0:
        total: u64 = _random_state[0] + _random_state[3]
        result = (total << 23 | total >> 41) + _random_state[0]
        shifted: u64 = _random_state[1] << 17
        _random_state[2] ^= _random_state[0]
        _random_state[3] ^= _random_state[1]
        _random_state[1] ^= _random_state[2]
        _random_state[0] ^= _random_state[3]
        _random_state[2] ^= shifted
        _random_state[3] = _random_state[3] << 45 | _random_state[3] >> 19
    return result


def _seed() -> None:
    index: cython.int
    for index in range(4):
        _random_state[index] = int.from_bytes(os.urandom(8))


_seed()
os.register_at_fork(after_in_child=_seed)
