"""What the stepper has selected, in a few lines, for readers with no kernel."""

from collections.abc import Iterator

from workbench.ir.changes import changes
from workbench.views.blocks import Number, Text, ViewBlock, walk
from workbench.views.grid import Grid
from workbench.views.stepper.outline import rows_of
from workbench.views.stepper.session import Session

_MOST_LINES, _WIDEST = 24, 140
_FIRST_CELLS = 8


def passes_text(session: Session) -> str:
    """For a long trace, whose own text form would have to print every stage."""
    rows = enumerate(rows_of(session, ()))
    listed = [f"{index:>2}  {row['name']}  ({row['state']})" for index, row in rows]
    return "\n".join([*listed, session.failure.message] if session.failure else listed)


def changes_text(before: str, after: str) -> list[str]:
    old, new = before.split("\n"), after.split("\n")
    lines = []
    for hunk in changes(before, after):
        lines += [f"- {line.strip()}" for line in old[hunk.old_from : hunk.old_to]]
        lines += [f"+ {line.strip()}" for line in new[hunk.new_from : hunk.new_to]]
    shown = [line if len(line) <= _WIDEST else f"{line[:_WIDEST]} ..." for line in lines]
    hidden = len(lines) - _MOST_LINES
    return shown[:_MOST_LINES] + [f"... {hidden} more changed lines"] * (hidden > 0)


def drawing_text(drawn: ViewBlock | None) -> Iterator[str]:
    for block in walk(drawn):
        match block:
            case Text():
                yield block.text
            case Number():
                yield f"{block.label}: {block.value}"
            case Grid(colours=None):
                first = [block.label(number) for number in block.numbers.flat[:_FIRST_CELLS]]
                more = ["..."] * (block.numbers.size > _FIRST_CELLS)
                yield f"{block.title} ({block.legend}): {' '.join(first + more)}"
            case Grid():
                coloured = int((block.keys >= 0).sum())
                yield f"{block.title}: {coloured} of {block.keys.size} cells"
