"""Moves one tile between a memref and a vector, by the messages that its memory allows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.building import Index
from workbench.passes.slm_limits import XE_BLOCK_2D_LIMITS, limit_for, message_size
from workbench.passes.xegpu import buffers, scattering
from workbench.passes.xegpu.kernels import SUBGROUP_SIZE
from workbench.passes.xegpu.linalg.structure import Span
from workbench.passes.xegpu.residues import Residues, element_bytes

_BLOCK_ROW_BYTES = 64
_BLOCK_ROWS = {"xegpu.load_nd": 32, "xegpu.store_nd": 8}
_CHUNK_SIZES = (8, 4, 3, 2)


class TileAccess(ABC):
    def __init__(self, memref: Any, spans: Sequence[Span]) -> None:
        self.memref = memref
        self.spans = spans
        self.shape = tuple(span.size for span in spans) or (1,)
        self.element = memref.type.element_type

    def read(self) -> Any:
        """The tile, in the memref's order, with zeros where it sticks out."""
        return filled_outside(self.spans, build.reshape(self._load(), self.shape), 0)

    @abstractmethod
    def _load(self) -> Any: ...

    @abstractmethod
    def write(self, tile: Any) -> None: ...

    def _zeros(self, shape: Sequence[int]) -> Any:
        return build.constant(0, build.vector_type(shape, self.element))

    def _joined(self, parts: list[Any]) -> Any:
        """The tile, from messages that hold its elements in order, the last perhaps with more."""
        whole = parts[0]
        if len(parts) > 1:
            whole = self._zeros([len(parts), *build.shape_of(whole)])
            for at, part in enumerate(parts):
                whole = build.insert(part, whole, [at])
        size, capacity = prod(self.shape), prod(build.shape_of(whole))
        if size == capacity:
            return whole
        return build.extract_slice(build.reshape(whole, [capacity]), [0], [size])

    def _split(self, tile: Any, count: int, shape: Sequence[int]) -> list[Any]:
        """The reverse of `_joined`."""
        size, capacity = prod(self.shape), count * prod(shape)
        if size < capacity:
            tile = build.insert_slice(build.reshape(tile, [size]), self._zeros([capacity]), [0])
        if count == 1:
            return [build.reshape(tile, shape)]
        whole = build.reshape(tile, [count, *shape])
        return [build.extract(whole, [at]) for at in range(count)]


def filled_outside(spans: Sequence[Span], tile: Any, fill: int) -> Any:
    """The tile, with `fill` where it sticks out."""
    if all(span.is_full for span in spans):
        return tile
    limits = [build.index_value(span.valid) for span in spans]
    inside = build.emit("vector.create_mask", limits, build.mask_type(build.shape_of(tile)))
    return build.emit("arith.select", [inside, tile, build.constant(fill, tile.type)], tile.type)


def access_to(memref: Any, spans: Sequence[Span]) -> TileAccess:
    element = str(memref.type.element_type)
    run = _contiguous_run(memref, spans)
    if not buffers.is_shared(memref):
        return _Blocks(memref, spans) if _Blocks.can_move(memref, spans) else _Chunks(memref, spans)
    whole = run == prod(span.size for span in spans)
    if whole and limit_for("block", 1).allows_type(element) and run % message_size("block") == 0:
        return _SharedBlocks(memref, spans)
    is_one_message = prod(span.size for span in spans) <= message_size("scattered")
    if limit_for("scattered", 2).allows_type(element) and not is_one_message:
        return _Chunks(memref, spans, next((n for n in _CHUNK_SIZES if run % n == 0), 1))
    return _Chunks(memref, spans)


def _contiguous_run(memref: Any, spans: Sequence[Span]) -> int:
    """How many elements of the tile are certainly neighbours in memory, and all present."""
    run = 1
    for span, stride in reversed(list(zip(spans, buffers.static_strides(memref)[0], strict=True))):
        if not span.is_full or (span.size > 1 and stride != run):
            break
        run *= span.size
    return run


