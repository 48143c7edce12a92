"""Addresses, loads and stores, atomics and the stack."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.layout import DataLayout, layout_of, plain_type
from workbench.interpreter.dialects.vector.memory import packed_positions
from workbench.interpreter.dialects.vector.ops import bits_as
from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.kernels import allocate_scoped
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory import access, atomics, spills
from workbench.interpreter.memory.alignment import aligned, check_alignment
from workbench.interpreter.memory.place import Place, as_index
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import Aggregate, expand, rank_of, select
from workbench.ir.flags import promises_of
from workbench.ir.gpu_types import space_of
from workbench.ir.model import Op
from workbench.ir.syntax import integers_in
from workbench.ir.types import IntegerType, MemRefType, Type, dtype_of, element_of

_BIT, _BYTE = IntegerType("i1", 1), IntegerType("i8", 8)
_DYNAMIC_INDEX = -(2**31)


def _space_number(pointer: Type) -> int | None:
    return next(iter(integers_in(element_of(pointer).text)), None)


def space_claimed(pointer: Type) -> str | None:
    return space_of(_space_number(pointer))


def _space(op: Site, position: int) -> str | None:
    return space_claimed(op.operand_types[position])


def raw_memref_type(size: int, space: Any, element: Type = _BYTE) -> MemRefType:
    return MemRefType(f"memref<{size}x{element}>", (size,), element, (1,), 0, space)


def address_steps(op: Op) -> tuple[int, list[int]]:
    """The bytes that a `getelementptr` always adds, and those for each of its dynamic indices."""
    layout, fixed, scales = layout_of(op.attributes["elem_type"]), 0, []
    for depth, index in enumerate(op.attributes["rawConstantIndices"]):
        known = 0 if index == _DYNAMIC_INDEX else index
        if depth and layout.leaf:
            layout, offset = layout_of(layout.leaf.element), known * layout.dtype.itemsize
        else:
            layout, offset = layout.field(known) if depth else (layout, known * layout.size)
        fixed += offset
        scales += [layout.size] * (index == _DYNAMIC_INDEX)
    return fixed, scales


@prepare("llvm.getelementptr")
def getelementptr(op: Site) -> Meaning:
    add = _address_adder(op)
    if "nuw" not in promises_of(op.ir):
        return add
    steps = op.attributes["rawConstantIndices"]
    is_backward = np.bool_(any(_DYNAMIC_INDEX < step < 0 for step in steps))
    extra = [rank_of(op.type) - rank_of(type_) for type_ in op.operand_types[1:]]

    def run(base: Any, *indices: Any) -> Any:
        wraps = is_backward
        for index, axes in zip(indices, extra, strict=True):
            wraps = wraps | expand(index < 0, axes)
        if wraps is np.False_ or op.machine.find_first(wraps, rank_of(op.type)) is None:
            return add(base, *indices)
        cause = op.describe("out-of-bounds", "is marked nuw, so its negative index gives poison")
        return op.machine.mark_undefined(add(base, *indices), wraps, cause)

    return run


def _address_adder(op: Site) -> Meaning:
    fixed, sizes = address_steps(op.ir)
    scales = list(map(np.int64, sizes))
    if len(scales) == 1 and not fixed and not rank_of(op.type):
        return lambda base, index: base + index * scales[0]
    extra = [rank_of(op.type) - rank_of(type_) for type_ in op.operand_types]

    def run(*operands: Any) -> Any:
        address, *indices = map(expand, operands, extra)
        return sum((i * scale for i, scale in zip(indices, scales, strict=True)), address + fixed)

    return run


@prepare("llvm.alloca", effects=True)
def alloca(op: Site) -> Meaning:
    each, space = layout_of(op.attributes["elem_type"]).size, _space_number(op.type)

    def run(count: Any) -> Any:
        size = op.uniform(count, "the size") * each
        type_ = raw_memref_type(size, space)
        return np.int64(allocate_scoped(op, op.ir, op.ir.results[0].name, type_, [size]).address)

    return run


@define("llvm.intr.stacksave", effects=True)
def stacksave(op: Site) -> Any:
    return np.int64(len(op.machine.stack))


@define("llvm.intr.stackrestore")
def stackrestore(op: Site, depth: Any) -> None:
    if op.machine.mask is None:  # else other threads may still need theirs
        op.machine.unwind(op.uniform(depth), op)


def _row(address: Any, type_: Any, space: str | None) -> Place:
    return Place(address, dtype_of(type_), shape=type_.shape, strides=(1,), space=space)


def _packed_bytes(type_: Any) -> Any:
    """For a vector of elements that are not whole bytes, the bytes that hold its bits."""
    if rank_of(type_) and width_of(type_) not in (8, 16, 32, 64):
        return plain_type(Type(f"vector<{-(-type_.shape[0] * width_of(type_) // 8)}xi8>"))
    return None


def loader(op: Site, layout: DataLayout, space: str | None) -> Callable[[Any], Any]:
    leaf = layout.leaf
    if not leaf:
        loaders = {field: loader(op, field, space) for field in layout.fields}
        return lambda address: layout.assembled(
            lambda field, index: loaders[field](op.defined(address) + layout.field(index)[1])
        )
    if not layout.rank:
        return lambda address: op.load(Place(op.defined(address), layout.dtype, space=space))
    if not (packed := _packed_bytes(leaf)):
        return lambda address: spills.load(op, _row(op.defined(address), leaf, space))
    width, count = width_of(leaf), leaf.shape[0]

    def unpacked(address: Any) -> Any:
        digits = bits_as(op.load(_row(op.defined(address), packed, space)), packed, _BIT)
        return bits_as(move_elements(lambda x: x[..., : count * width], digits), _BIT, leaf)

    return unpacked


def storer(op: Site, layout: DataLayout, space: str | None) -> Callable[[Any, Any], None]:
    leaf = layout.leaf
    if leaf and not layout.rank:
        return lambda value, at: op.store(Place(op.defined(at), layout.dtype, space=space), value)
    storers = {field: storer(op, field, space) for field in layout.fields}
    packed = _packed_bytes(leaf)

    def in_whole_bytes(digits: Any) -> Any:
        return np.pad(digits, [(0, 0)] * (digits.ndim - 1) + [(0, -digits.shape[-1] % 8)])

    def store(value: Any, address: Any) -> None:
        address = op.defined(address)
        if packed:
            value = bits_as(move_elements(in_whole_bytes, bits_as(value, leaf, _BIT)), _BIT, packed)
        if leaf:
            return spills.store(op, _row(address, packed or leaf, space), value)
        for index, item in enumerate(value.items):
            field, offset = layout.field(index)
            storers[field](item, address + offset)

    return store


def _aligned_address(op: Site, address: Any) -> Any:
    address = op.defined(address)
    if (alignment := op.attributes.get("alignment", 1)) > 1:
        check_alignment(op, address, alignment)
    return address


@prepare("llvm.load", effects=True, carries=True)
def load(op: Site) -> Meaning:
    read = loader(op, layout_of(op.type), _space(op, 0))
    return lambda address: read(_aligned_address(op, address))


@prepare("llvm.store", effects=True, carries=True)
def store(op: Site) -> Meaning:
    write = storer(op, layout_of(op.operand_types[0]), _space(op, 1))
    return lambda value, address: write(value, _aligned_address(op, address))


def _masked_place(op: Site, position: int, address: Any, mask: Any, type_: Type) -> Place:
    type_, space = plain_type(type_), _space(op, position)
    if rank_of(op.operand_types[position]):
        each = Place(op.defined(address, 1, mask), dtype_of(type_), rank=1, space=space)
        return aligned(op, each, mask)
    if op.name.endswith(("expandload", "compressstore")):
        address = expand(op.defined(address), 1)
        return Place(address, dtype_of(type_), packed_positions(mask), 1, space=space)
    return aligned(op, _row(op.defined(address), type_, space), mask)


@define(
    *(f"llvm.intr.masked.{name}" for name in ("load", "gather", "expandload")),
    effects=True,
    carries=True,
)
def masked_load(op: Site, address: Any, mask: Any, *passthru: Any) -> Any:
    mask = op.defined(mask, 1)
    value = spills.load(op, _masked_place(op, 0, address, mask, op.type), mask, *passthru)
    if passthru or mask.all():
        return value
    return select(mask, value, op.undefined(np.zeros(op.type.shape, layout_of(op.type).dtype)), 0)


@define(*(f"llvm.intr.masked.{n}" for n in ("store", "scatter", "compressstore")), carries=True)
def masked_store(op: Site, value: Any, address: Any, mask: Any) -> None:
    mask = op.defined(mask, 1)
    spills.store(op, _masked_place(op, 1, address, mask, op.operand_types[0]), value, mask)


def _columns(op: Site, address: Any, stride: Any, type_: Type) -> Place:
    rows, columns = op.attributes["rows"], op.attributes["columns"]
    numbers = np.arange(rows * columns)
    offsets = numbers // rows * expand(as_index(op.defined(stride)), 1) + numbers % rows
    return Place(expand(op.defined(address), 1), dtype_of(type_), offsets, 1)


@define("llvm.intr.matrix.column.major.load", effects=True)
def matrix_load(op: Site, address: Any, stride: Any) -> Any:
    return op.load(_columns(op, address, stride, op.type))


@define("llvm.intr.matrix.column.major.store", carries=True)
def matrix_store(op: Site, value: Any, address: Any, stride: Any) -> None:
    op.store(_columns(op, address, stride, op.operand_types[0]), value)


def byte_spans(op: Site, size: int, *addresses: Any, cut_at: Any = 0) -> list[Place]:
    """`size` bytes at each address, in the elements that the buffers have, where that fits.

    No element straddles the byte `cut_at`.
    """
    firsts = [int(np.ravel(address)[0]) for address in addresses]
    owners = [op.machine.memory.owner(first) for first in firsts]
    dtypes = [owner.data.dtype for owner in owners if owner and not owner.untyped]
    starts = (int(np.bitwise_or.reduce(each, axis=None)) for each in (*addresses, cut_at))
    unit = math.gcd(size, *starts, 16)
    dtype = next((d for d in dtypes if not unit % d.itemsize), np.dtype(f"u{min(unit, 4)}"))
    return [Place(at, dtype, shape=(size // dtype.itemsize,), strides=(1,)) for at in addresses]


def _size(op: Site, given: tuple[Any, ...]) -> int:
    size: int = op.uniform(op.defined(given[0]), "the size") if given else op.attributes["len"]
    if size < 0:
        op.fault("out-of-bounds", f"is given the size {size}")
    return size


@define("llvm.intr.memcpy", "llvm.intr.memcpy.inline", "llvm.intr.memmove")
def copy_bytes(op: Site, target: Any, source: Any, *size: Any) -> None:
    access.copy(op, *byte_spans(op, _size(op, size), op.defined(source), op.defined(target)))


@define("llvm.intr.memset", "llvm.intr.memset.inline")
def set_bytes(op: Site, target: Any, byte: Any, *size: Any) -> None:
    (place,) = byte_spans(op, _size(op, size), op.defined(target))
    pattern = np.repeat(
        np.asarray(op.defined(byte)).astype("u1")[..., None], place.dtype.itemsize, -1
    )
    op.store(place, pattern.view(place.dtype))


# In the order of llvm's AtomicBinOp, which the IR holds as a number.
_ATOMIC_KINDS: tuple[Meaning, ...] = (
    lambda old, new: new,
    np.add,
    np.subtract,
    np.bitwise_and,
    lambda old, new: ~(old & new),
    np.bitwise_or,
    np.bitwise_xor,
    np.maximum,
    np.minimum,
    atomics.on_unsigned(np.maximum),
    atomics.on_unsigned(np.minimum),
    np.add,
    np.subtract,
    np.fmax,
    np.fmin,
    atomics.on_unsigned(lambda old, new: np.where(old >= new, 0, old + 1)),
    atomics.on_unsigned(lambda old, new: np.where((old == 0) | (old > new), new, old - 1)),
    atomics.on_unsigned(lambda old, new: np.where(old >= new, old - new, old)),
    atomics.on_unsigned(lambda old, new: old - np.minimum(old, new)),
    floats.maximum,
    floats.minimum,
)


@define("llvm.atomicrmw", effects=True, rounds=True)
def atomicrmw(op: Site, address: Any, value: Any) -> Any:
    type_, space = plain_type(op.type), _space(op, 0)
    shape = getattr(type_, "shape", ())
    place = Place(address, dtype_of(type_), shape=shape, strides=(1,) * len(shape), space=space)
    return atomics.update(op, aligned(op, place), _ATOMIC_KINDS[op.attributes["bin_op"]], value)


@define("llvm.cmpxchg", effects=True)
def cmpxchg(op: Site, address: Any, expected: Any, new: Any) -> Aggregate:
    place = aligned(op, Place(address, new.dtype, space=_space(op, 0)))
    old = atomics.update(op, place, lambda old, a, b: np.where(old == a, b, old), expected, new)
    return Aggregate((old, old == expected), (0, 0))
