"""Memrefs as XeGPU sees them: a memory space, a flat buffer, an offset and strides."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.building import Index, LeftAlone
from workbench.passes.slm_limits import is_shared_space

SHARED_SPACE = 3
_GLOBAL_SPACE = re.compile(r"None|[01]( : i\d+)?|#.*<(global|CrossWorkgroup|StorageBuffer)>")
_PRIVATE_SPACE = re.compile(r"5( : i\d+)?|#.*<private>")
_XEGPU_ELEMENT = re.compile(r"[su]?i(1|8|16|32|64)|i4|b?f16|t?f32|f64")
_SAME_ELEMENTS = (
    "memref.subview",
    "memref.expand_shape",
    "memref.collapse_shape",
    "memref.transpose",
    "memref.cast",
)


def is_shared(memref: Any) -> bool:
    return is_shared_space(str(memref.type.memory_space))


def is_private_space(memref: Any) -> bool:
    return bool(_PRIVATE_SPACE.fullmatch(str(memref.type.memory_space)))


def xegpu_holds(element: Any) -> bool:
    return bool(_XEGPU_ELEMENT.fullmatch(str(element)))


def is_whole_bytes(element: Any) -> bool:
    return isinstance(element, ir.IndexType) or element.width in (8, 16, 32, 64)


def stored_type(element: Any) -> Any:
    """The element type, or else the integer type of its width, that XeGPU moves it as."""
    if xegpu_holds(element):
        return element
    if isinstance(element, ir.IndexType):
        return ir.IntegerType.get_signless(64)
    if isinstance(element, ir.FloatType) and element.width == 8:
        return ir.IntegerType.get_signless(8)
    raise LeftAlone(f"XeGPU cannot load or store elements of type {element}")


def require_addressable(memref: Any) -> None:
    """Raises `LeftAlone` unless XeGPU can reach the memref's elements by offsets."""
    type_ = memref.type
    if isinstance(type_, ir.RankedTensorType | ir.UnrankedTensorType):
        raise LeftAlone("a tensor has no address; bufferize first, with one-shot-bufferize")
    if not isinstance(type_, ir.MemRefType):
        raise LeftAlone(f"{type_} is not a ranked memref")
    if not is_shared(memref) and not _GLOBAL_SPACE.fullmatch(str(type_.memory_space)):
        raise LeftAlone(f"memory space {type_.memory_space} is neither global nor shared local")
    if stored_type(type_.element_type) != type_.element_type and is_shared(memref):
        raise LeftAlone(f"XeGPU cannot reach {type_.element_type} elements in shared local memory")
    try:
        type_.get_strides_and_offset()
    except RuntimeError:
        raise LeftAlone(f"the layout of {type_} has no strides") from None


def viewed_buffer(memref: Any) -> Any:
    """The memref that this one is a view of, through any chain of views."""
    while build.producer_name(memref) in _SAME_ELEMENTS:
        source = build.producer(memref).operands[0]
        if not isinstance(source.type, ir.MemRefType):
            break
        memref = source
    return memref


def _known(number: int) -> int | None:
    return None if number == ir.ShapedType.get_dynamic_size() else number


def static_strides(memref: Any) -> tuple[list[int | None], int | None]:
    """The strides and the offset that the type states."""
    strides, offset = memref.type.get_strides_and_offset()
    return [_known(stride) for stride in strides], _known(offset)


def layout_of(memref: Any) -> list[int | None]:
    """The offset, the sizes and the strides, as far as the type states them."""
    strides, offset = static_strides(memref)
    return [offset, *map(_known, memref.type.shape), *strides]


def size_of(memref: Any, axis: int) -> Index:
    size = _known(memref.type.shape[axis])
    if size is None:
        return build.emit("memref.dim", [memref, build.index_value(axis)], ir.IndexType.get())
    return size


def is_dense(type_: Any) -> bool:
    return bool(type_.layout == ir.AffineMapAttr.get(ir.AffineMap.get_identity(type_.rank)))


