"""Templates that read or write one element. Those of a buffer go through its `Window`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.memory import address_steps, space_claimed
from workbench.interpreter.engine.in_place import find_sole_sources
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.scalar.arithmetic import affine_results, give
from workbench.interpreter.fast.scalar.numbers import BoundedInteger, is_bit, is_integer
from workbench.interpreter.fast.scalar.source import Source, template
from workbench.interpreter.memory.allocations import RANGE_BITS, Allocation
from workbench.interpreter.memory.direct_views import SHUT, DirectViews
from workbench.interpreter.memory.place import MemRef, held_dtype, strided_view
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import Undefined, has_any, split
from workbench.ir.model import Op, Value
from workbench.ir.types import FloatType, Type


@template("memref.load", "memref.store", "affine.load", "affine.store")
def element(source: Source, op: Op) -> bool:
    value, memref, *operands = op.results + op.operands
    indices: list[BoundedInteger] | None = list(map(source.number, operands))
    if "map" in op.attributes:
        indices = affine_results(source, op.attributes["map"], operands)
    if indices is None or not _is_plain(value.type):
        return False
    name, opened = source.name(memref), source.bound(partial(_window, source.site(op)))
    source.step(f"window = {name}.window if {name}.window.allocation else {opened}({name})")
    return _move(source, op, value, _subscript(source, indices))


def _subscript(source: Source, indices: Iterable[BoundedInteger]) -> str:
    """Only a negative index would get past an array's own check."""
    return ", ".join(str(source.within(i, 0, max(i.most, 0))) for i in indices) or "()"


@template("tensor.extract", "vector.extract", "llvm.extractelement")
def extract(source: Source, op: Op) -> bool:
    value, whole, *indices = op.results + op.operands
    if not _is_plain(value.type):
        return False
    at, array = _position(source, op, indices), source.name(whole)
    read = f"array[{at}]" if isinstance(value.type, FloatType) else f"array.item({at})"
    return source.attempt(
        op,
        f"array = {array}",
        f"if type(array) is {source.bound(Undefined)}: assert not array.where[{at}]; "
        "array = array.data",
        f"{source.name(value)} = {read}",
    )


def _position(source: Source, op: Op, indices: Iterable[Value]) -> str:
    numbers = list(map(source.number, indices))
    if "static_position" in op.attributes:
        numbers = list(map(BoundedInteger.of, source.site(op).mixed("static_position", numbers)))
    return _subscript(source, numbers)


@template("vector.insert", "llvm.insertelement")
def insert_into_vector(source: Source, op: Op) -> bool:
    value, vector, *indices = op.operands
    value, vector = (vector, value) if op.name.startswith("llvm.") else (value, vector)
    if not _is_plain(value.type):
        return False
    given = f"{source.name(vector)}, ({_position(source, op, indices)}), {_stored(source, value)}"
    return source.attempt(op, f"{source.name(op.results[0])} = {source.bound(_with)}({given})")


def _with(vector: Any, index: Any, element: Any) -> Any:
    """Lowerings build most vectors element by element, out of poison."""
    data, where = split(vector)
    data = data.copy()
    data[index] = element
    if where is None:
        return data
    where = where.copy()
    where[index] = False
    return Undefined(data, where, vector.cause) if has_any(where) else data


@template("tensor.insert")
def insert(source: Source, op: Op) -> bool:
    """In place, into an array that an earlier update made."""
    (value, tensor, *indices), earlier = op.operands, find_sole_sources(op)
    if not (_is_plain(value.type) and earlier) or source.machine.watchers:
        return False
    at = _subscript(source, map(source.number, indices))
    new, array = _stored(source, value), source.name(tensor)
    made = source.bound(source.machine.updated_tensors)
    return source.attempt(
        op,
        "assert " + " or ".join(f"{made}.get({source.bound(key)}) is {array}" for key in earlier),
        f"if type({array}) is not {source.bound(Undefined)}: {array}[{at}] = {new}",
        f"else: {array}.data[{at}] = {new}; {array}.where[{at}] = False",
        f"{source.name(op.results[0])} = {made}[{source.bound(tensor)}] = {array}",
    )


