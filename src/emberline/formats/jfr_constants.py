"""A JFR chunk's constant pools, resolved into names, frames and stacks when needed. Compiled.

Ids belong to a chunk; the names, frames and stacks that they resolve to belong to the recording.
"""

import cython
import numpy as np
from cython.cimports.emberline.formats import jfr_layout as layout
from cython.cimports.emberline.formats.ids import IdTable
from cython.cimports.emberline.formats.jfr_values import ValueReader
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import fold, i32, i64, load64, u64

from emberline.model.columns import Records, Strings, backing, grown
from emberline.model.limits import Limits
from emberline.model.profile import FRAME, Stacks

CONSTANT = np.dtype([("value", np.uint64), ("owner", np.uint64), ("resolved", np.int64)])
SEEN_FRAME = np.dtype(
    [("low", np.uint64), ("high", np.uint64), ("chunk", np.int32), ("frame", np.int32)]
)
_ALL_BITS = cython.declare(u64, 0xFFFFFFFFFFFFFFFF)
_MIXER = cython.declare(u64, 0x9E3779B97F4A7C15)
_UNKNOWN = cython.declare(i32, 1)  # the name of a method that the chunk does not have


@cython.final
@cython.cclass
class Pool:
    def __init__(self) -> None:
        self.ids = IdTable()
        self.constants = np.empty(64, CONSTANT)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def define(self, id: u64, value: u64, owner: u64) -> i32:
        position: i32 = self.ids.add(id)
        if position == self.constants.shape[0]:
            with cython.gil:
                self.constants = grown(self.constants)
        self.constants[position].value = value
        self.constants[position].owner = owner
        self.constants[position].resolved = -1
        return 0


