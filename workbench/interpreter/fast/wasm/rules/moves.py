"""Rules for ops that only rearrange values. Most of them take no code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.layout import DataLayout
from workbench.interpreter.fast.wasm.arrays import ArrayView, sizes_of
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, compare
from workbench.interpreter.fast.wasm.elements import NO_NOTES, size_of, width, wrap
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.arithmetic import map_elements
from workbench.interpreter.fast.wasm.rules.formulas import Computation, compute
from workbench.interpreter.fast.wasm.rules.views import describe, view_of
from workbench.interpreter.fast.wasm.values import (
    Descriptor,
    Held,
    Lanes,
    Record,
    form_of,
    leaves_of,
)
from workbench.interpreter.numeric.values import split
from workbench.ir.model import Op
from workbench.ir.types import IntegerType, MemRefType, TensorType, VectorType, element_of

_ALL_DATA = """shape_cast broadcast transpose from_elements to_elements extract_strided_slice
    insert_strided_slice shuffle interleave deinterleave"""


def _rearrange(count: int | None, e: Emitter, op: Op) -> list[Held]:
    """Runs the op's plain meaning on the addresses of its first `count` operands' elements."""
    sources = [e.arrays.lanes(e[value]) for value in op.operands[:count]]
    positions = e.indices(op.operands[len(sources) :])
    if any(isinstance(value.type, TensorType) for value in op.results):
        raise Unsuited
    if any(position.constant is None for position in positions):
        return [_at_dynamic_position(e, op, sources, positions)]
    moved = e.compiler.meanings[op](
        *(source.addresses for source in sources), *(np.int64(at.constant) for at in positions)
    )
    results: list[Held] = []
    for result in [moved] if len(op.results) == 1 else moved:
        addresses, is_poison = split(result)
        if is_poison is not None:
            addresses = np.where(
                is_poison, e.frame.poison(result.cause, sources[0].type), addresses
            )
        results.append(Lanes(np.asarray(addresses)[()], sources[0].type))
    return results


rule(*(f"vector.{name}" for name in _ALL_DATA.split()))(partial(_rearrange, None))
rule("llvm.intr.vector.extract", "llvm.intr.vector.insert")(partial(_rearrange, None))
rule("vector.extract", "llvm.extractelement")(partial(_rearrange, 1))
rule("vector.insert", "llvm.insertelement")(partial(_rearrange, 2))


def _at_dynamic_position(
    e: Emitter, op: Op, sources: list[Lanes], position: Sequence[Expr]
) -> Lanes:
    if op.name.startswith("vector."):
        position = e.mixed(op, "static_position", op.operands[len(sources) :])
    whole, *inserted = sources if op.name.startswith("llvm.") else sources[::-1]
    e.code.guard(
        *(compare("ge_u", at, size) for at, size in zip(position, whole.shape, strict=False))
    )
    if inserted:
        whole = e.arrays.gather(whole, e.frame.lanes(whole.shape, whole.type))
    array = e.arrays.array(whole)
    there = ArrayView(e.code.let(array.at(position)), array.strides[len(position) :], whole.type)
    part = inserted[0] if inserted else e.frame.lanes(whole.shape[len(position) :], whole.type)
    ends = (there, e.arrays.array(part))
    e.arrays.copy(*(ends if inserted else ends[::-1]), sizes_of(part))
    return whole if inserted else part


@rule("vector.bitcast", "llvm.bitcast")
def bitcast(e: Emitter, op: Op) -> Held:
    source, form = (form_of(value.type) for value in (op.operands[0], op.results[0]))
    if getattr(source, "shape", ()) == getattr(form, "shape", ()):
        computation = Computation(e.code, element_of(form))
        return map_elements(e, op, partial(compute, "arith.bitcast", computation))
    if any(width(element_of(each)) not in (8, 16, 32, 64) for each in (source, form)):
        raise Unsuited
    given = e.arrays.lanes(e[op.operands[0]])
    e.arrays.guard_notes(e.arrays.array(given), sizes_of(given), only_unset=False)
    result = e.frame.lanes(getattr(form, "shape", ()), element_of(form))
    same_bytes = result.addresses.min() + size_of(given.type) * np.arange(given.addresses.size)
    e.arrays.gather(given, Lanes(same_bytes.reshape(given.shape)[()], given.type))
    return result


@rule("llvm.intr.expect")
def first_operand(e: Emitter, op: Op) -> Held:
    held: Held = e[op.operands[0]]
    return held


@rule("llvm.freeze")
def freeze(e: Emitter, op: Op) -> Held:
    return map_elements(e, op, lambda x: replace(x, note=NO_NOTES * x.is_wide, cell=None))


@rule("llvm.extractvalue")
def extract_field(e: Emitter, op: Op) -> Held:
    held: Held = e[op.operands[0]]
    for index in op.attributes["position"]:
        assert isinstance(held, Record)
        held = held.fields[index]
    return held


@rule("llvm.insertvalue")
def insert_field(e: Emitter, op: Op) -> Held:
    def insert(whole: Any, position: Sequence[int]) -> Any:
        if not position:
            return e[op.operands[1]]
        fields = list(whole.fields)
        fields[position[0]] = insert(fields[position[0]], position[1:])
        return replace(whole, fields=tuple(fields))

    result: Held = insert(e[op.operands[0]], op.attributes["position"])
    return result


@rule("builtin.unrealized_conversion_cast")
def cast(e: Emitter, op: Op) -> Held:
    if len(op.operands) != 1 or len(op.results) != 1:
        raise Unsuited
    held, form = e[op.operands[0]], form_of(op.results[0].type)
    source = form_of(op.operands[0].type)
    if isinstance(source, IntegerType) and isinstance(form, IntegerType):
        value = e.arrays.scalar(held)
        if 1 in (source.width, form.width):
            raise Unsuited
        return replace(wrap(value, form), note=value.note)
    if isinstance(source, MemRefType) and _is_descriptor(form, source):
        _, address, *numbers = view_of(e, held).fields
        struct: Held = _nest(form, iter([address, address, *numbers]))
        return struct
    if isinstance(form, MemRefType) and _is_descriptor(source, form):
        _, address, *numbers = leaves_of(held)
        return describe(e, form, *e.indices([address, *numbers]))
    if isinstance(held, Descriptor) or any(
        isinstance(f, MemRefType | TensorType) for f in (source, form)
    ):
        raise Unsuited
    return _regroup(e, held, form)


def _is_descriptor(layout: Any, type_: Any) -> bool:
    return (
        isinstance(layout, DataLayout)
        and layout.size == 8 * (3 + 2 * len(type_.shape))
        and all(field.dtype == np.int64 for field in layout.fields)
    )


def _nest(layout: DataLayout, leaves: Any) -> Any:
    """Puts the next of the leaves together as a value of this layout."""
    if layout.leaf:
        return next(leaves)
    return Record(layout, tuple(_nest(layout.field(at)[0], leaves) for at in range(layout.count)))


def _regroup(e: Emitter, held: Held, form: Any) -> Held:
    """Converts between a vector, another of as many elements, and an LLVM array of its rows."""
    parts, layout, shape = [e.arrays.lanes(leaf) for leaf in leaves_of(held)], form, list[int]()
    while isinstance(layout, DataLayout) and not layout.offsets:
        shape, layout = [*shape, layout.count], layout.fields[0].leaf or layout.fields[0]
    if isinstance(layout, DataLayout) or len({part.type for part in parts}) != 1:
        raise Unsuited
    row, type_ = layout.shape if isinstance(layout, VectorType) else (), element_of(layout)
    addresses = np.concatenate([np.ravel(part.addresses) for part in parts])
    are_alike = type_ == parts[0].type or {type_.text, parts[0].type.text} == {"index", "i64"}
    if not are_alike or addresses.size != np.prod([*shape, *row]):
        raise Unsuited
    rows = (Lanes(each[()], type_) for each in addresses.reshape(-1, *row))
    result: Held = _nest(form, rows) if shape else next(rows)
    return result
