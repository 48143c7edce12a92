"""A layout as text, for a terminal."""

from collections.abc import Iterator
from itertools import islice, product
from math import prod

from workbench.layouts.ownership import Level, Owners, Ownership

_MOST_ROWS = 64
_MOST_PANELS = 16
_MOST_NAMED_OWNERS = 4
_BACKGROUNDS = (153, 223, 151, 217, 183, 229, 159, 225, 187, 147, 216, 194)
"""Pale colours of the 256-colour palette, for black text."""


def terminal_drawing(
    layout: Ownership, level: Level | None = None, *, colour: bool = False, width: int = 100
) -> str:
    """Its text form, then a grid of the owners at that level, or at each; then a slice's parent.

    Cells that certainly have the same owners are merged where the grid would not fit otherwise.
    """
    parts = [repr(layout)]
    for shown in [level] if level else layout.levels:
        parts.append("\n".join(_grid(layout, shown, colour, width)))
    if layout.parent:
        drawn = terminal_drawing(layout.parent, level, colour=colour, width=width)
        parts.append(f"It is a slice of {drawn}")
    return "\n\n".join(parts)


def _grid(layout: Ownership, level: Level, colour: bool, width: int) -> Iterator[str]:
    owners = layout.owners(level)
    shared = len(owners.sharers)
    yield f"The {layout.noun(level)}{'s' if shared > 1 else ''} of each cell:"
    if shared > _MOST_NAMED_OWNERS:
        yield f"(n+ stands for n plus each of {_listed(owners.sharers.tolist())})"
    if not layout.shape:
        yield _label(owners.of(()))
        return
    cell = len(_label(owners.beside(sum(int(term.max()) for term in owners.terms))))
    *outer, columns = [range(size) for size in layout.shape]
    steps = layout.tile(level)
    if (max(cell, len(str(len(columns)))) + 1) * len(columns) > width - 10:
        columns = columns[:: steps[-1]]
    if prod(layout.shape[:-1]) > _MOST_ROWS:
        outer = [axis[::step] for axis, step in zip(outer, steps, strict=False)]
    rows = outer.pop() if outer else None
    cell = max(cell, len(_span(columns, columns[-1])))
    margin = len(_span(rows, rows[-1])) if rows else 0
    fitting = columns[: max(1, (width - margin - 4) // (cell + 1))]
    more = " …" if len(fitting) < len(columns) else ""
    for panel in islice(product(*outer), _MOST_PANELS):
        if panel:
            yield f"[{', '.join(map(_span, outer, panel))}, :, :]"
        heads = "".join(f" {_span(columns, at):>{cell}}" for at in fitting)
        yield f"{'':>{margin}} │{heads}{more}"
        yield f"{'─' * margin}─┼{'─' * len(heads)}"
        for row in rows[:_MOST_ROWS] if rows else [None]:
            before = panel if row is None else (*panel, row)
            cells = "".join(_painted(owners, (*before, at), cell, colour) for at in fitting)
            yield f"{_span(rows, row) if rows and row is not None else '':>{margin}} │{cells}{more}"
        if rows and len(rows) > _MOST_ROWS:
            yield f"… and {len(rows) - _MOST_ROWS} more rows"
    if (panels := prod(map(len, outer))) > _MOST_PANELS:
        yield f"… and {panels - _MOST_PANELS} more panels"


def _span(axis: range, at: int) -> str:
    return str(at) if axis.step == 1 else f"{at}-{at + axis.step - 1}"


def _listed(numbers: list[int]) -> str:
    words = list(map(str, numbers))
    return ", ".join(words if len(words) <= 32 else [*words[:31], "…", words[-1]])


def _label(named: list[int]) -> str:
    return ",".join(map(str, named)) if len(named) <= _MOST_NAMED_OWNERS else f"{named[0]}+"


def _painted(owners: Owners, cell: tuple[int, ...], width: int, colour: bool) -> str:
    text = f" {_label(owners.of(cell)):>{width}}"
    if not colour:
        return text
    return f"\x1b[30;48;5;{_BACKGROUNDS[owners.of(cell)[0] % len(_BACKGROUNDS)]}m{text}\x1b[0m"
