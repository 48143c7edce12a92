"""Which integer tensors of a module are constant, and their values."""

import math
from collections.abc import Iterable
from itertools import count

import numpy as np

from workbench.ir.dimension_numbers import DimensionNumbers
from workbench.ir.model import Op, Value
from workbench.ir.types import IntegerType, element_of
from workbench.passes.stablehlo import arithmetic
from workbench.passes.stablehlo.accesses import index_components
from workbench.passes.stablehlo.dimensions import is_static, shape_of
from workbench.passes.stablehlo.tables import LARGEST, SMALL, Shape, Table, unbroadcast

LITERALS = {"stablehlo.constant", "stablehlo.iota"}
_ARRANGING = {"stablehlo.broadcast_in_dim", "stablehlo.reshape", "stablehlo.concatenate"}


class Constants:
    """Cheap values are worked out at once; large ones each time that they are asked for."""

    def __init__(self, module: Op) -> None:
        self.cheap: dict[Value, Table] = {}
        self._large: dict[Value, int] = {}
        self._order = count()
        self._unfolded: set[Value] = set()
        self._functions = {op.symbol: op for op in module.children() if op.name == "func.func"}
        for op in module.walk():
            self._visit(op)

    def is_folded(self, value: Value) -> bool:
        """Whether no arithmetic is left in it that `fold-constant-indices` would remove."""
        return value not in self._unfolded

    def indices_of(self, op: Op, indices: Value) -> list[Table] | None:
        """The components of a gather's or scatter's index vectors, if they are constant."""
        pieces, maker = [indices], indices.owner
        if (
            isinstance(maker, Op)
            and maker.name == "stablehlo.concatenate"
            and maker.attributes["dimension"] == DimensionNumbers.of(op).index_vector_dim
        ):
            pieces = maker.operands  # each is far more compact than the whole
        components = []
        for piece in pieces:
            if (table := self.value_of(piece)) is None:
                return None
            components += index_components(op, table)
        return components

    def value_of(self, value: Value) -> Table | None:
        if value not in self._large:
            return self.cheap.get(value)
        needed, pending = {value}, [value]
        while pending:
            fresh = {v for v in _maker(pending.pop()).operands if v in self._large} - needed
            needed |= fresh
            pending += fresh
        found: dict[Value, Table] = {}
        for each in sorted(needed, key=self._large.__getitem__):
            operands = [found[v] if v in found else self.cheap[v] for v in _maker(each).operands]
            if (table := arithmetic.evaluate(_maker(each), operands)) is None:
                return None
            found[each] = table
        return found[value]

    def _visit(self, op: Op) -> None:
        if not all(v in self.cheap or v in self._large for v in op.operands):
            return
        if op.name == "func.call" and all(v in self.cheap for v in op.operands):
            if results := self._call(op, [self.cheap[v] for v in op.operands], ()):
                self.cheap.update(zip(op.results, results, strict=True))
                self._unfolded.update(v for v in op.results if is_small(self.cheap[v]))
        elif _is_foldable(op):
            self._fold(op, op.results[0])

    def _fold(self, op: Op, result: Value) -> None:
        size = math.prod(shape_of(result))
        if all(v in self.cheap for v in op.operands):
            operands = [self.cheap[v] for v in op.operands]
            work = _work(op, operands)
            at_once = work <= max([SMALL, *(unbroadcast(table).size for table in operands)])
            table = arithmetic.evaluate(op, operands) if at_once else None
        else:
            self._large[result] = next(self._order)
            work, at_once = size, size <= SMALL
            table = self.value_of(result) if at_once else None
        if table is not None:
            self._large.pop(result, None)
            self.cheap[result] = table
        elif not at_once and work <= LARGEST:
            self._large.setdefault(result, next(self._order))
        else:
            self._large.pop(result, None)
        is_arithmetic = (
            op.name not in LITERALS | _ARRANGING and table is not None and is_small(table)
        )
        if is_arithmetic or not self._unfolded.isdisjoint(op.operands):
            self._unfolded.add(result)

    def _call(self, call: Op, args: list[Table], callers: tuple[Op, ...]) -> list[Table] | None:
        """JAX wraps `where`, `remainder` and the like in functions."""
        callee = self._functions.get(call.attributes["callee"].path[0])
        if callee is None or callee in callers or len(callee.regions[0]) != 1:
            return None
        body = callee.regions[0][0]
        known = dict(zip(body.arguments, args, strict=True))
        for op in body.ops[:-1]:
            operands = [known[v] for v in op.operands]
            results = None
            if op.name == "func.call":
                results = self._call(op, operands, (*callers, callee))
            elif _is_foldable(op) and _work(op, operands) <= LARGEST:
                table = arithmetic.evaluate(op, operands)
                results = None if table is None else [table]
            if results is None:
                return None
            known.update(zip(op.results, results, strict=True))
        return [known[v] for v in body.ops[-1].operands]


def is_small(table: Table) -> bool:
    return unbroadcast(table).size <= SMALL


def is_constant(value: Value) -> bool:
    """Of any type: a literal, or one that was only broadcast, reshaped or converted."""
    return _literal_under(value, (*_ARRANGING, "stablehlo.convert")) is not None


def splat_of(value: Value) -> Table | None:
    """The one number that a constant of any type holds everywhere."""
    literal = _literal_under(value, _ARRANGING)
    values = getattr(literal.attributes.get("value"), "values", None) if literal else None
    return values if values is not None and values.ndim == 0 else None


def _literal_under(value: Value, through: Iterable[str]) -> Op | None:
    op = value.owner
    while isinstance(op, Op) and op.name in through and len(op.operands) == 1:
        op = op.operands[0].owner
    return op if isinstance(op, Op) and op.name in LITERALS else None


def _maker(value: Value) -> Op:
    assert isinstance(value.owner, Op)
    return value.owner


def _is_foldable(op: Op) -> bool:
    if op.name not in arithmetic.FOLDABLE or not is_static(op.results[0]):
        return False
    element = element_of(op.results[0].type)
    return isinstance(element, IntegerType) and element.width in (1, 8, 16, 32, 64)


def _work(op: Op, operands: list[Table]) -> int:
    """How many entries evaluating it makes."""
    shape = shape_of(op.results[0])
    if op.name == "stablehlo.iota":
        size: int = shape[op.attributes["iota_dimension"]]
        return size
    if op.name in arithmetic.VIEWS:
        return 0
    if op.name in arithmetic.ELEMENTWISE:
        return math.prod(np.broadcast_shapes(*(unbroadcast(table).shape for table in operands)))
    keeps_axes = op.name == "stablehlo.reshape" and _long(operands[0].shape) == _long(shape)
    return 0 if keeps_axes else math.prod(shape)


def _long(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]