@template("llvm.load", "llvm.store")
def pointee(source: Source, op: Op) -> bool:
    value, address = op.results + op.operands
    if not _is_plain(value.type) or space_claimed(address.type) == "workgroup":
        return False
    dtype, at = held_dtype(value.type), source.name(address)
    ranges = source.bound(source.machine.memory.ranges)
    source.step(f"window = {ranges}[{at} >> {RANGE_BITS}].window")
    opened = source.bound(partial(_pointee, source.site(op), dtype=dtype, space=None))
    source.step(f"if not window.allocation: window = {opened}({at})[0]")
    source.step(f"byte = {at} - window.base")
    aligned = f"byte >= 0 and not byte & {dtype.itemsize - 1}"
    source.step(f"assert window.dtype is {source.bound(dtype)} and {aligned}")
    return _move(source, op, value, f"byte >> {dtype.itemsize.bit_length() - 1}")


def _is_plain(type_: Type) -> bool:
    whole_bytes = is_integer(type_) and width_of(type_) in (8, 16, 32, 64)
    return whole_bytes or is_bit(type_) or isinstance(type_, FloatType)


def _stored(source: Source, value: Value) -> str:
    """An array of booleans would take an undefined value for true."""
    return "+" * is_bit(value.type) + source.name(value)


def _move(source: Source, op: Op, value: Value, index: str) -> bool:
    name, unwritten = source.name(value), f"window.notes is not None and window.notes[{index}]"
    if op.results:
        return source.attempt(op, f"{name} = window.elements[{index}]", f"assert not ({unwritten})")
    source.step(f"window.elements[{index}] = {_stored(source, value)}")
    return source.attempt(op, f"if {unwritten}: window.written(({index}))")


@template("memref.dim", "tensor.dim")
def size(source: Source, op: Op) -> bool:
    whole, axis = op.operands
    sizes = f"{source.name(whole)}.{'sizes' if op.name == 'memref.dim' else 'shape'}"
    at = _subscript(source, [source.number(axis)])
    return source.attempt(op, f"{source.name(op.results[0])} = int({sizes}[{at}])")


@template("llvm.getelementptr")
def address(source: Source, op: Op) -> bool:
    if not all(is_integer(operand.type) for operand in op.operands):
        return False
    (base, *indices), (fixed, scales) = map(source.number, op.operands), address_steps(op)
    start = base + fixed if fixed or not indices else base
    return give(source, op, sum((i * n for i, n in zip(indices, scales, strict=True)), start))


@template("llvm.extractvalue")
def field(source: Source, op: Op) -> bool:
    result, whole = map(source.name, op.results + op.operands)
    path = "".join(f".items[{index:d}]" for index in op.attributes["position"])
    return is_integer(op.results[0].type) and source.attempt(op, f"{result} = int({whole}{path})")


def _element(
    op: Site, address: Any, dtype: np.dtype[Any], space: str | None
) -> tuple[Allocation | None, int]:
    if op.machine.is_serial and space != "workgroup" and type(address) is not Undefined:
        address = int(address)
        allocation = op.machine.memory.ranges.get(address >> RANGE_BITS)
        if allocation and allocation.data.dtype is dtype and not allocation.untyped:
            allocation.own()
            index, rest = divmod(address - allocation.base, allocation.unit)
            if not rest and 0 <= index < allocation.data.size:
                return allocation, index
    return None, 0


def _pointee(
    op: Site, address: Any, dtype: np.dtype[Any], space: str | None
) -> tuple[DirectViews, tuple[int]]:
    allocation, index = _element(op, address, dtype, space)
    if allocation and not allocation.window.allocation:
        allocation.window = allocation.open_window(lambda array: array[...])
    return allocation.window if allocation else SHUT, (index,)


def _window(op: Site, memref: MemRef) -> DirectViews:
    if not (memref.window.allocation or memref.cell or memref.overhang):
        allocation, index = _element(op, memref.address, memref.dtype, memref.space)

        def view(array: Any) -> Any:
            byte = (index + memref.offset) * array.itemsize
            return strided_view(array, array.dtype, byte, memref.sizes, memref.strides)

        memref.window = allocation.open_window(view) if allocation else SHUT
    return memref.window
