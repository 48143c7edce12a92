"""Tells how the body of a reduction combines each output with terms that depend on no output."""

from collections import Counter
from dataclasses import dataclass, replace

from workbench.interpreter.fast.linalg_steps import computed_from
from workbench.interpreter.numeric.reductions import kind_of
from workbench.ir.flags import promises_of
from workbench.ir.model import Block, Op, Value

_SUBTRACTIONS = ("arith.subf", "arith.subi")


@dataclass(frozen=True)
class Sum:
    """Or a product, a maximum, and so on."""

    kind: str
    factors: list[Value]
    """The term, or its two factors. What the body yields is a term once the output is neutral."""
    replaces: tuple[Op, ...] = ()
    """The ops that need not run."""
    scale: Value | None = None
    """A factor that is the same at every point."""
    is_negated: bool = False


class Sums:
    def __init__(self, block: Block, inputs: int) -> None:
        self._block, self._totals = block, block.arguments[inputs:]
        self._uses = Counter(value for each in block.ops for value in each.operands)
        self._ends = list(zip(self._totals, block.ops[-1].operands, strict=True))

    def as_written(self) -> list[Sum] | None:
        """Each output is combined once, so taking the terms in order gives every bit."""
        return _all([self._simple(*end) for end in self._ends])

    def regrouped(self) -> list[Sum] | None:
        """The same in exact arithmetic, for more bodies. An overflow flag speaks of one order."""
        sums = _all([self._product(*end) or self._any(*end) for end in self._ends])
        running = computed_from(self._totals, self._block.ops)
        reordered = [each for each in self._block.ops if running.intersection(each.results)]
        return None if any(map(promises_of, reordered)) else sums

    def _maker(self, value: Value) -> Op | None:
        """The op of the body that makes a value which is used only once, and has no flags."""
        owner = value.owner
        is_private = isinstance(owner, Op) and owner.block is self._block and self._uses[value] == 1
        return owner if isinstance(owner, Op) and is_private and not promises_of(owner) else None

    def _factors(self, value: Value) -> tuple[list[Value], tuple[Op, ...]]:
        maker = self._maker(value)
        return (
            (maker.operands, (maker,)) if maker and kind_of(maker.name) == "mul" else ([value], ())
        )

    def _simple(self, total: Value, yielded: Value) -> Sum | None:
        last = self._maker(yielded)
        kind = last and kind_of(last.name)
        if not (last and kind and total in last.operands and self._uses[total] == 1):
            return None
        (term,) = (value for value in last.operands if value is not total)
        factors, products = self._factors(term) if kind == "add" else ([term], ())
        return Sum(kind, factors, (last, *products))

    def _product(self, total: Value, yielded: Value) -> Sum | None:
        last = self._maker(yielded)
        if not last or self._uses[total] != 1:
            return None
        if last.name == "math.fma" and last.operands[2] is total:
            return Sum("add", last.operands[:2], (last,))
        found = self._simple(total, yielded)
        if last.name in _SUBTRACTIONS and last.operands[0] is total:
            factors, products = self._factors(last.operands[1])
            found = Sum("add", factors, (last, *products), is_negated=True)
        if found and len(found.factors) == 2:
            for scale, rest in (found.factors, found.factors[::-1]):
                factors, products = self._factors(rest)
                if products and self._is_constant(scale):
                    replaces = found.replaces + products
                    return replace(found, factors=factors, replaces=replaces, scale=scale)
        return found

    def _is_constant(self, value: Value) -> bool:
        owner = value.owner
        if isinstance(owner, Block):
            return owner is not self._block
        return owner.block is not self._block or owner.name == "arith.constant"

    def _any(self, total: Value, yielded: Value) -> Sum | None:
        """All that depends on the output only passes it on, combined in one way or not at all."""
        ops = self._block.ops[:-1]
        own = computed_from([total], ops)
        others = computed_from([other for other in self._totals if other is not total], ops)
        kinds = {_passes_on(each, own) for each in ops if each.results[0] in own} - {"select"}
        if len(kinds) != 1 or yielded not in own or own & others:
            return None
        return Sum(kind, [yielded]) if (kind := kinds.pop()) else None


def _passes_on(op: Op, own: set[Value]) -> str | None:
    has = [value in own for value in op.operands]
    if op.name == "arith.select":
        return "select" if has == [False, True, True] else None
    if op.name in (*_SUBTRACTIONS, "math.fma"):
        return "add" if has in ([True, False], [False, False, True]) else None
    return kind_of(op.name) if sum(has) == 1 else None


def _all(sums: list[Sum | None]) -> list[Sum] | None:
    return [each for each in sums if each] if all(sums) else None
