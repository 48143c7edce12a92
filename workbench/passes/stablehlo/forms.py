"""The cheapest way to write a read without its scratch.

Every form builds the read with its repeats left out, and broadcasts that. None selects by mask,
which would read every source in full.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from workbench.ir.model import Op, Value
from workbench.passes.stablehlo.constants import splat_of
from workbench.passes.stablehlo.dimensions import shape_of
from workbench.passes.stablehlo.editor import Editor, Native
from workbench.passes.stablehlo.gathers import gather, table_entries
from workbench.passes.stablehlo.pools import Pool
from workbench.passes.stablehlo.reads import Read
from workbench.passes.stablehlo.strided import as_strided
from workbench.passes.stablehlo.tables import SMALL, Table, varying_axes

_MOST_PIECES = 8
_LONG_ROW = 16
_REREAD_SHARE = 1.5
_MOVES = {f"stablehlo.{name}" for name in ("reshape", "slice", "transpose", "broadcast_in_dim")}


@dataclass(frozen=True)
class Form:
    emit: Callable[[Editor], Native]
    entries: int = 0
    """Index vectors that it writes into the IR."""
    pool: Pool | None = None
    """The copy of its sources that it gathers from."""


def reread_sources(reads: Iterable[Read]) -> set[Value]:
    """The large computed sources that these reads, fused with them, would compute over again."""
    taken: defaultdict[Value, float] = defaultdict(float)
    for read in map(Read.without_repeats, reads):
        shares = np.bincount(read.choice.ravel()) / read.choice.size
        for source, share in zip(read.sources, shares, strict=True):
            taken[source.value] += share * math.prod(read.shape)
    return {
        value
        for value, count in taken.items()
        if count > max(SMALL, _REREAD_SHARE * math.prod(shape_of(value))) and _is_computed(value)
    }


def cheapest_form(read: Read, reread: Set[Value], spaced: bool) -> Form | None:
    """`None` if no form keeps a source in `reread` from being computed over again."""
    core = read.without_repeats()
    several, repeats = len(read.sources) > 1, core.shape != read.shape
    sliced = _without_tables(read, _MOST_PIECES)
    values = [source.value for source in read.sources if splat_of(source.value) is None]
    overlaps = not reread.isdisjoint(values)
    # XLA fuses slices, joins and broadcasts with the arithmetic behind them, which it then does
    # again for each repeat, and in short loops. A gather's rows are computed once.
    recomputes = overlaps or ((several or repeats) and any(map(_is_computed, values)))
    if sliced and not recomputes and len(values) < 2:
        return sliced
    pool = Pool(core, reread, spaced)
    by_rows = max(pool.row, default=0) >= _LONG_ROW and pool.entries <= SMALL
    if overlaps and pool.entries > SMALL:
        return None
    if sliced and not (by_rows or overlaps):
        return sliced
    if several or overlaps or (recomputes and by_rows):
        return _broadcast(Form(pool.emit, pool.entries, pool), core, read)
    value, at = core.sources[0].value, core.sources[0].coordinates
    direct = Form(lambda editor: gather(editor, editor[value], at, core.shape), table_entries(at))
    return _broadcast(direct, core, read)


def _is_computed(value: Value) -> bool:
    maker = value.owner
    while isinstance(maker, Op) and maker.name in _MOVES:
        maker = maker.operands[0].owner
    return isinstance(maker, Op) and bool(maker.operands)


def _broadcast(form: Form, core: Read, read: Read) -> Form:
    axes = [axis for axis, size in enumerate(core.shape) if size > 1]

    def emit(editor: Editor) -> Native:
        value = editor.reshape(form.emit(editor), tuple(core.shape[axis] for axis in axes))
        return editor.broadcast(value, axes, read.shape)

    return replace(form, emit=emit)


def _without_tables(read: Read, pieces: int) -> Form | None:
    core = read.without_repeats()
    if len(read.sources) > 1:
        form = _joined(core, pieces)
        return form and _broadcast(form, core, read)
    value = read.sources[0].value
    if (splat := splat_of(value)) is not None:
        return Form(
            lambda editor: editor.literal(splat, read.shape, editor[value].type.element_type)
        )
    strided = as_strided(shape_of(value), read.sources[0].coordinates, core.shape)
    if strided is None:
        return None
    return _broadcast(Form(lambda editor: strided.emit(editor, editor[value])), core, read)


def _joined(read: Read, pieces: int) -> Form | None:
    """Cuts the read where its source changes, along the axis that takes the fewest cuts."""
    cuts = {axis: _changes(read.choice, axis) for axis in varying_axes(read.choice)}
    axis = min(cuts, key=lambda each: len(cuts[each]))
    if len(cuts[axis]) >= pieces:
        return None
    forms = []
    for start, stop in pairwise([0, *map(int, cuts[axis]), read.shape[axis]]):
        if not (form := _without_tables(read.part(axis, start, stop), pieces - len(cuts[axis]))):
            return None
        forms.append(form)
    return Form(lambda editor: editor.concatenate([each.emit(editor) for each in forms], axis))


def _changes(choice: Table, axis: int) -> Table:
    others = tuple(each for each in range(choice.ndim) if each != axis)
    return np.flatnonzero(np.diff(choice, axis=axis).any(others)) + 1
