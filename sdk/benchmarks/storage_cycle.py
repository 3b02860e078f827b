"""Acquire, fill and release span storage, with no handle around it. Compiled."""

import cython
from cython.cimports.emberline_sdk._core import tags
from cython.cimports.emberline_sdk._core.attributes import AttributeRule, put_attributes
from cython.cimports.emberline_sdk._core.buffer import BufferPointer
from cython.cimports.emberline_sdk._core.pool import SpanPool
from cython.cimports.emberline_sdk._core.storage import Storage, encoded_size
from cython.cimports.emberline_sdk._core.writer import (
    put_fixed,
    put_span_id,
    put_text,
    put_trace_id,
)


def cycle(pool: SpanPool, attributes: dict[str, object], batches: int, batch_size: int) -> int:
    """Fill batches and give each back whole, as the exporter does. Returns the bytes written."""
    rule: AttributeRule = AttributeRule(tags.SPAN_ATTRIBUTE, 128, 1 << 30)
    written: cython.size_t = 0
    size: cython.size_t = batch_size
    index: cython.size_t
    batch = cython.declare(Storage[4096])
    if size > 4096:
        raise ValueError("a batch has at most 4096 spans")
    for _ in range(batches):
        for index in range(size):
            storage: Storage = pool.acquire()
            put_attributes(cython.address(storage.attributes), cython.address(rule), attributes)
            header: BufferPointer = cython.address(storage.header)
            put_trace_id(header, tags.SPAN_TRACE_ID, index, index)
            put_span_id(header, tags.SPAN_ID, index)
            put_text(header, tags.SPAN_NAME, "GET /users/{id}")
            put_fixed(header, tags.SPAN_START, index)
            put_fixed(header, tags.SPAN_END, index)
            written += encoded_size(storage)
            batch[index] = storage
        for index in range(size):
            pool.give_back(batch[index])
    return written
