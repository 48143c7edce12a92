"""Edits a native module by the plain ops and values that the analyses speak of. Worker only."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.model import Op, Value, values_in
from workbench.ir.native.export import flatten, rebuild
from workbench.passes.base import remark
from workbench.passes.building import (
    before,
    i64,
    i64_array,
    is_used,
    nested_ops,
    producer,
    producer_name,
    shape_of,
)
from workbench.passes.stablehlo.arithmetic import FOLDABLE
from workbench.passes.stablehlo.tables import SMALL, Shape, Table, compact, varying_axes

Native = Any
_PURE = FOLDABLE | {"stablehlo.scatter"}


class Editor:
    def __init__(self, module: Native) -> None:
        self._root = module.operation
        self.module = rebuild(flatten(self._root, ""))
        self._ops = dict(
            zip(self.module.walk(), [self._root, *nested_ops(self._root)], strict=True)
        )
        self._values = {
            plain: native
            for op, native_op in self._ops.items()
            for plain, native in zip(values_in(op), values_in(native_op), strict=True)
        }
        self._made: dict[tuple[Any, ...], Native] = {}
        self._block: Any = None
        self._suspects: set[Native] = set()
        self.changed = False

    def __getitem__(self, value: Value) -> Native:
        return self._values[value]

    def remark(self, op: Op, message: str) -> Diagnostic:
        return remark(self._ops[op], message)

    @contextmanager
    def before(self, op: Op) -> Iterator[None]:
        """New ops go there. Visit places in the order of the text: equal ops are made once."""
        self._block = op.block
        with before(self._ops[op]):
            yield

    def replace(self, value: Value, new: Native, uses: Sequence[tuple[Op, int]] = ()) -> None:
        """In those operands or else everywhere, and in the ops that are made from now on."""
        self.redirect(value, new, uses)
        if not uses:
            self._values[value].replace_all_uses_with(new)
        self._values[value] = new

    def redirect(self, value: Value, new: Native, uses: Sequence[tuple[Op, int]]) -> None:
        """Those operands, which were `value`, become `new`."""
        assert isinstance(value.owner, Op)
        for op, index in uses:
            self._ops[op].operands[index] = new
        self.allow_erasing(value.owner)
        self.changed = True

    def sweep(self) -> None:
        """Erases what the edits left unused. The editor cannot be used afterwards."""
        for op in reversed(nested_ops(self._root)):
            if op in self._suspects and not is_used(op):
                for operand in op.operands:
                    maker = producer(operand)
                    if maker is not None and maker.name in _PURE:
                        self._suspects.add(maker)
                self._suspects.remove(op)
                op.erase()

    def allow_erasing(self, op: Op) -> None:
        self._suspects.add(self._ops[op])

    def make(
        self, name: str, operands: Sequence[Native], shape: Shape, element: Any = None, **given: Any
    ) -> Native:
        """The result of a new op, by default of the last operand's element type."""
        type_ = ir.RankedTensorType.get(list(shape), element or operands[-1].type.element_type)
        key = (self._block, name, *operands, type_, *given.items())
        if key not in self._made:
            op = ir.Operation.create(f"stablehlo.{name}", [type_], list(operands), given)
            self._suspects.add(op.operation)
            self._made[key] = op.result
        return self._made[key]

    def literal(self, values: Table, shape: Shape, element: Any) -> Native:
        """`values` has that shape, or is a single number."""
        if values.dtype.kind == "c":  # jaxlib's bindings cannot hold a dense complex attribute
            parts = [
                self.literal(x, shape, element.element_type) for x in (values.real, values.imag)
            ]
            return self.make("complex", parts, shape, element)
        if values.dtype.kind in "biu":
            text = str(values.item() if values.size == 1 else values.tolist()).lower()
        else:
            text = f'"0x{values.tobytes().hex()}"'
        type_ = ir.RankedTensorType.get(list(shape), element)
        value = ir.Attribute.parse(f"dense<{text if values.size else ''}> : {type_}")
        return self.make("constant", [], shape, element, value=value)

    def table(self, table: Table, shape: Shape, element: Any) -> Native:
        """An integer constant, written small: if it is large, as an iota or a broadcast."""
        table = compact(table)
        if table.size == 1:
            return self.literal(table, shape, element)
        if math.prod(shape) <= SMALL or table.shape == shape:
            return self.literal(np.broadcast_to(table, shape), shape, element)
        axes = varying_axes(table)
        counts_up = len(axes) == 1 and (table.ravel() == np.arange(table.size)).all()
        if counts_up and table.dtype.kind != "b":
            return self.make("iota", [], shape, element, iota_dimension=i64(axes[0]))
        core = table.squeeze()
        return self.broadcast(self.literal(core, core.shape, element), axes, shape)

    def broadcast(self, value: Native, axes: Sequence[int], shape: Shape) -> Native:
        if math.prod(shape_of(value)) == math.prod(shape):
            return self.reshape(value, shape)
        return self.make("broadcast_in_dim", [value], shape, broadcast_dimensions=i64_array(axes))

    def reshape(self, value: Native, shape: Shape) -> Native:
        if shape_of(value) != shape and producer_name(value) == "stablehlo.reshape":
            value = producer(value).operands[0]
        return value if shape_of(value) == shape else self.make("reshape", [value], shape)

    def transpose(self, value: Native, order: Sequence[int]) -> Native:
        if list(order) == sorted(order):
            return value
        shape = tuple(shape_of(value)[dimension] for dimension in order)
        return self.make("transpose", [value], shape, permutation=i64_array(order))

    def slice(self, value: Native, ranges: Sequence[range]) -> Native:
        shape = tuple(map(len, ranges))
        if shape == shape_of(value):
            return value
        return self.make(
            "slice",
            [value],
            shape,
            start_indices=i64_array([each.start for each in ranges]),
            limit_indices=i64_array([each[-1] + 1 for each in ranges]),
            strides=i64_array([each.step for each in ranges]),
        )

    def concatenate(self, parts: Sequence[Native], axis: int) -> Native:
        if len(parts) == 1:
            return parts[0]
        shape = list(shape_of(parts[0]))
        shape[axis] = sum(shape_of(each)[axis] for each in parts)
        return self.make("concatenate", parts, tuple(shape), dimension=i64(axis))
