"""Vectors that `scf.for` and `scf.if` carry: adds their pieces, and drops what is no longer used.

An op's results are fixed when it is made, so placeholders stand in until it is rebuilt, once.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.xegpu.distribution.piece import Piece
from workbench.passes.xegpu.distribution.rules import laid_out, native

_PLACEHOLDER = "builtin.unrealized_conversion_cast"
_STARTS_LOOP = "starts_loop"
_BOUNDS = 3
"""The operands of `scf.for` that come before the initial values."""


def slot_of(value: Any) -> tuple[Any, int] | None:
    """The loop or `scf.if` that carries this value, and its position among the results."""
    if build.producer_name(value) in ("scf.for", "scf.if"):
        return build.producer(value), ir.OpResult(value).result_number
    if build.producer(value) is None and value.owner.owner.operation.name == "scf.for":
        loop, slot = value.owner.owner.operation, ir.BlockArgument(value).arg_number - 1
        return (loop, slot) if 0 <= slot < len(loop.results) else None
    return None


def carried(user: Any, position: int) -> list[Any]:
    """The results and loop arguments that this operand of a loop or a yield becomes."""
    op, slot = (user.parent, position) if user.name == "scf.yield" else (user, position - _BOUNDS)
    if op.name == "scf.for":
        return [op.results[slot], op.regions[0].blocks[0].arguments[1 + slot]]
    return [op.results[slot]] if op.name == "scf.if" else []


def _yields(op: Any) -> list[Any]:
    return [list(region.blocks[0].operations)[-1].operation for region in op.regions]


def sources(op: Any, slot: int) -> list[tuple[Any, Any]]:
    """Each value that flows into the slot, with the op that takes it: the initial one first."""
    found = [(end.operands[slot], end) for end in _yields(op)]
    return [(op.operands[_BOUNDS + slot], op), *found] if op.name == "scf.for" else found


@dataclass
class NewSlot:
    piece: Piece
    holders: list[Any]
    """One placeholder per source, whose operand is to become the piece of that source."""
    result: Any
    argument: Any

    @classmethod
    def beside(cls, op: Any, slot: int, piece: Piece) -> "NewSlot":
        type_ = build.vector_type(piece.shape, op.results[slot].type.element_type)
        holders = []
        for source, taker in sources(op, slot):
            with build.before(taker):
                holders.append(build.producer(build.emit(_PLACEHOLDER, [source], type_)))
        if op.name == "scf.for":
            holders[0].attributes[_STARTS_LOOP] = ir.UnitAttr.get()
        with build.before(op):
            result = build.emit(_PLACEHOLDER, [], type_)
        body = op.regions[0].blocks[0]
        argument = body.add_argument(type_, op.location) if op.name == "scf.for" else None
        return cls(piece, holders, result, argument)


def as_operand(part: Any, piece: Piece, user: Any) -> Any:
    """A loop and a transpose find a layout only on an op's result, so they get a copy.

    It is a select under a full mask, since upstream folds every plainer copy away.
    """
    starts_loop = user.name == _PLACEHOLDER and _STARTS_LOOP in user.attributes
    if not (starts_loop or user.name == "vector.transpose"):
        return part
    with build.before(user):
        sizes = list(map(build.index_value, piece.shape))
        mask = build.emit("vector.create_mask", sizes, build.mask_type(piece.shape))
        zeros = build.constant(0, part.type)
        copy = build.emit("arith.select", [mask, part, zeros], part.type)
    for value in (mask, zeros, copy):
        laid_out(value, piece.attribute)
    return copy


def rebuild_yields(op: Any, kept: Collection[int], added: list[NewSlot]) -> None:
    ends = _yields(op)
    for at, end in enumerate(ends, start=-len(ends)):
        values = [value for slot, value in enumerate(end.operands) if slot in kept]
        with build.before(end):
            build.emit("scf.yield", values + [slot.holders[at].operands[0] for slot in added])
        end.erase()
        for slot in added:
            slot.holders[at].erase()


def rebuild(op: Any, kept: Collection[int], added: list[NewSlot]) -> None:
    """After `rebuild_yields`, once nothing uses the slots that are not kept."""
    old = [result for slot, result in enumerate(op.results) if slot in kept]
    operands = list(op.operands)
    if op.name == "scf.for":
        initial = [value for slot, value in enumerate(operands[_BOUNDS:]) if slot in kept]
        operands = operands[:_BOUNDS] + initial + [slot.holders[0].operands[0] for slot in added]
        for dropped in reversed(range(len(op.results))):
            if dropped not in kept:
                op.regions[0].blocks[0].erase_argument(1 + dropped)
    attributes = build.attributes_of(op)
    for at, slot in enumerate(added, start=len(old)):
        attributes[f"layout_result_{at}"] = native(slot.piece.attribute)
    replaced = old + [slot.result for slot in added]
    with build.before(op):
        types = [value.type for value in replaced]
        new = ir.Operation.create(op.name, types, operands, attributes, regions=len(op.regions))
    for region, target in zip(op.regions, new.regions, strict=True):
        region.blocks[0].append_to(target)
    for value, result in zip(replaced, new.results, strict=True):
        value.replace_all_uses_with(result)
    op.erase()
    for slot in added:
        build.producer(slot.result).erase()
        if slot.argument is not None:
            slot.holders[0].erase()
