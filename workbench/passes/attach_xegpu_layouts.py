"""The pass `attach-xegpu-layouts`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import Diagnostic, position_of
from workbench.layouts import Attribute, Layout, LayoutAttribute, SliceAttribute, derived
from workbench.passes import building as build
from workbench.passes import scattering
from workbench.passes.base import Pass, remark
from workbench.passes.building import LeftAlone
from workbench.passes.distribution import carrying, rules, workgroups
from workbench.passes.distribution.barriers import Barriers
from workbench.passes.distribution.deriving import Pieces
from workbench.passes.distribution.piece import Piece
from workbench.passes.distribution.preparing import fold_ahead, remove_layouts

_LOADS = ("xegpu.load", "xegpu.load_nd")
_STORES = ("xegpu.store", "xegpu.store_nd")


def _option(help_: str) -> Any:
    return field(default=(), metadata={"help": help_})


@dataclass(frozen=True)
class AttachXegpuLayouts(Pass):
    """Puts a layout on XeGPU loads and stores, and derives the layout of every other vector."""

    sg_layout: tuple[int, ...] = _option("The grid of subgroups")
    sg_data: tuple[int, ...] = _option("One subgroup's tile; by default, an even split")
    inst_data: tuple[int, ...] = _option("One instruction's tile")
    lane_layout: tuple[int, ...] = _option("The grid of lanes")
    lane_data: tuple[int, ...] = _option("One lane's piece")
    order: tuple[int, ...] = _option("The axes, fastest first, along which owners are numbered")

    def run(self, module: Any) -> Iterator[Diagnostic]:
        given = {name: tuple(numbers) for name, numbers in asdict(self).items() if numbers}
        if not given:
            raise WorkbenchError(
                "It needs a layout, as in attach-xegpu-layouts{sg-layout=4,2 sg-data=8,16}."
            )
        attribute = LayoutAttribute(**given)
        if not _accesses(module):
            yield remark(module, "has no XeGPU load or store; run transfer-to-scatter first")
            return
        if derived.distributable(attribute) != attribute:
            yield remark(module, "gets no inst-data: with order, wg-to-sg needs lane-layout too")
        for function in _kernels(module):
            if function.name != "gpu.launch" and _accesses(function):
                fold_ahead(function)
        for kernel in _kernels(module):
            if not any(op.name in _LOADS + _STORES for op in scattering.ops_of(kernel)):
                continue
            if attribute.subgroups > 1 and scattering.tells_threads_apart(kernel):
                yield remark(kernel, "left as it is, because it divides its work by thread id")
            else:
                remove_layouts(kernel)
                yield from _Kernel(kernel, attribute).attach()


def _kernels(module: Any) -> list[Any]:
    everything = [module.operation, *build.nested_ops(module)]
    return [op for op in everything if op.name in scattering.KERNELS]


def _accesses(scope: Any) -> list[Any]:
    return [op for op in build.nested_ops(scope) if op.name in _LOADS + _STORES]


def _moved(access: Any) -> Any:
    return access.result if access.name in _LOADS else access.operands[0]


class _Kernel:
    def __init__(self, kernel: Any, given: LayoutAttribute) -> None:
        self.kernel = kernel
        self.given = given
        self.pieces = Pieces()

    def attach(self) -> Iterator[Diagnostic]:
        pieces = self.pieces
        accesses = [op for op in _accesses(self.kernel) if build.is_vector(_moved(op))]
        stores = [op for op in accesses if op.name in _STORES]
        barriers = Barriers(self.kernel)
        ends = _ends([op for op in accesses if op.name in _LOADS])
        for store in stores:
            yield from self._attach_to(store, store.operands[0])
        for value, user, position in ends:
            if user is None:
                yield from self._attach_to(build.producer(value), value)
            elif not stores and (layout := self._layout_of(value, user)):
                pieces.feed(
                    user, position, Piece(layout.attribute, (0,) * len(layout.shape), layout.shape)
                )
                yield remark(
                    user, "takes a whole vector, so wg-to-sg cannot distribute this function"
                )
        pieces.settle()
        yield from pieces.remarks
        scope = self.kernel.parent if self.kernel.name == "gpu.launch" else self.kernel
        used = pieces.used_whole(scope)
        for op in accesses:
            if op.name in _LOADS and (op not in pieces.copies or op in used):
                yield remark(op, "has no layout, since its whole result is needed in each subgroup")
            elif op in pieces.copies and "scatter_tdesc" in str(op.operands[-2:][0].type):
                yield remark(op, "goes through create_tdesc, which wg-to-sg cannot distribute")
        if self.given.subgroups > 1:
            for op in barriers.needed(lambda op: None if op in used else self._private_layout(op)):
                with build.before(next(iter(pieces.copies.get(op, {}).values()), op)):
                    build.emit("gpu.barrier")
                yield remark(op, "follows a new barrier, as other subgroups use the same buffer")
        is_distributed = bool(pieces.copies) and self.given.subgroups > 1
        pieces.erase_originals(scope, used)
        if is_distributed:
            lanes = self.given.lanes if self.given.lane_layout else scattering.SUBGROUP_SIZE
            yield from workgroups.run_effects_once(self.kernel)
            yield from workgroups.resize_launches(self.kernel, self.given.subgroups * lanes)

    def _private_layout(self, op: Any) -> Attribute | None:
        pieces = self.pieces.copies.get(op, {})
        attributes = {piece.attribute for piece in pieces}
        is_private = all(piece.layout.sharing("subgroup") == 1 for piece in pieces)
        return attributes.pop() if len(attributes) == 1 and is_private else None

    def _attach_to(self, op: Any, value: Any) -> Iterator[Diagnostic]:
        if (layout := self._layout_of(value, op)) is None:
            return
        if layout.rounds > limits.LAYOUT_ROUNDS:
            raise WorkbenchError(
                f"{layout.attribute} gives each subgroup {layout.rounds} tiles of {value.type}, "
                f"and at most {limits.LAYOUT_ROUNDS} are unrolled. Use a larger sg-data.",
                position_of(op.location)[0],
            )
        shape = layout.round_shape
        starts = [range(0, size, step) for size, step in zip(layout.shape, shape, strict=True)]
        try:
            if op.name in _STORES and workgroups.is_private(op.operands[1], op):
                raise LeftAlone("each subgroup has its own copy of the buffer")
            for origin in product(*starts):
                self.pieces.copy(op, Piece(layout.attribute, origin, shape))
        except LeftAlone as reason:
            yield remark(op, f"has no layout, because {reason}; every subgroup runs all of it")
        else:
            if layout.rounds > 1:
                said = f"is split into its {layout.rounds} rounds, since wg-to-sg would lose some"
                yield remark(op, said)

    def _layout_of(self, value: Any, op: Any) -> Layout | None:
        """The given layout, or its slice after a reduction. None for a lone element."""
        shape = build.shape_of(value)
        if len(shape) != self.given.rank and set(shape) <= {1} and self._has_others(shape):
            return None
        attribute: Attribute = self.given
        try:
            if len(shape) < self.given.rank and (reduction := _reduction_behind(value)):
                source = self._explicit(attribute, build.shape_of(reduction.operands[0]))
                dims = build.integers(reduction.attributes["reduction_dims"])
                attribute = SliceAttribute(source.attribute, tuple(sorted(dims)))
            return self._explicit(attribute, shape)
        except WorkbenchError as misfit:
            line = position_of(op.location)[0]
            raise WorkbenchError(f"{op.name} of {value.type}: {misfit.message}", line) from None

    def _has_others(self, shape: tuple[int, ...]) -> bool:
        moved = filter(build.is_vector, map(_moved, _accesses(self.kernel)))
        return any(build.shape_of(value) != shape for value in moved)

    @staticmethod
    def _explicit(attribute: Attribute, shape: tuple[int, ...]) -> Layout:
        """With the tiles spelled out as they are on this shape, for derived layouts to inherit."""
        layout = Layout(attribute, shape)
        if isinstance(attribute, LayoutAttribute) and attribute.sg_layout:
            attribute = replace(attribute, sg_data=layout.tile("subgroup"))
        units = [axis for axis, size in enumerate(shape) if size == 1]
        return Layout(derived.with_unit_data(attribute, units), shape)


def _reduction_behind(value: Any) -> Any:
    """The nearest `vector.multi_reduction` that this value comes from, element for element."""
    pending, seen = [value], {value}
    for found in pending:
        op, slot = build.producer(found), carrying.slot_of(found)
        if op is not None and op.name == "vector.multi_reduction":
            return op
        sources = [v for v, _ in carrying.sources(*slot)] if slot else op.operands if op else []
        for source in sources:
            alike = build.is_vector(source) and build.shape_of(source) == build.shape_of(value)
            if alike and source not in seen:
                seen.add(source)
                pending.append(source)
    return None


def _ends(loads: list[Any]) -> list[tuple[Any, Any, int]]:
    """Where loaded vectors end other than in a store: `(value, user, position)`, or no user."""
    ends: list[tuple[Any, Any, int]] = []
    pending, seen = list(loads), set(loads)
    for op in pending:
        uses = [(use.owner.operation, use.operand_number) for use in op.result.uses]
        if not uses:
            ends.append((op.result, None, 0))
        for user, position in uses:
            if rules.rule_for(user) and len(user.results) and build.is_vector(user.result):
                if user not in seen:
                    seen.add(user)
                    pending.append(user)
            elif user.name not in _STORES:
                ends.append((op.result, user, position))
    return ends
