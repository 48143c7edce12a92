"""The ops of a structured op's body, run for all points at once and apart from the others."""

from collections.abc import Iterable, Sequence
from threading import get_ident
from typing import Any

from workbench.interpreter import sweeps
from workbench.interpreter.definitions import USER_DEFINITIONS
from workbench.interpreter.site import Site
from workbench.interpreter.undefined import guarded
from workbench.ir.model import Op, Value


def set_indices(op: Site, indices: Sequence[Any]) -> None:
    """For `linalg.index`. Two cores may be at different points."""
    op.machine.state[op.ir, get_ident()] = indices


def index_of(op: Site) -> Any:
    return op.machine.state[op.ir.parent, get_ident()][op.attributes["dim"]]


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


class Steps:
    """Those ops of a body that `is_plain` which are needed for some of its values."""

    def __init__(self, op: Site, ops: Sequence[Op]) -> None:
        compiler = op.machine.compiler
        self.ops, self._op, self._meanings = ops, op, []
        self._captures = compiler.captures(op.ir.regions[0])
        for each in ops:
            site, definition = compiler.sites[each], compiler.definitions[each]
            meaning = compiler.meanings[each]
            if definition.elementwise:
                meaning = sweeps.elementwise(site, meaning)
            self._meanings.append(guarded(site, definition, meaning))

    def run(
        self, body: Any, arguments: Sequence[Any], indices: Sequence[Any], sizes: Sequence[int]
    ) -> dict[Value, Any]:
        known = dict(zip(self._captures, body.args, strict=True))
        known.update(zip(self._op.ir.regions[0][0].arguments, arguments, strict=False))
        set_indices(self._op, indices)
        with self._op.machine.widened(sizes):
            for each, meaning in zip(self.ops, self._meanings, strict=True):
                known[each.results[0]] = meaning(*(known[value] for value in each.operands))
        return known
