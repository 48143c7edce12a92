"""Turns the dumps of one run into the whole module after each of its passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import get_args

from workbench.ir.diagnostics import Diagnostic
from workbench.ir.generic_form import is_generic
from workbench.ir.ir_text import MODULE, Head
from workbench.lowering.foreign.aliases import Aliases
from workbench.lowering.foreign.dumps import Dump
from workbench.lowering.foreign.first_module import earliest, first_top_module, frame_around
from workbench.lowering.foreign.other_runs import without_other_runs
from workbench.lowering.foreign.placing import Assumption, Placer, Shown
from workbench.lowering.foreign.timeline import Moment, moments_of
from workbench.lowering.foreign.tool_output import diagnostics_in
from workbench.lowering.step import Step
from workbench.lowering.units import Unit, unit_of
from workbench.wording import counted

UNLOGGED = "passes that the log leaves out"
_ONLY_PARTS = (
    "the log never dumps the whole module, so a stage holds only the ops that it does dump"
)
_OTHER_RUN = "another program, which a pass compiled on the side, are left out"
_FILLED_IN = "ops that are not dumped at first are shown as the first whole module has them"


@dataclass(frozen=True)
class DumpedState:
    step: Step | None
    """`None` for the input. A log with no dump before its first pass lacks that."""
    text: str
    diagnostics: tuple[Diagnostic, ...]
    dumps: tuple[Dump, ...] = ()


def history_of(dumps: Sequence[Dump], leading: str, output: str | None) -> list[DumpedState]:
    """`leading` is what the tool said before the first dump, and `output` its result."""
    # Read from the end, the dumps before each pass are like dumps after passes that undo them.
    backwards = not any(dump.is_after for dump in dumps)
    has_scope = dumps[0].is_whole
    last = [Dump(backwards, "", False, 0, output, Head(MODULE, None), has_scope)] if output else []
    aliases = Aliases(dump.text or "" for dump in (*dumps, *last))
    to_unit = _reader(dumps, aliases)
    shown = without_other_runs([(dump, to_unit(dump.text or "")) for dump in (*dumps, *last)])
    shown = shown[::-1] if backwards else shown
    left_out = len(dumps) + len(last) - len(shown)
    top = first_top_module(shown)
    frame = frame_around(shown[:top], shown[top][1] if top < len(shown) else None)
    start, moments = _likeliest_reading(frame, shown, top, backwards)
    if backwards:
        units = [*(each.unit for each in moments[::-1]), start][: len(moments) + bool(output)]
        causes: list[Moment | None] = [None, *moments[::-1]]
        said = {id(dump): dump.trailing for dump in dumps}
    else:
        has_input = not dumps[0].is_after or not moments
        units = [start] * has_input + [each.unit for each in moments]
        causes = [*[None] * has_input, *moments]
        said = dict(zip(map(id, dumps), [leading, *(d.trailing for d in dumps)], strict=False))
    print_ = _printer(units, shown, aliases)
    notes = [_ONLY_PARTS] if top == len(shown) else [_FILLED_IN] if top and not backwards else []
    notes += [f"{counted(left_out, 'dump')} of {_OTHER_RUN}"] if left_out else []
    states: list[DumpedState] = []
    for unit, cause in zip(units or [start], causes, strict=False):
        own = cause.dumps if cause else ()
        chatter = "\n".join(said.get(id(dump), "") for dump in own) if cause else leading
        noted = [] if states else [Diagnostic("note", note) for note in notes]
        step = Step(cause.name or UNLOGGED, anchors=cause.anchors, builds=()) if cause else None
        states.append(DumpedState(step, print_(unit), (*diagnostics_in(chatter), *noted), own))
    return states


def _likeliest_reading(
    frame: Unit, shown: Sequence[Shown], top: int, backwards: bool
) -> tuple[Unit, list[Moment]]:
    """A dump in the wrong place invents stages and changes, so the reading with fewest is taken."""
    readings = {}
    for assumption in get_args(Assumption):
        placer = Placer(frame, shown, backwards, assumption)
        placed = placer.place_all()
        if (routes := tuple(each and each.route for each in placed)) not in readings:
            start = earliest(frame, [each for each in placed[:top] if each])
            readings[routes] = (
                start,
                moments_of(start, [each for each in placed if each], backwards),
            )
        if not placer.had_to_guess:
            break
    first, *others = readings.values()
    return min(first, *others, key=_amount_of_change) if others else first


def _amount_of_change(reading: tuple[Unit, list[Moment]]) -> int:
    start, moments = reading
    units = [start, *(each.unit for each in moments)]
    return len(moments) * (1 + sum(before.distance_to(after) for before, after in pairwise(units)))


def _reader(dumps: Sequence[Dump], aliases: Aliases) -> Callable[[str], Unit]:
    """An op that is dumped alone has no aliases and numbers its own values, so all must."""
    in_pieces = any(dump.head.op != MODULE and not dump.is_whole for dump in dumps)

    @cache
    def read(text: str) -> Unit:
        unit = unit_of(aliases.spell_out(text).strip())
        return unit.renumbered() if in_pieces and is_generic(text) else unit

    return read


def _printer(
    units: Sequence[Unit], shown: Sequence[Shown], aliases: Aliases
) -> Callable[[Unit], str]:
    """The log's own text if it has every stage. All are printed alike, so that diffs are true."""
    printed = {unit: dump.text or "" for dump, unit in shown}
    if all(unit in printed for unit in units):
        return lambda unit: printed.get(unit, unit.text)
    return cache(lambda unit: aliases.restore(unit.text))
