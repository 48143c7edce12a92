"""Derives layouts backwards from the stores, by copying each op once per piece that is needed.

So a value that two layouts need exists twice, and one with several rounds once per round: upstream
drops all rounds but the first of a splat or a broadcast, so it is never given more than one.
"""

from collections import defaultdict
from typing import Any

from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import remark
from workbench.passes.building import LeftAlone
from workbench.passes.xegpu.distribution import carrying, rules, spilling
from workbench.passes.xegpu.distribution.piece import Piece


class PieceTable:
    def __init__(self) -> None:
        self.copies: dict[Any, dict[Piece, Any]] = defaultdict(dict)
        """For each op that was copied, its copy for each piece."""
        self.remarks: list[Diagnostic] = []
        self._slots: dict[Any, dict[tuple[int, Piece], carrying.NewSlot]] = defaultdict(dict)
        self._reloaded: dict[Any, Any] = {}
        self._pending: list[tuple[Any, int, Piece]] = []

    def copy(self, op: Any, piece: Piece) -> Any:
        """The op for that piece. Its operands are right only after `settle`."""
        if piece not in self.copies.get(op, ()):
            if (rule := rules.rule_for(op)) is None:
                raise LeftAlone("it has no pattern for this op")
            with build.before(op):
                copy = rule(op, piece)
            self.copies[op][piece] = copy.op
            self._pending += [(copy.taker or copy.op, *need) for need in copy.needs.items()]
        return self.copies[op][piece]

    def settle(self) -> None:
        while self._pending:
            user, position, piece = self._pending.pop(0)
            user.operands[position] = self._piece_of(user.operands[position], piece, user)

    def _piece_of(self, value: Any, piece: Piece, user: Any) -> Any:
        op = build.producer(value)
        try:
            if slot := carrying.slot_of(value):
                carried = self._carried(*slot, piece)
                part = carried.argument if op is None else carried.result
                return carrying.as_operand(part, piece, user)
            if op is None:
                raise LeftAlone("it is an argument")
            return self.copy(op, piece).result
        except LeftAlone as reason:
            if value not in self._reloaded:
                self._reloaded[value] = spilling.reloaded(value, user)
                said = (
                    f"wg-to-sg cannot distribute a {value.type} here, as {reason}. Every subgroup "
                    "computes all of it, and reads its part back from a private buffer"
                )
                self.remarks.append(remark(value.owner.owner if op is None else op, said))
            return self._piece_of(self._reloaded[value], piece.plain(), user)

    def _carried(self, op: Any, slot: int, piece: Piece) -> carrying.NewSlot:
        if piece.needs_slice:
            raise LeftAlone("control flow cannot carry a slice")
        if (slot, piece) not in self._slots[op]:
            new = self._slots[op][slot, piece] = carrying.NewSlot.beside(op, slot, piece)
            self._pending += [(holder, 0, piece) for holder in new.holders]
        return self._slots[op][slot, piece]

    def used_whole(self, scope: Any) -> set[Any]:
        """The copied ops, and the `(op, slot)` pairs, that something still uses undistributed."""
        pending = []
        for op in build.nested_ops(scope):
            carrier = op.parent if op.name == "scf.yield" else op
            if carrier not in self._slots and op not in self.copies:
                pending += op.operands
            elif op in self._slots:
                replaced = {slot for slot, _ in self._slots[op]}
                pending += [v for slot, v in enumerate(op.results) if slot not in replaced]
                pending += [v for v in op.operands if not build.is_vector(v)]
        used = set()
        while pending:
            value = pending.pop()
            slot, op = carrying.slot_of(value), build.producer(value)
            if slot and slot[0] in self._slots and slot not in used:
                used.add(slot)
                pending += [source for source, _ in carrying.sources(*slot)]
            elif op in self.copies and op not in used:
                used.add(op)
                pending += op.operands
        return used

    def erase_originals(self, scope: Any, used: set[Any]) -> None:
        """Users go before what they use, so a carrying op's yields go first and itself last."""
        ops = build.nested_ops(scope)
        dead = [op in self.copies and op not in used for op in ops]
        changes = {
            at: ({slot for slot in range(len(op.results)) if (op, slot) in used}, [*slots.values()])
            for at, op in enumerate(ops)
            if (slots := self._slots.get(op))
        }
        for at, change in changes.items():
            carrying.rebuild_yields(ops[at], *change)
        for at in reversed(range(len(ops))):
            if dead[at]:
                ops[at].erase()
            elif at in changes:
                carrying.rebuild(ops[at], *changes[at])
