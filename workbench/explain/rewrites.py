"""A pass, unfolded into the single rewrites that its patterns made."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench import limits
from workbench.contexts import collection_paused
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.excerpt import excerpt, is_too_long_to_log
from workbench.explain.pattern_log import Change, pattern_log
from workbench.explain.replay import PassRun, once_each
from workbench.ir.ir_text import (
    MODULE,
    Head,
    changed_lines,
    head_of,
    kept_lines,
    shape_of,
    spliced,
    without_aliases,
)
from workbench.ir.model import Op
from workbench.ir.native.modules import printed
from workbench.ir.snapshot import Snapshot
from workbench.lowering.op_paths import is_printed
from workbench.lowering.stage import Failure, Stage
from workbench.wording import counted, listed, shortened

_INVALID = "not valid IR for now, so MLIR prints the generic form"
_SHOWN_REWRITES = 12
_SHOWN_LINES = 8
_LOG_BYTES_FOR_EACH = 2**15
_EXCERPT_OPS = 250


@dataclass(frozen=True, repr=False)
class Rewrite:
    pattern: str
    """The pattern's name, or `fold`."""
    op: str
    before: str
    text: str
    """For reading only: halfway through a pass, the IR need not be valid."""
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.pattern} on {self.op}" if self.op else self.pattern

    @property
    def diff(self) -> str:
        return "\n".join(changed_lines(self.before, self.text))

    def __repr__(self) -> str:
        lines = [shortened(line) for line in self.diff.splitlines()]
        more = [f"... {len(lines) - _SHOWN_LINES} more lines"] * (len(lines) > _SHOWN_LINES)
        label = f"{self.label} ({self.note})" if self.note else self.label
        return "\n    ".join([label, *lines[:_SHOWN_LINES], *more])


@dataclass(frozen=True, repr=False)
class Rewrites(Sequence[Rewrite], Drawable):
    step: str
    items: tuple[Rewrite, ...]
    rest: Rewrite | None
    """From the last rewrite to the pass's result, if they differ."""
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    @property
    def steps(self) -> list[Rewrite]:
        """All the way from the pass's input to its result."""
        return [*self.items, *([self.rest] if self.rest else [])]

    def __repr__(self) -> str:
        shown = [f"{i:>2}  {each!r}" for i, each in enumerate(self.items[:_SHOWN_REWRITES])]
        if later := Counter(each.pattern for each in self.items[_SHOWN_REWRITES:]):
            shown.append(f"... then {listed([f'{name} ({n})' for name, n in later.items()])}")
        elif self.rest:
            shown.append(f"    {self.rest!r}")
        return "\n".join([f"{self.step}: {counted(len(self), 'rewrite')}", *shown, *self.notes])


@once_each
@collection_paused()
def rewrites(result: Stage | Failure) -> Rewrites:
    """The first `limits.REWRITES` of them."""
    run = PassRun.of(result)
    if run.logging_obstacle:
        raise WorkbenchError(run.logging_obstacle)
    if run.step.opt or not is_too_long_to_log(run.given.snapshot):
        return _rewrites_of(run)
    if run.made and not run.made.changed:
        return Rewrites(str(run.step), (), None, ())
    part = excerpt(run.input, _first_changed_ops(run), _EXCERPT_OPS)
    found = _rewrites_of(run.on(part.snapshot))
    lines = [op.line for op in part.asked] or [1]
    note = (
        "MLIR is too slow to log a pass on this much IR. These are its rewrites of the ops from "
        f"line {min(lines)} to line {max(lines)} of its input, taken by themselves."
    )
    given = run.given.snapshot.text
    rest = Rewrite("the whole pass", "", given, run.made.snapshot.text) if run.made else None
    return replace(found, rest=rest, notes=(*found.notes, note))


def _first_changed_ops(run: PassRun) -> Iterator[Op]:
    """Those of a kind of which the pass left fewer; or else those on lines that it changed."""
    before, after = run.given.snapshot, (run.made or run.given).snapshot
    ops = [op for op in before.module.walk() if is_printed(op)]
    if not run.made:
        return iter(ops)
    if fewer := (before.op_names or Counter()) - (after.op_names or Counter()):
        was, now = (Counter(map(shape_of, each.text.split("\n"))) for each in (before, after))
        lines, lost = before.text.split("\n"), was - now
        return (op for op in ops if op.name in fewer and shape_of(lines[op.line - 1]) in lost)
    kept = set(kept_lines(before.text, after.text).values())
    return (op for op in ops if op.line not in kept)


def _rewrites_of(run: PassRun) -> Rewrites:
    text = start = text_as_logged(run.given.snapshot)
    room = (limits.REWRITES + 1) * (2 * len(text) + _LOG_BYTES_FOR_EACH)
    log = pattern_log(run, dumps=True, most_bytes=min(room, limits.PATTERN_LOG_BYTES))
    most = min(limits.REWRITES, max(1, limits.FILE_BYTES // len(text)))
    items: list[Rewrite] = []
    unseen: list[Change] = []
    notes = []
    for change in log.changes:
        head = dumped_definition(change)
        if not change.dump or not head:
            unseen.append(change)
        elif len(items) == most:
            notes.append(f"Only the first {most} are shown (workbench.limits.REWRITES).")
            break
        else:
            before, text = text, spliced(text, [change.dump])
            is_invalid = change.dump.startswith('"') and f'"{head.op}"' not in start
            note = "; ".join(filter(None, [describe_unseen(unseen), _INVALID * is_invalid]))
            items.append(Rewrite(change.pattern or "fold", change.op, before, text, note))
            unseen = []
    if log.cut_short and not notes:
        notes.append(f"{log.cut_short}, so only the first are shown.")
    final = text_as_logged(run.made.snapshot) if run.made else text
    rest = Rewrite(
        "the rest of the pass", "", text, final, "" if notes else describe_unseen(unseen)
    )
    if not items and not notes and run.made and run.made.changed:
        notes.append("MLIR logged no rewrite pattern that applied, so this pass is one step.")
    return Rewrites(str(run.step), tuple(items), rest if final != text else None, tuple(notes))


def dumped_definition(change: Change) -> Head | None:
    """The function or module that MLIR dumped; `None` if it dumped less, or nothing."""
    last_line = (change.logged or "")[-2000:].rstrip().rpartition("\n")[2]
    head = head_of(change.first_line, last_line)
    return head if head and (head.symbol or head.op == MODULE) else None


def text_as_logged(snapshot: Snapshot) -> str:
    """Without aliases, and in the syntax of the tool whose stage it is."""
    if snapshot.to_generic:
        return without_aliases(snapshot.text).strip() + "\n"
    return snapshot.apply(printed_as_logged)


def printed_as_logged(module: Any) -> str:
    return printed(module, use_local_scope=True).rstrip() + "\n"


def describe_unseen(unseen: list[Change]) -> str:
    """What MLIR did without printing a whole function, and so shows in the next diff."""
    done = Counter(
        f"{each.pattern or 'folding'} {each.op}" if each.logged else f"erasing the dead {each.op}"
        for each in unseen
    )
    parts = [what if count == 1 else f"{what} ×{count}" for what, count in done.items()]
    return f"with {listed(parts, 4)}" if parts else ""
