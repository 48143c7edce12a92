"""Finds the dumps of another program, which a pass compiled on the side.

IREE does that to evaluate constants. Taken as stages, those dumps would seem to delete the program.
"""

from collections.abc import Sequence

from workbench.ir.ir_text import MODULE
from workbench.lowering.foreign.first_module import is_among
from workbench.lowering.foreign.likeness import likeness
from workbench.lowering.foreign.placing import Shown
from workbench.lowering.units import Unit


def without_other_runs(shown: Sequence[Shown]) -> list[Shown]:
    """Takes the dumps in the order of the log."""
    modules = [(at, unit) for at, (_, unit) in enumerate(shown) if unit.head.op == MODULE]
    dropped: set[int] = set()
    top = None
    for count, (at, unit) in enumerate(modules):
        if at in dropped:
            continue
        if top and top.symbols and unit.symbols and not top.symbols & unit.symbols:
            dropped.update(_other_run(shown, modules[count:], top))
        if at not in dropped and not (top and is_among(unit, top)):
            top = unit
    return [each for at, each in enumerate(shown) if at not in dropped]


def _other_run(shown: Sequence[Shown], modules: Sequence[tuple[int, Unit]], top: Unit) -> range:
    """From the first of these modules until `top` is back. Empty if that is only a sibling."""
    start, first = modules[0]
    others = {first.symbols}
    end = start
    for at, unit in modules[1:]:
        if likeness(unit.symbols, top.symbols) > max(likeness(unit.symbols, o) for o in others):
            end = at
            break
        others.add(unit.symbols)
    if end == start:
        return range(0)
    inside, outside = shown[start:end], [*shown[:start], *shown[end:]]
    has_same_passes = {dump.name for dump, _ in inside} == {dump.name for dump, _ in outside}
    if has_same_passes or any(unit.symbols & first.symbols for at, unit in modules if at >= end):
        return range(0)
    own = top.symbols.difference(*others)
    while shown[end - 1][1].name in own:
        end -= 1
    return range(start, end)
