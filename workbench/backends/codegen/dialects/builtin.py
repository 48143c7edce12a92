"""`unrealized_conversion_cast`, which joins the lowered and unlowered parts of a stage."""

from collections.abc import Sequence
from itertools import islice
from math import prod
from typing import Any

from workbench.backends.codegen.cells import as_typed, leaves
from workbench.backends.codegen.emit import POINTER, Scalar, cast, integer, scalar, spelled
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import copy, lasting, owning
from workbench.backends.codegen.numbers import convert, from_parts, parts_of
from workbench.backends.codegen.pointers import advance, load, stack, store
from workbench.backends.codegen.regions import types_of
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unconverted,
    Unlowerable,
    count_of,
    held_as,
)
from workbench.ir.model import Op
from workbench.ir.types import ComplexType, FloatType, IntegerType, MemRefType, Type, VectorType


@lowers("builtin.unrealized_conversion_cast")
def conversion_cast(frame: Frame, op: Op, *operands: Any) -> list[Any]:
    types, wanted = tuple(types_of(op.operands)), tuple(types_of(op.results))
    if operands and isinstance(operands[0], Unconverted):
        types, operands = operands[0].types, operands[0].parts
    if types == wanted:
        return list(operands)
    if len(operands) == len(wanted) == 1:
        result = converted(operands[0], types[0], wanted[0])
        if result is not None:
            return [result]
    parts = tuple(lasting(part) if isinstance(part, Tile) else part for part in operands)
    return [Unconverted(types, parts)] * len(wanted)


def converted(value: Any, old: Type, new: Type) -> Any:
    """Between a type and the llvm dialect's form of it. Gives `None` for any other pair."""
    match value:
        case Scalar() if isinstance(old, ComplexType) and new.text.startswith("!llvm.struct"):
            return parts_of(value)
        case tuple() if isinstance(new, ComplexType):
            return from_parts(*value)
        case Scalar() if "index" in (old.text, new.text) and isinstance(new, IntegerType):
            return convert(value, held_as(new))
        case Scalar() if isinstance(new, IntegerType | FloatType):
            return (
                cast("bitcast", value, held_as(new))
                if spelled(held_as(new)) == spelled(value.type)
                else None
            )
        case Tile() if isinstance(new, VectorType):
            fits = held_as(new) == value.type and prod(new.shape) == count_of(value.shape).known
            return value.reshaped(new.shape) if fits else None
        case Tile() if new.text.startswith("!llvm.array"):
            return _rows(lasting(value))
        case StridedView() if new.text.startswith("!llvm.struct"):
            index = "i32" if "i32" in new.text else "i64"
            return descriptor_of(value, getattr(old, "shape", None) is not None, index)
        case StridedView() if isinstance(new, MemRefType) and held_as(new) == value.type:
            return as_typed(value, new)
        case tuple() if isinstance(new, MemRefType):
            return view_of(value, held_as(new), new)
        case tuple() if isinstance(new, VectorType):
            return _joined(value, new)
    return None


def _rows(tile: Tile) -> Any:
    if len(tile.shape) == 1:
        return tile

    def row(index: int) -> Tile:
        return tile.moved(tile.shape[1:], lambda point: [index, *point])

    return tuple(_rows(row(index)) for index in range(scalar(tile.shape[0]).known or 0))


def _joined(rows: Any, type_: VectorType) -> Tile:
    view = machine().buffer(type_.shape, held_as(type_))

    def fill(part: Any, start: Sequence[int]) -> None:
        if isinstance(part, Tile):
            return copy(part, view.window([*start, 0], part.shape))
        for index, inner in enumerate(part):
            fill(inner, [*start, index])

    fill(rows, [])
    return owning(view)


def descriptor_of(
    view: StridedView, ranked: bool = True, index_type: str = "i64"
) -> tuple[Any, ...]:
    offset, shape, strides = (
        tuple(convert(scalar(number), index_type) for number in numbers)
        for numbers in ([view.offset], view.shape, view.strides)
    )
    head = view.pointer, view.pointer, *offset
    if ranked:
        return (*head, shape, strides) if shape else head
    memory = stack(3 + 2 * len(shape), "i64")
    for index, word in enumerate(head + shape + strides):
        store(word, advance(memory, index, "i64"))
    return integer(len(shape)), memory


def view_of(descriptor: Sequence[Any], type_: str, declared: Type) -> StridedView:
    if len(descriptor) == 2:
        rank, memory = descriptor[0].known, descriptor[1]
        if rank is None:
            raise Unlowerable("the rank of a memref is known only at run time")
        words = [
            load(advance(memory, n, "i64"), "i64" if n > 1 else POINTER)
            for n in range(3 + 2 * rank)
        ]
        descriptor = (*words[:3], tuple(words[3 : 3 + rank]), tuple(words[3 + rank :]))
    _, pointer, offset, *arrays = descriptor
    (offset,), shape, strides = (
        tuple(convert(word, "i64") for word in words) for words in ([offset], *(arrays or ((), ())))
    )
    vector = getattr(getattr(declared, "element", None), "shape", None)
    view: StridedView = as_typed(
        StridedView(pointer, type_, shape, strides, offset, vector), declared
    )
    return view


def passed(values: Sequence[Any], types: Sequence[Type], parameters: Sequence[Type]) -> list[Any]:
    """The arguments for a function whose parameters may have been converted from `types`."""
    words: list[Any] = []
    for value, type_ in zip(values, types, strict=True):
        wanted = parameters[min(len(words), len(parameters) - 1)]
        if not isinstance(value, StridedView) or isinstance(wanted, MemRefType):
            result = value if wanted == type_ else converted(value, type_, wanted)
            words.append(value if result is None else result)
        elif len(types) == len(parameters):
            words.append(advance(value.pointer, value.offset, value.type))
        else:
            words += leaves(descriptor_of(value, getattr(type_, "shape", None) is not None))
    if len(words) != len(parameters):
        raise Unlowerable("its parameters no longer match the arguments")
    return [  # an index may have become an i32
        convert(word, held_as(type_)) if isinstance(type_, IntegerType) else word
        for word, type_ in zip(words, parameters, strict=True)
    ]


def received(words: Sequence[Any], types: Sequence[Type]) -> list[Any]:
    """The values of `types`, from arguments in which each descriptor may be spelled out."""
    rest, values = iter(words), []
    for type_ in types:
        value = next(rest)
        if isinstance(type_, MemRefType) and not isinstance(value, StridedView):
            parts: list[Any] = [value, next(rest)]
            if type_.shape is not None:
                parts += [next(rest), *(tuple(islice(rest, len(type_.shape))) for _ in range(2))]
            value = view_of(parts, held_as(type_), type_)
        values.append(value)
    return values
