"""Values as they cross a function boundary that was converted to the llvm dialect."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.place import MemRef, Place, space_of, storage_dtype
from workbench.interpreter.result import Buffer
from workbench.interpreter.site import Site
from workbench.interpreter.values import Aggregate, Undefined, cause_of, rearranged, split
from workbench.ir.types import IntegerType, MemRefType, Type, VectorType, dtype_of, element_of

_INT64 = np.dtype(np.int64)


def to_llvm(op: Site, value: Any, type_: Type) -> Any:
    """A memref as its descriptor, and an n-D vector as nested arrays of rows."""
    if isinstance(type_, MemRefType):
        if type_.shape is not None:
            return value.descriptor()
        words = np.array(list(_leaves(value.descriptor())), np.int64)
        buffer = Buffer("a memref descriptor", words.shape, "i64", line=op.line)
        allocation = op.machine.memory.allocate(op, buffer, _INT64)
        allocation.fill(words)
        return Aggregate((np.int64(len(value.sizes)), np.int64(allocation.base)), (0, 0))
    if isinstance(type_, VectorType):
        return _rows(value, len(type_.shape)) if type_.shape else _each(value, (..., None))
    return value


def from_llvm(op: Site, value: Any, type_: Type) -> Any:
    """The reverse of `to_llvm`."""
    if isinstance(type_, MemRefType):
        if type_.shape is None:
            rank, address = (op.defined(item) for item in value.items)
            return unranked_memref(op, rank, address, storage_dtype(type_), space_of(type_.space))
        _, address, offset, *rest = map(op.defined, [None, *list(_leaves(value))[1:]])
        rank = len(type_.shape)
        return MemRef.of(type_, address, offset, rest[:rank], rest[rank:])
    if isinstance(type_, VectorType):
        return _joined(value, len(type_.shape)) if type_.shape else _each(value, (..., 0))
    return value


def unranked_memref(
    op: Site, rank: Any, address: Any, dtype: np.dtype[Any], space: str | None = None
) -> MemRef:
    """From the address of a ranked descriptor in memory."""
    rank = op.uniform(rank)
    words = op.load(Place(op.uniform(address), _INT64, 1, shape=(2 + 2 * rank,), strides=(1,)))
    base, offset, *rest = op.defined(words, 1).tolist()
    return MemRef(base, offset, tuple(rest[:rank]), tuple(rest[rank:]), dtype, space)


def passed(
    op: Site, values: Sequence[Any], types: Sequence[Type], parameters: Sequence[Type]
) -> list[Any]:
    """The arguments for a function whose parameters may have been converted from `types`."""
    if list(types) == list(parameters):
        return list(values)
    bare = len(types) == len(parameters)
    words: list[Any] = []
    for value, type_ in zip(values, types, strict=True):
        wanted = parameters[min(len(words), len(parameters) - 1)] if parameters else type_
        if isinstance(wanted, MemRefType) or wanted == type_:
            words.append(value)
        elif isinstance(type_, MemRefType) and value.cell and value.cell[-1].bit_count() > 1:
            op.unsupported(f"LLVM pads the vectors in {type_} to a power of two")
        elif isinstance(type_, MemRefType) and bare:
            words.append(np.int64(0) + value.address + value.offset * value.dtype.itemsize)
        elif isinstance(type_, MemRefType):
            words += _leaves(to_llvm(op, value, type_))
        else:
            words.append(to_llvm(op, value, type_) if wanted.text.startswith("!llvm") else value)
    if len(words) != len(parameters):
        listed = ", ".join(map(str, types))
        op.unsupported(f"the function's parameters no longer match the arguments ({listed})")
    return [retyped(word, parameter) for word, parameter in zip(words, parameters, strict=True)]


def received(op: Site, words: Sequence[Any], types: Sequence[Type]) -> list[Any]:
    """The values of `types`, from arguments in which each descriptor is spelled out."""
    rest, values = iter(words), []
    for type_ in types:
        value = next(rest)
        if isinstance(type_, MemRefType) and not isinstance(value, MemRef):
            count = 1 if type_.shape is None else 2 + 2 * len(type_.shape)
            items = (value, *(next(rest) for _ in range(count)))
            value = from_llvm(op, Aggregate(items, (0,) * len(items)), type_)
        values.append(value)
    return values


def retyped(value: Any, type_: Type) -> Any:
    """After a conversion that changed only how a number is spelled: index to i32, f8 to i8."""
    if isinstance(value, Undefined):
        return Undefined(retyped(value.data, type_), value.where, value.cause)
    if not isinstance(value, np.ndarray | np.generic) or type_.text.startswith("!"):
        return value
    dtype = dtype_of(type_)
    if dtype == value.dtype:
        return value
    integers = (value.dtype.kind in "iub") + isinstance(element_of(type_), IntegerType)
    same_bits = integers == 1 and dtype.itemsize == value.dtype.itemsize
    return value.view(dtype) if same_bits else value.astype(dtype, copy=False)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Aggregate):
        for item in value.items:
            yield from _leaves(item)
    else:
        yield value


def _each(value: Any, index: tuple[Any, ...]) -> Any:
    return rearranged(value, lambda array: np.asarray(array)[index][()])


def _rows(value: Any, rank: int) -> Any:
    if rank == 1:
        return value
    count, inner = np.shape(split(value)[0])[-rank], (slice(None),) * (rank - 1)
    rows = tuple(_rows(_each(value, (..., row, *inner)), rank - 1) for row in range(count))
    return Aggregate(rows, (int(rank == 2),) * count)


def _joined(value: Any, rank: int) -> Any:
    if not isinstance(value, Aggregate):
        return value
    rows = [_joined(item, rank - 1) for item in value.items]
    parts = [split(row) for row in rows]
    data = np.stack(np.broadcast_arrays(*(part[0] for part in parts)), -rank)
    cause = cause_of(*rows)
    if cause is None:
        return data
    shape = np.delete(data.shape, -rank)
    where = [np.broadcast_to(False if part[1] is None else part[1], shape) for part in parts]
    return Undefined(data, np.stack(where, -rank), cause)
