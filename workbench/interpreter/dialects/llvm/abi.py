"""Values as they cross a function boundary that was converted to the llvm dialect."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.layout import field_texts, layout_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.memory.place import MemRef, Place, held_dtype
from workbench.interpreter.numeric.values import (
    Aggregate,
    Undefined,
    cause_of,
    from_parts,
    rearrange,
    retyped,
    split,
)
from workbench.ir.gpu_types import space_of
from workbench.ir.syntax import body_of, split_outside_brackets
from workbench.ir.types import (
    ComplexType,
    MemRefType,
    Type,
    VectorType,
)
from workbench.runs.result import Buffer

_INT64 = np.dtype(np.int64)


def to_llvm(op: Site, value: Any, source: Type, target: Type) -> Any:
    """A memref as its descriptor or a bare pointer, a complex number as a pair, and an n-D vector
    as nested arrays of rows."""
    if isinstance(source, MemRefType):
        if target.text.startswith("!llvm.ptr"):
            return np.int64(0) + value.address + value.offset * value.dtype.itemsize
        value = _descriptor(op, value, source)
        if "i32" not in target.text:
            return value
    elif not target.text.startswith("!llvm"):
        is_0d = isinstance(source, VectorType) and not source.shape and source != target
        return retyped(_each(value, (..., None)) if is_0d else value, target)
    elif isinstance(source, ComplexType):
        value = Aggregate(
            (propagate_undefined(np.real, value), propagate_undefined(np.imag, value)), (0, 0)
        )
    elif isinstance(source, VectorType):
        value = _rows(value, len(source.shape)) if source.shape else _each(value, (..., None))
    return layout_of(target).retyped(value)


def from_llvm(op: Site, value: Any, type_: Type) -> Any:
    """The reverse of `to_llvm`."""
    if isinstance(type_, MemRefType):
        return value if isinstance(value, MemRef) else _memref(op, value, type_)
    if isinstance(value, Aggregate) and isinstance(type_, ComplexType):
        return propagate_undefined(from_parts, *value.items)
    if isinstance(type_, VectorType):
        value = _joined(value, len(type_.shape)) if type_.shape else _each(value, (..., 0))
    return retyped(value, type_)


def _descriptor(op: Site, memref: MemRef, type_: MemRefType) -> Aggregate:
    if type_.shape is not None:
        return memref.descriptor()
    words = np.array(list(_leaves(memref.descriptor())), np.int64)
    buffer = Buffer("a memref descriptor", words.shape, "i64", line=op.line)
    allocation = op.machine.memory.allocate(op, buffer, _INT64)
    allocation.fill(words)
    allocation.heap = True  # a caller frees the one that a function returns
    return Aggregate((np.int64(len(memref.sizes)), np.int64(allocation.base)), (0, 0))


def _memref(op: Site, value: Any, type_: Any) -> MemRef:
    if not isinstance(value, Aggregate):
        if type_.shape is None or None in type_.shape:
            op.unsupported("a bare pointer says nothing of dynamic sizes")
        return MemRef.of(type_, op.defined(value), 0, type_.shape, type_.strides)
    if type_.shape is None:
        rank, address = (op.defined(item) for item in value.items)
        return unranked_memref(op, rank, address, held_dtype(type_.element), space_of(type_.space))
    address, offset, *rest = map(op.defined, list(_leaves(value))[1:])
    rank = len(type_.shape)
    return MemRef.of(type_, address, offset, rest[:rank], rest[rank:])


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
        elif isinstance(type_, MemRefType) and not bare:
            words += _leaves(_descriptor(op, value, type_))
        else:
            words.append(to_llvm(op, value, type_, wanted))
    if len(words) != len(parameters):
        listed = ", ".join(map(str, types))
        op.unsupported(f"the function's parameters no longer match the arguments ({listed})")
    return [retyped(word, parameter) for word, parameter in zip(words, parameters, strict=True)]


def received(op: Site, words: Sequence[Any], types: Sequence[Type]) -> list[Any]:
    """The values of `types`, from arguments in which each descriptor is spelled out."""
    rest, values = iter(words), []
    bare = len(words) == len(types)
    for type_ in types:
        value = next(rest)
        if isinstance(type_, MemRefType) and not bare and not isinstance(value, MemRef):
            count = 1 if type_.shape is None else 2 + 2 * len(type_.shape)
            items = (value, *(next(rest) for _ in range(count)))
            value = Aggregate(items, (0,) * len(items))
        values.append(from_llvm(op, value, type_))
    return values


def packed(op: Site, values: Sequence[Any], types: Sequence[Type], struct: Type) -> Aggregate:
    """Several results, as the one struct that a function of the llvm dialect returns."""
    texts = field_texts(split_outside_brackets(body_of(struct.text))[-1])
    targets = [Type(text if text.startswith("!") else f"!llvm.{text}") for text in texts]
    items = [to_llvm(op, *triple) for triple in zip(values, types, targets, strict=True)]
    return layout_of(struct).assembled(lambda _, index: items[index])


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Aggregate):
        for item in value.items:
            yield from _leaves(item)
    else:
        yield value


def _each(value: Any, index: tuple[Any, ...]) -> Any:
    return rearrange(value, lambda array: np.asarray(array)[index][()])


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
