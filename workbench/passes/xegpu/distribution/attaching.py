"""Puts a layout on one kernel: on its stores, or else where the vectors that it loads end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import Diagnostic, position_of
from workbench.layouts import Attribute, Layout, LayoutAttribute, SliceAttribute
from workbench.layouts.xegpu import derived
from workbench.passes import building as build
from workbench.passes.base import remark
from workbench.passes.building import LeftAlone
from workbench.passes.calls import Calls, ops_of
from workbench.passes.xegpu.buffers import is_whole_bytes
from workbench.passes.xegpu.distribution import flow, rules, spilling, workgroups
from workbench.passes.xegpu.distribution.barriers import Barriers
from workbench.passes.xegpu.distribution.deriving import PieceTable
from workbench.passes.xegpu.distribution.piece import Piece
from workbench.passes.xegpu.distribution.preparing import remove_layouts

_LOADS = ("xegpu.load", "xegpu.load_nd")
_STORES = ("xegpu.store", "xegpu.store_nd")


def accesses_in(kernel: Any, names: tuple[str, ...] = _LOADS + _STORES) -> list[Any]:
    return [op for op in ops_of(kernel) if op.name in names and build.is_vector(_moved(op))]


def _moved(access: Any) -> Any:
    return access.result if access.name in _LOADS else access.operands[0]


class Attachment:
    def __init__(self, kernel: Any, given: LayoutAttribute, calls: Calls) -> None:
        self.kernel = kernel
        self.has_layouts = False
        self._given = given
        self._calls = calls
        self._workgroup = workgroups.Workgroup([kernel], calls)
        self._pieces = PieceTable()

    def misfit(self) -> WorkbenchError | None:
        """Why the layout is not for this kernel; None if it fits one of its accesses."""
        accesses = accesses_in(self.kernel)
        # Any layout fits a lone element, which is no reason to take it.
        larger = [op for op in accesses if set(build.shape_of(_moved(op))) != {1}]
        misfits = [self._misfit(_moved(op), op) for op in larger or accesses]
        return misfits[-1] if all(misfits) else None

    def attach(self) -> Iterator[Diagnostic]:
        remove_layouts(self.kernel)
        if all(map(self._obstacle, accesses_in(self.kernel, _STORES))):
            yield from self._gather_ends()
        loads = accesses_in(self.kernel, _LOADS)
        unused = [value for value, users in self._fitting(flow.ends(loads)) if not users]
        accesses, barriers = accesses_in(self.kernel), Barriers(self.kernel, self._calls)
        for store in accesses_in(self.kernel, _STORES):
            yield from self._attach_to(store, store.operands[0])
        for value in unused:
            yield from self._attach_to(build.producer(value), value)
        pieces = self._pieces
        pieces.settle()
        yield from pieces.remarks
        scope = self.kernel.parent if self.kernel.name == "gpu.launch" else self.kernel
        used = pieces.used_whole(scope)
        for op in accesses:
            if op.name in _LOADS and (op not in pieces.copies or op in used):
                yield remark(op, "has no layout, since its whole result is needed in each subgroup")
            elif op in pieces.copies and "scatter_tdesc" in str(op.operands[-2:][0].type):
                yield remark(op, "goes through create_tdesc, which wg-to-sg cannot distribute")
        if self._given.subgroups > 1:
            for op in barriers.needed(lambda op: None if op in used else self._private_layout(op)):
                yield workgroups.wait_before(next(iter(pieces.copies.get(op, {}).values()), op))
        self.has_layouts = bool(pieces.copies)
        pieces.erase_originals(scope, used)

    def _obstacle(self, store: Any) -> str | None:
        """Why this store cannot take the layout."""
        value, address = list(store.operands)[:2]
        if misfit := self._misfit(value, store):
            return misfit.message.removesuffix(".")
        if self._given.subgroups > 1 and self._workgroup.may_be_private(address):
            return "each subgroup has its own copy of the buffer"
        try:
            rules.require_distributable(store, _rounds_of(self._layout_of(value), store)[0])
        except LeftAlone as reason:
            return str(reason)
        return None

    def _gather_ends(self) -> Iterator[Diagnostic]:
        """With no store to carry the layout, a new one takes each vector that is needed whole."""
        loads = accesses_in(self.kernel, _LOADS)
        loaded = [(op.result, [use.owner.operation for use in op.result.uses]) for op in loads]
        for value, users in self._fitting(flow.ends(loads)) or self._fitting(loaded):
            if users and is_whole_bytes(value.type.element_type):
                spilling.gather(value, users)
                said = "takes a whole vector, so the subgroups join it in shared local memory"
                yield remark(users[0], said)

    def _fitting(self, ends: Iterable[tuple[Any, list[Any]]]) -> list[tuple[Any, list[Any]]]:
        return [(value, users) for value, users in ends if not self._misfit(value, self.kernel)]

    def _private_layout(self, op: Any) -> Attribute | None:
        pieces = self._pieces.copies.get(op, {})
        attributes = {piece.attribute for piece in pieces}
        is_private = all(piece.layout.sharing("subgroup") == 1 for piece in pieces)
        return attributes.pop() if len(attributes) == 1 and is_private else None

    def _attach_to(self, op: Any, value: Any) -> Iterator[Diagnostic]:
        try:
            if op.name in _STORES and (obstacle := self._obstacle(op)):
                raise LeftAlone(obstacle)
            layout = self._layout_of(value)
            for piece in _rounds_of(layout, op):
                self._pieces.copy(op, piece)
        except LeftAlone as reason:
            yield remark(op, f"has no layout, because {reason}; every subgroup runs all of it")
        else:
            if layout.rounds > 1:
                said = f"is split into its {layout.rounds} rounds, since wg-to-sg would lose some"
                yield remark(op, said)

    def _misfit(self, value: Any, op: Any) -> WorkbenchError | None:
        try:
            self._layout_of(value)
        except WorkbenchError as misfit:
            return WorkbenchError(misfit.message, position_of(op.location)[0])
        return None

    def _layout_of(self, value: Any) -> Layout:
        """The given layout, or its slice after a reduction."""
        shape = build.shape_of(value)
        attribute: Attribute = self._given
        if len(shape) < self._given.rank and (reduction := flow.reduction_behind(value)):
            source = _explicit(attribute, build.shape_of(reduction.operands[0]))
            dims = build.integers(reduction.attributes["reduction_dims"])
            attribute = SliceAttribute(source.attribute, tuple(sorted(dims)))
        return _explicit(attribute, shape)


def _explicit(attribute: Attribute, shape: tuple[int, ...]) -> Layout:
    """With the tiles spelled out as they are on this shape, for derived layouts to inherit."""
    layout = Layout(attribute, shape)
    if isinstance(attribute, LayoutAttribute) and attribute.sg_layout:
        attribute = replace(attribute, sg_data=layout.tile("subgroup"))
    units = [axis for axis, size in enumerate(shape) if size == 1]
    return Layout(derived.with_unit_data(attribute, units), shape)


def _rounds_of(layout: Layout, op: Any) -> list[Piece]:
    if layout.rounds > limits.LAYOUT_ROUNDS:
        raise WorkbenchError(
            f"{layout.attribute} gives each subgroup {layout.rounds} tiles at {op.name}, "
            f"and at most {limits.LAYOUT_ROUNDS} are unrolled. Use a larger sg-data.",
            position_of(op.location)[0],
        )
    shape = layout.round_shape
    starts = [range(0, size, step) for size, step in zip(layout.shape, shape, strict=True)]
    return [Piece(layout.attribute, origin, shape) for origin in product(*starts)]