class _Chunks(TileAccess):
    """Scattered messages of 32 lanes: one `create_tdesc`, and an `update_offset` for each other."""

    def __init__(self, memref: Any, spans: Sequence[Span], per_lane: int = 1) -> None:
        super().__init__(memref, spans)
        self.per_lane = per_lane
        self.lanes = message_size("scattered")
        self.message = (self.lanes, per_lane) if per_lane > 1 else (self.lanes,)

    @cached_property
    def _messages(self) -> list[tuple[Any, Any]]:
        """Each one's descriptor and mask."""
        size = prod(self.shape)
        count = -(-size // prod(self.message))
        numbers = np.arange(count * self.lanes).reshape(count, self.lanes) * self.per_lane
        # Past the end the first axis runs on, so that the last message keeps the pattern.
        indices = [numbers // prod(self.shape[axis + 1 :]) for axis in range(len(self.spans))]
        indices[1:] = [
            index % size for index, size in zip(indices[1:], self.shape[1:], strict=False)
        ]
        view = buffers.FlatView.of(self.memref)
        flat = view.flat()
        first = self._offsets([index[0] for index in indices], view)
        base = view.position([span.start for span in self.spans])
        start = scattering.descriptor(
            flat, scattering.shifted(first, base), self.element, self.per_lane
        )
        descriptors = [start]
        for at in range(1, count):
            moved = self._offsets([index[at] - index[0] for index in indices], view)
            descriptors.append(build.emit("xegpu.update_offset", [start, moved], start.type))
        masks = []
        for at in range(count):
            live = int((numbers[at] < size).sum())
            masks.append(self._mask(live, [index[at] for index in indices]))
        return list(zip(descriptors, masks, strict=True))

    def _offsets(self, indices: list[NDArray[Any]], view: buffers.FlatView) -> Any:
        known = np.zeros(self.lanes, np.int64)
        terms = []
        for index, stride in zip(indices, view.strides, strict=True):
            if isinstance(stride, int):
                known += index * stride
            elif index.any():
                scale = build.broadcast(stride, [self.lanes])
                terms.append(build.binary("arith.muli", _index_vector(index), scale))
        return build.combined("arith.addi", [_index_vector(known), *terms])

    @cached_property
    def _all_lanes(self) -> Any:
        return build.all_true([self.lanes])

    def _mask(self, live: int, indices: list[NDArray[Any]]) -> Any:
        conditions = [
            build.compare("slt", _index_vector(index), build.broadcast(span.valid, [self.lanes]))
            for index, span in zip(indices, self.spans, strict=True)
            if not span.is_full
        ]
        if live < self.lanes:
            sizes, type_ = build.i64_array([live]), build.mask_type([self.lanes])
            conditions.append(build.emit("vector.constant_mask", [], type_, mask_dim_sizes=sizes))
        return build.combined("arith.andi", conditions) if conditions else self._all_lanes

    def _load(self) -> Any:
        return self._joined(
            [scattering.load([at], mask, self.message, self.element) for at, mask in self._messages]
        )

    def write(self, tile: Any) -> None:
        parts = self._split(tile, len(self._messages), self.message)
        for part, (descriptor, mask) in zip(parts, self._messages, strict=True):
            scattering.store(part, [descriptor], mask)


def _index_vector(numbers: NDArray[Any]) -> Any:
    if np.array_equal(numbers, np.arange(len(numbers))):
        return build.step(len(numbers))
    type_ = build.vector_type(numbers.shape, ir.IndexType.get())
    value = ir.Attribute.parse(f"dense<{numbers.tolist()}> : {type_}")
    return build.emit("arith.constant", [], type_, value=value)


def _block_descriptor(memref: Any, shape: Sequence[int]) -> Any:
    space = "slm" if buffers.is_shared(memref) else "global"
    contents = "x".join(map(str, [*shape, memref.type.element_type]))
    encoding = f"#xegpu.block_tdesc_attr<memory_space = {space}>"
    type_ = ir.Type.parse(f"!xegpu.tensor_desc<{contents}, {encoding}>")
    sizes: list[Any] = []
    strides: list[Any] = []
    stated = {}
    if not memref.type.has_static_shape or None in buffers.static_strides(memref)[0]:
        view = buffers.FlatView.of(memref)
        sizes, stated["const_shape"] = build.mixed_indices(view.sizes)
        strides, stated["const_strides"] = build.mixed_indices(view.strides)
    groups = [[memref], [], sizes, strides]
    return build.emit_grouped("xegpu.create_nd_tdesc", groups, type_, **stated)


def _move_block(operands: list[Any], starts: Sequence[Index], result: Any = None) -> Any:
    if not all(isinstance(start, int) for start in starts):
        # Upstream's distribution to lanes misplaces offsets of which only some are static.
        starts = [build.index_value(start) for start in starts]
    dynamic, static = build.mixed_indices(starts)
    name = "xegpu.store_nd" if result is None else "xegpu.load_nd"
    return build.emit(name, operands + dynamic, result, const_offsets=static)


class _SharedBlocks(TileAccess):
    """The one block message that shared local memory allows, on the flattened buffer."""

    @cached_property
    def _messages(self) -> tuple[Any, list[Index]]:
        view, size = buffers.FlatView.of(self.memref), message_size("block")
        base = view.position([span.start for span in self.spans])
        starts = [build.add(base, at) for at in range(0, prod(self.shape), size)]
        return _block_descriptor(view.flat(), [size]), starts

    def _load(self) -> Any:
        descriptor, starts = self._messages
        type_ = build.vector_type([message_size("block")], self.element)
        return self._joined([_move_block([descriptor], [start], type_) for start in starts])

    def write(self, tile: Any) -> None:
        descriptor, starts = self._messages
        parts = self._split(tile, len(starts), [message_size("block")])
        for part, start in zip(parts, starts, strict=True):
            _move_block([part, descriptor], [start])


def _obeys_block_limits(memref: Any, spans: Sequence[Span]) -> bool:
    """Whether the IR proves that 2-D block accesses to the tile are defined on the target."""
    limits, size, residues = XE_BLOCK_2D_LIMITS, element_bytes(memref.type.element_type), Residues()
    rows, width = buffers.layout_of(memref)[len(spans) - 1 : len(spans) + 1]
    pitch = buffers.static_strides(memref)[0][-2]
    if (
        width is None
        or pitch is None
        or any(limits.broken_by_surface(rows, width * size, pitch * size))
    ):
        return False
    base = residues.bytes_to(memref, [span.start for span in spans[:-2]])
    columns = (residues.of(n) * size for n in (spans[-1].start, spans[-1].size))
    return base.is_multiple_of(limits.base_alignment) and all(
        column.is_multiple_of(limits.word_bytes) for column in columns
    )


class _Blocks(TileAccess):
    """Block messages to global memory. A 2-D descriptor's boundary check guards the edges."""

    def __init__(self, memref: Any, spans: Sequence[Span]) -> None:
        super().__init__(memref, spans)
        self.plane = self.shape[-2:]
        self._descriptors: dict[tuple[int, ...], Any] = {}

    @staticmethod
    def can_move(memref: Any, spans: Sequence[Span]) -> bool:
        element, strides = memref.type.element_type, buffers.static_strides(memref)[0]
        if not spans or strides[-1] != 1 or not buffers.xegpu_holds(element) or element.width < 8:
            return False
        if len(spans) == 1:
            return spans[0].is_full and spans[0].size % SUBGROUP_SIZE == 0
        return all(span.size == 1 for span in spans[:-2]) and _obeys_block_limits(memref, spans)

    def read(self) -> Any:
        """The boundary check gives the zeros."""
        return build.reshape(self._load(), self.shape)

    @cached_property
    def _source(self) -> Any:
        memref = buffers.in_xegpu_space(self.memref)
        return buffers.last_plane(memref, [span.start for span in self.spans[:-2]])

    def _blocks(self, name: str) -> Iterator[tuple[tuple[int, ...], tuple[int, ...], Any, Any]]:
        """Each block's origin in the tile, its shape, its descriptor and its origin in memory."""
        most = [_BLOCK_ROWS[name], _BLOCK_ROW_BYTES * 8 // self.element.width]
        if len(self.plane) == 1:
            most = [4 * SUBGROUP_SIZE]
        for origin in product(*map(range, [0, 0], self.plane, most)):
            shape = tuple(min(n - at, m) for n, at, m in zip(self.plane, origin, most, strict=True))
            if shape not in self._descriptors:
                self._descriptors[shape] = _block_descriptor(self._source, shape)
            starts = list(map(build.add, [span.start for span in self.spans[-2:]], origin))
            yield origin, shape, self._descriptors[shape], starts

    def _load(self) -> Any:
        parts = {
            origin: _move_block([descriptor], starts, build.vector_type(shape, self.element))
            for origin, shape, descriptor, starts in self._blocks("xegpu.load_nd")
        }
        return build.assembled(parts, self.plane)

    def write(self, tile: Any) -> None:
        tile = build.reshape(tile, self.plane)
        for origin, shape, descriptor, starts in self._blocks("xegpu.store_nd"):
            _move_block([build.extract_slice(tile, origin, shape), descriptor], starts)