@dataclass(frozen=True)
class FlatView:
    """Element `i` of a memref is element `offset + sum(i * strides)` of its flat buffer."""

    memref: Any
    offset: Index
    sizes: list[Index]
    strides: list[Index]

    @classmethod
    def of(cls, memref: Any) -> "FlatView":
        type_ = memref.type
        numbers: list[Index] = layout_of(memref)
        if None in numbers:
            base = ir.MemRefType.get([], type_.element_type, memory_space=type_.memory_space)
            types = [base] + [ir.IndexType.get()] * len(numbers)
            _, *read = ir.Operation.create(
                "memref.extract_strided_metadata", types, [memref]
            ).results
            numbers = [value if n is None else n for n, value in zip(numbers, read, strict=True)]
        return cls(memref, numbers[0], numbers[1 : 1 + type_.rank], numbers[1 + type_.rank :])

    def position(self, indices: list[Index]) -> Index:
        return build.add(self.offset, *map(build.multiply, indices, self.strides))

    def flat(self) -> Any:
        """The buffer as a 1-D memref in space 0 or 3, or as an address where XeGPU needs one."""
        buffer = viewed_buffer(self.memref)
        if not xegpu_holds(buffer.type.element_type):
            return self.address()
        if not is_dense(buffer.type):
            buffer = _flattened(self.memref, self._reach())
        elif buffer.type.rank != 1:
            sizes = self.sizes
            if buffer != self.memref:
                sizes = [size_of(buffer, axis) for axis in range(buffer.type.rank)]
            buffer = _flattened(buffer, reduce(build.multiply, sizes, 1))
        return in_xegpu_space(buffer)

    def address(self) -> Any:
        """Of the buffer's first element, which must be in global memory."""
        buffer, index = viewed_buffer(self.memref), ir.IndexType.get()
        address = build.emit("memref.extract_aligned_pointer_as_index", [buffer], index)
        return build.emit("arith.index_cast", [address], ir.IntegerType.get_signless(64))

    def _reach(self) -> Index:
        """One past the furthest element of the view."""
        terms = [
            build.multiply(build.add(size, -1), stride)
            for size, stride in zip(self.sizes, self.strides, strict=True)
        ]
        forwards = [
            max(term, 0) if isinstance(term, int) else build.binary("arith.maxsi", term, 0)
            for term in terms
        ]
        return build.add(self.offset, *forwards, 1)


def _flattened(memref: Any, size: Index) -> Any:
    sizes, static_sizes = build.mixed_indices([size])
    type_ = memref.type
    flat = ir.MemRefType.get(list(static_sizes), type_.element_type, None, type_.memory_space)
    return build.emit_grouped(
        "memref.reinterpret_cast",
        [[memref], [], sizes, []],
        flat,
        static_offsets=build.i64_array([0]),
        static_sizes=static_sizes,
        static_strides=build.i64_array([1]),
    )


def in_xegpu_space(memref: Any) -> Any:
    """XeGPU's descriptors know shared local memory only as 3, and global memory only as none."""
    type_ = memref.type
    space = build.i64(SHARED_SPACE) if is_shared(memref) else None
    wanted = ir.MemRefType.get(type_.shape, type_.element_type, type_.layout, space)
    return memref if wanted == type_ else build.emit("memref.memory_space_cast", [memref], wanted)


def last_plane(memref: Any, leading: list[Index]) -> Any:
    """The view of the last two dimensions, at those indices of the others."""
    if not leading:
        return memref
    type_, dynamic = memref.type, ir.ShapedType.get_dynamic_size()
    strides, offset = type_.get_strides_and_offset()
    if offset != dynamic:
        moves = [
            (i, n)
            for i, n in zip(leading, strides, strict=False)
            if not (isinstance(i, int) and i == 0)
        ]
        is_known = all(isinstance(i, int) and n != dynamic for i, n in moves)
        offset = offset + sum(i * n for i, n in moves) if is_known else dynamic
    layout = ir.StridedLayoutAttr.get(offset, strides[-2:])
    plane = ir.MemRefType.get(type_.shape[-2:], type_.element_type, layout, type_.memory_space)
    starts, static_starts = build.mixed_indices([*leading, 0, 0])
    kept = [size_of(memref, axis) for axis in range(len(leading), type_.rank)]
    sizes, static_sizes = build.mixed_indices([1] * len(leading) + kept)
    return build.emit_grouped(
        "memref.subview",
        [[memref], starts, sizes, []],
        plane,
        static_offsets=static_starts,
        static_sizes=static_sizes,
        static_strides=build.i64_array([1] * type_.rank),
    )
