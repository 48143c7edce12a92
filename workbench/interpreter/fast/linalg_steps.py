"""The ops of a structured op's body, run for all points at once and apart from the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import USER_DEFINITIONS
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import guard_meaning
from workbench.interpreter.numeric.values import part_along
from workbench.ir.model import Op, Value


class _LoopIndices(dict[Op | None, Sequence[Any]]):
    """The indices at which each linalg op's body is running."""


def set_indices(op: Site, indices: Sequence[Any]) -> None:
    """Sets what `linalg.index` gives in this op's body."""
    op.machine.state(_LoopIndices)[op.ir] = indices


def index_of(op: Site) -> Any:
    return op.machine.state(_LoopIndices)[op.ir.parent][op.attributes["dim"]]


def is_plain(op: Site) -> bool:
    """Whether each op of the body is one of ours, with one result, and nobody watches any."""
    block = op.ir.regions[0][0]
    ops = block.ops[:-1]
    values = block.arguments + [result for each in ops for result in each.results]
    return not any(value in op.machine.watchers for value in values) and all(
        len(each.results) == 1
        and not each.regions
        and each in op.machine.compiler.sites
        and each.name not in USER_DEFINITIONS
        for each in ops
    )


def computed_from(values: Iterable[Value], ops: Sequence[Op]) -> set[Value]:
    """`values`, and all that depends on them."""
    found = set(values)
    for each in ops:
        found.update(() if found.isdisjoint(each.operands) else each.results)
    return found


@dataclass(frozen=True)
class Points:
    """The loops of a reduction, with the inputs and the indices as they see them."""

    body: Any
    inputs: list[Any]
    indices: list[Any]
    sizes: Sequence[int]
    reduced: list[int]

    def part(self, axis: int, start: int, length: int) -> "Points":
        cut = partial(part_along, axis=axis, part=slice(start, start + length))
        inputs, indices = (
            [x if x is None else move_elements(cut, x) for x in xs]
            for xs in (self.inputs, self.indices)
        )
        sizes = list(self.sizes)
        sizes[axis] = min(length, sizes[axis] - start)
        return replace(self, inputs=inputs, indices=indices, sizes=sizes)


class Steps:
    """Those ops of a body that `is_plain` which are needed for some of its values."""

    def __init__(self, op: Site, ops: Sequence[Op]) -> None:
        compiler = op.machine.compiler
        self.ops, self._op, self._meanings = ops, op, []
        self._captures = compiler.captures(op.ir.regions[0])
        for each in ops:
            site, definition = compiler.sites[each], compiler.definitions[each]
            self._meanings.append(guard_meaning(site, definition, compiler.meanings[each]))

    def run(self, points: Points, totals: Sequence[Any]) -> dict[Value, Any]:
        known = dict(zip(self._captures, points.body.args, strict=True))
        arguments = self._op.ir.regions[0][0].arguments
        known.update(zip(arguments, (*points.inputs, *totals), strict=True))
        set_indices(self._op, points.indices)
        with self._op.machine.widen_batch(points.sizes):
            for each, meaning in zip(self.ops, self._meanings, strict=True):
                known[each.results[0]] = meaning(*(known[value] for value in each.operands))
        return known
