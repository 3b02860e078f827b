"""What tells apart the stacks that end at one node: their lines, addresses and inlining. Compiled.

The frames of a function are numbered from 0; that number is a frame's *variant*. A stack's
*detail* is the variant of each of its frames, root first, as LEB128 numbers, less trailing zeros.
With the node, which gives the functions, it gives every frame, in about a byte each.
"""

import cython
import numpy as np
from cython.cimports.emberline.model.interner import Interner
from cython.cimports.emberline.model.native import (
    BytePointer,
    ConstI32s,
    ConstI64s,
    ConstU8s,
    I32s,
    I64s,
    U8s,
    i32,
    i64,
    u8,
    u32,
)
from cython.cimports.emberline.tree.structs import ConstNodes

from emberline.model.columns import Int32s, Strings, grown, offsets_of
from emberline.model.profile import Stacks
from emberline.tree.frozen import FrozenTree


def number_variants(functions: Int32s, counts: Int32s) -> Int32s:
    """The variants of new frames of these functions. `counts[function]` is kept up to date."""
    function: ConstI32s = np.ascontiguousarray(functions)
    count: I32s = counts
    variants: I32s = np.empty(len(functions), np.int32)
    frame: i64
    for frame in range(function.shape[0]):
        variants[frame] = count[function[frame]]
        count[function[frame]] += 1
    return np.asarray(variants)


def split_stacks(
    stacks: Stacks, wanted: Int32s, functions: Int32s, variants: Int32s, details: Interner
) -> tuple[Stacks, Int32s]:
    """The wanted stacks as functions, and the id of each one's detail. Detail 0 must be empty."""
    frames: ConstI32s = stacks.frames
    starts: ConstI64s = stacks.offsets
    chosen: ConstI32s = wanted
    function: ConstI32s = functions
    variant: ConstI32s = variants
    depths = stacks.offsets[1:][wanted] - stacks.offsets[wanted]
    offsets = offsets_of(depths)
    out: I32s = np.empty(offsets[len(wanted)], np.int32)
    detail_ids: I32s = np.zeros(len(wanted), np.int32)
    detail: U8s = np.empty(5 * depths.max(initial=0) + 1, np.uint8)
    written: i64 = 0
    position: i64
    at: i64
    with cython.nogil:
        for position in range(chosen.shape[0]):
            size: i64 = 0
            for at in range(starts[chosen[position]], starts[chosen[position] + 1]):
                out[written] = function[frames[at]]
                written += 1
                size += _put(cython.address(detail[size]), variant[frames[at]])
            detail_ids[position] = _intern(details, cython.address(detail[0]), size)
    return Stacks(np.asarray(out), offsets), np.asarray(detail_ids)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put(out: cython.pointer[u8], number: u32) -> i64:
    size: i64 = 0
    while number >= 0x80:
        out[size] = number & 0x7F | 0x80
        number >>= 7
        size += 1
    out[size] = number
    return size + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def _intern(details: Interner, detail: BytePointer, size: i64) -> i32:
    while size > 0 and detail[size - 1] == 0:
        size -= 1
    return details.add(detail, size) if size > 0 else 0


@cython.final
@cython.cclass
class StackReader:
    """Gives the frames of a frozen tree's stacks. It only moves forward."""

    nodes: ConstNodes
    first_frames: ConstI32s  # by function; its frames follow one another, by variant
    data: ConstU8s
    offsets: ConstI64s
    node: i32
    depth: i32
    ends: I32s  # for each node on the way to `node`: where its subtree ends,
    bases: I32s  # and the first frame of its function
    frames: I32s

    def __init__(self, tree: FrozenTree, first_frames: Int32s, details: Strings) -> None:
        self.nodes = tree.nodes
        self.first_frames = first_frames
        self.data = details.data
        self.offsets = details.offsets
        self.node = self.depth = 0
        self.ends = np.empty(len(tree), np.int32)
        self.bases = np.empty(len(tree), np.int32)
        self.frames = np.empty(len(tree), np.int32)

    def expand(self, wanted: Int32s) -> Stacks:
        """The wanted stacks, whose ids must not descend."""
        chosen: ConstI32s = wanted
        offsets: I64s = np.zeros(len(wanted) + 1, np.int64)
        out: I32s = np.empty(16 * len(wanted), np.int32)
        position: i64
        level: i32
        with cython.nogil:
            for position in range(chosen.shape[0]):
                self._read(chosen[position])
                start: i64 = offsets[position]
                offsets[position + 1] = start + self.depth
                if start + self.depth > out.shape[0]:
                    with cython.gil:
                        out = grown(out, start + self.depth)
                for level in range(self.depth):
                    out[start + level] = self.frames[level]
        return Stacks(np.asarray(out)[: offsets[chosen.shape[0]]], np.asarray(offsets))

    def renumber(self, variants: Int32s, details: Interner) -> Int32s:
        """The id of every stack's detail, once frame f has the variant `variants[f]`."""
        variant: ConstI32s = variants
        detail_ids: I32s = np.empty(self.offsets.shape[0] - 1, np.int32)
        detail: U8s = np.empty(5 * self.frames.shape[0], np.uint8)
        stack: i32
        level: i32
        with cython.nogil:
            for stack in range(detail_ids.shape[0]):
                self._read(stack)
                size: i64 = 0
                for level in range(self.depth):
                    size += _put(cython.address(detail[size]), variant[self.frames[level]])
                detail_ids[stack] = _intern(details, cython.address(detail[0]), size)
        return np.asarray(detail_ids)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _read(self, stack: i32) -> cython.void:
        """Move on to the stack's node, and put its frames in `frames[:depth]`."""
        while self.nodes[self.node + 1].first_stack <= stack:
            self.node += 1
            while self.depth > 0 and self.ends[self.depth - 1] <= self.node:
                self.depth -= 1
            self.ends[self.depth] = self.node + self.nodes[self.node].subtree_size
            self.bases[self.depth] = self.first_frames[self.nodes[self.node].function]
            self.depth += 1
        at: i64 = self.offsets[stack]
        end: i64 = self.offsets[stack + 1]
        level: i32
        for level in range(self.depth):
            number: u32 = 0
            shift: i32 = 0
            while at < end:
                byte: u32 = self.data[at]
                at += 1
                number |= (byte & 0x7F) << shift
                if byte < 0x80:
                    break
                shift += 7
            self.frames[level] = self.bases[level] + number
