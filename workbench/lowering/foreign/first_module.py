"""The module at the start of a log, which the log may show only in parts, or only later."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from workbench.ir.ir_text import MODULE, Head
from workbench.lowering.foreign.likeness import resemblance
from workbench.lowering.foreign.placing import Placed, Shown
from workbench.lowering.foreign.timeline import by_child
from workbench.lowering.units import EMPTY_MODULE, Label, Unit, unit_of

_SYMBOL = re.compile(r"@([\w$.-]+)")


def first_top_module(shown: Sequence[Shown]) -> int:
    """The index of the first dump of the whole module; their count if there is none."""
    if shown[0][0].is_whole:
        return 0
    modules = [(index, *each) for index, each in enumerate(shown) if each[0].head.op == MODULE]
    for count, (index, _, outer) in enumerate(modules):
        if _inner_modules(outer):
            if all(is_among(unit, outer) for _, _, unit in modules[:count]):
                return index
            break
    if not modules or any(_is_sibling(modules[0][1:], each[1:]) for each in modules[1:]):
        return next((index for index, dump, _ in modules if not dump.line), len(shown))
    return modules[0][0]


def _inner_modules(outer: Unit) -> list[Unit]:
    return [unit for route, unit in outer.walk() if route and unit.head.op == MODULE]


def is_among(unit: Unit, outer: Unit) -> bool:
    """Whether a module is more like one inside `outer` than like `outer` itself."""

    def fit(other: Unit) -> tuple[bool, float]:
        return other.head == unit.head, resemblance(unit, other)

    return any(fit(inner) > fit(outer) for inner in _inner_modules(outer))


def _is_sibling(first: Shown, later: Shown) -> bool:
    """Whether the pipeline starts again, on an op that has nothing to do with the first."""
    (dump, unit), (later_dump, other) = first, later
    if (dump.name, dump.is_after) != (later_dump.name, later_dump.is_after):
        return False
    if unit.head.symbol and other.head.symbol and unit.head != other.head:
        return True
    if unit.symbols and other.symbols:
        return not unit.symbols & other.symbols
    return unit.text.partition("\n")[0] != other.text.partition("\n")[0] and not unit.children


def frame_around(leading: Sequence[Shown], top: Unit | None) -> Unit:
    """A module with a place for each op that is dumped before `top`, the first whole one."""
    frame = top or unit_of(EMPTY_MODULE)
    holders = {frame, *(unit for _, unit in leading)}
    housed = {inner.name for unit in holders for route, inner in unit.walk() if route}
    firsts: defaultdict[Head, list[Shown]] = defaultdict(list)
    added: dict[Label, Unit | None] = {}
    counts: Counter[str] = Counter()
    for dump, unit in leading:
        namesakes = firsts[unit.head]
        if unit.name not in housed and all(_is_sibling(each, (dump, unit)) for each in namesakes):
            namesakes.append((dump, unit))
            added[unit.name, counts[unit.name]] = unit
            counts[unit.name] += 1
    return frame.with_children(added)


def earliest(frame: Unit, leading: Sequence[Placed]) -> Unit:
    """The frame with each op as it is first dumped, less what the first pass on it all added."""
    start = _as_first_dumped(frame, leading, 0)
    dumped = {each.route[0] for each in leading if each.route}
    used = {name for unit in {each.unit for each in leading} for name in _SYMBOL.findall(unit.text)}
    then, now = (Counter(_SYMBOL.findall(unit.text)) for unit in (start, frame))
    return start.with_children(
        {
            label: None
            for label, child in start.children.items()
            if label not in dumped and child.name not in used
            if now[child.name] > then[child.name]
        }
    )


def _as_first_dumped(unit: Unit, placed: Sequence[Placed], depth: int) -> Unit:
    own = next((at for at, each in enumerate(placed) if len(each.route) == depth), len(placed))
    unit = placed[own].unit if own < len(placed) else unit
    return unit.with_children(
        {
            label: _as_first_dumped(unit.children[label], inside, depth + 1)
            for label, inside in by_child(placed[:own], depth).items()
            if label in unit.children
        }
    )