@cython.final
@cython.cclass
class Constants:
    """Resolving moves the reader and overwrites its slots. Its `end` must be the chunk's."""

    def __init__(self, reader: ValueReader, limits: Limits) -> None:
        self.reader, self.limits = reader, limits
        self.max_depth, self.max_bytes = limits.max_stack_depth, limits.max_inflated_bytes
        self.text_bytes = 0
        self.names = Interner()
        self.names.intern(b"")
        self.names.intern(b"[unknown]")
        self.inlined = self.names.intern(b"Inlined")
        self.frames = IdTable()  # of name << 32 | line << 1 | inlined
        # A cache that forgets on a collision, with about an entry for each 64 bytes of the data.
        entries = 1 << min(int(reader.data.shape[0] // 64).bit_length(), 16)
        self.seen = np.zeros(entries, SEEN_FRAME)
        self.chunk = 0
        self.calls = np.empty(1 << 12, np.int32)
        self.offsets = np.zeros(256, np.int64)
        self.stack_count = 1  # stack 0 is empty

    def start_chunk(self, frame_type: int) -> None:
        self.frame_type = frame_type
        self.chunk += 1
        self.strings, self.symbols, self.classes, self.methods = Pool(), Pool(), Pool(), Pool()
        self.frame_types, self.states, self.stacks = Pool(), Pool(), Pool()

    def finish(self) -> tuple[Strings, Records, Stacks]:
        keys = self.frames.keys()
        self.limits.check("max_inflated_bytes", FRAME.itemsize * len(keys), "bytes of frames")
        frames = np.zeros(len(keys), FRAME)
        frames["function"], frames["inlined"] = keys >> 32, keys & 1
        frames["line"] = keys >> 1 & 0x7FFFFFFF
        offsets = backing(self.offsets)[: self.stack_count + 1]
        calls = backing(self.calls)[: self.offsets[self.stack_count]]
        return self.names.strings(), frames, Stacks(calls, offsets)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def define(self, role: i32, id: u64) -> i32:
        """Keep the constant that the reader has just read."""
        slots: cython.pointer[u64] = self.reader.slots
        if role == layout.STACKS:
            self.stacks.define(id, slots[layout.FRAMES], 0)
        elif role == layout.METHODS:
            self.methods.define(id, slots[layout.NAME], slots[layout.OWNER])
        elif role == layout.CLASSES:
            self.classes.define(id, slots[layout.NAME], 0)
        elif role == layout.SYMBOLS:
            self.symbols.define(id, slots[layout.TEXT], 0)
        elif role == layout.STRINGS:
            self.strings.define(id, slots[layout.TEXT], 0)
        elif role == layout.FRAME_TYPES:
            self.frame_types.define(id, slots[layout.TEXT], 0)
        elif role == layout.STATES:
            self.states.define(id, slots[layout.TEXT], 0)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def stack(self, id: u64) -> i32:
        """The stack's index; that of the empty stack if the chunk has no such id."""
        position: i32 = self.stacks.ids.find(id)
        if position < 0 or self.stacks.constants[position].value == 0:
            return 0
        if self.stacks.constants[position].resolved >= 0:
            return self.stacks.constants[position].resolved
        self.reader.at = self.stacks.constants[position].value
        depth: i64 = self.reader.count()
        root: i64 = self.offsets[self.stack_count]
        end: i64 = root + depth
        if depth > self.max_depth or 4 * end > self.max_bytes or end > self.calls.shape[0]:
            with cython.gil:
                self.limits.check("max_stack_depth", depth, "frames in a stack")
                self.limits.check("max_inflated_bytes", 4 * end, "bytes of stacks")
                self.calls = grown(self.calls, end)
        if self.stack_count + 1 == self.offsets.shape[0]:
            with cython.gil:
                self.offsets = grown(self.offsets)
        index: i64
        for index in range(end - 1, root - 1, -1):  # the leaf comes first
            self.calls[index] = self._cached_frame()
        self.stacks.constants[position].resolved = self.stack_count
        self.stack_count += 1
        self.offsets[self.stack_count] = end
        return self.stack_count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def state(self, id: u64) -> i32:
        return self._text_of(self.states, id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def text(self, offset: i64) -> i32:
        self.reader.text_size = 0
        self._append_string(offset)
        return self._intern()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _cached_frame(self) -> i32:
        start: i64 = self.reader.at
        varints: i32 = self.reader.types[self.frame_type].varints
        self.reader.skip_varints(varints)
        size: i64 = self.reader.at - start
        if not 0 < size <= 16 or start + 16 > self.reader.end:
            self.reader.at = start
            return self._frame()
        # No varint continues into the zeros that pad it, so equal words are equal frames.
        low: u64 = load64(cython.address(self.reader.data[start]))
        high: u64 = load64(cython.address(self.reader.data[start + 8]))
        low &= _ALL_BITS >> 8 * max(8 - size, 0)
        high &= _ALL_BITS >> 8 * (16 - size) if size > 8 else 0
        slot: u64 = fold(low ^ high * _MIXER, _MIXER) & self.seen.shape[0] - 1
        if (
            self.seen[slot].low != low
            or self.seen[slot].high != high
            or self.seen[slot].chunk != self.chunk
        ):
            self.reader.at = start
            self.seen[slot].frame = self._frame()
            self.seen[slot].low, self.seen[slot].high, self.seen[slot].chunk = low, high, self.chunk
        return self.seen[slot].frame

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _frame(self) -> i32:
        slots: cython.pointer[u64] = self.reader.slots
        slots[layout.METHOD] = slots[layout.LINE] = slots[layout.FRAME_TYPE] = 0
        self.reader.read(self.frame_type, 0)
        name: u64 = self._method(slots[layout.METHOD])
        line: u64 = max(cython.cast(i32, slots[layout.LINE]), 0)
        inlined: u64 = self._text_of(self.frame_types, slots[layout.FRAME_TYPE]) == self.inlined
        return self.frames.add(name << 32 | line << 1 | inlined)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _method(self, id: u64) -> i32:
        """Its name, as `java/util/Arrays.copyOf`. Native code has its library for a class."""
        position: i32 = self.methods.ids.find(id)
        if position < 0:
            return _UNKNOWN
        if self.methods.constants[position].resolved < 0:
            self.reader.text_size = 0
            owner: i32 = self.classes.ids.find(self.methods.constants[position].owner)
            if owner >= 0:
                self._append_symbol(self.classes.constants[owner].value)
            if self.reader.text_size:
                self.reader.append(ord("."))
            self._append_symbol(self.methods.constants[position].value)
            self.methods.constants[position].resolved = self._intern() or _UNKNOWN
        return self.methods.constants[position].resolved

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _text_of(self, pool: Pool, id: u64) -> i32:
        position: i32 = pool.ids.find(id)
        if position < 0:
            return 0
        if pool.constants[position].resolved < 0:
            pool.constants[position].resolved = self.text(pool.constants[position].value)
        return pool.constants[position].resolved

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _append_symbol(self, id: u64) -> i32:
        position: i32 = self.symbols.ids.find(id)
        return self._append_string(self.symbols.constants[position].value) if position >= 0 else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _append_string(self, offset: i64) -> i32:
        """Leaves the reader where it was. An offset of 0 is a field that the type lacks."""
        resume: i64 = self.reader.at
        self.reader.at = offset
        if offset and self.reader.read_string(True):
            position: i32 = self.strings.ids.find(self.reader.number)
            if position >= 0:
                self.reader.at = self.strings.constants[position].value
                self.reader.read_string(True)
        self.reader.at = resume
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def _intern(self) -> i32:
        # Many methods can share one long class name, so a small file can ask for much text.
        self.text_bytes += self.reader.text_size
        if self.text_bytes > self.max_bytes:
            with cython.gil:
                self.limits.check("max_inflated_bytes", self.text_bytes, "bytes of names")
        return self.names.add(cython.address(self.reader.text[0]), self.reader.text_size)
