"""A run of `transform-interpreter`, unfolded into one sub-stage for each transform op."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.replay import PassRun, once_each
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.model import Op
from workbench.ir.snapshot import Snapshot
from workbench.lowering.op_paths import printed_ops
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import TRANSFORM_INTERPRETER
from workbench.lowering.transform.audit import applications_of
from workbench.lowering.transform.record import Application, HandleContents, ScriptPosition
from workbench.wording import counted, listed

_RESULT_NAMES = re.compile(r"((?:%[\w$.-]+(?::\d+)?[\s,]*)+)=\s*$")


@dataclass(frozen=True, repr=False)
class Handle:
    name: str
    """As the script spells it."""
    ops: tuple[Op, ...]
    """The payload ops that it points to, with their lines."""
    holds: str

    @property
    def lines(self) -> list[int]:
        return [op.line for op in self.ops]

    def __repr__(self) -> str:
        return f"{self.name} → {self.holds}"


@dataclass(frozen=True, repr=False)
class Substage:
    op: str
    line: int | None
    """Of the transform op, in `script`."""
    script: str
    """The text that holds the script: the program's own source, unless it was given apart."""
    before: Snapshot
    snapshot: Snapshot
    operands: tuple[Handle, ...]
    """Their lines are those of the IR before this op."""
    handles: tuple[Handle, ...]
    """The op's results. Their lines are in `text`."""
    diagnostics: tuple[Diagnostic, ...]

    @property
    def text(self) -> str:
        return self.snapshot.text

    @property
    def changed(self) -> bool:
        return self.text != self.before.text

    def __repr__(self) -> str:
        state = "changed the IR" if self.changed else "no change"
        details = [*map(repr, self.handles), *(each.message for each in self.diagnostics)]
        where = f"line {self.line}: " if self.line else ""
        return "\n    ".join([f"{where}{self.op} ({state})", *details])


@dataclass(frozen=True, repr=False)
class Substages(Sequence[Substage], Drawable):
    step: str
    items: tuple[Substage, ...] = ()
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    def __repr__(self) -> str:
        if not self.items:
            return f"{self.step} applied no transform op."
        more = [f"... and {self.left_out} more (workbench.limits.REWRITES)"] * bool(self.left_out)
        return "\n".join([*map(repr, self.items), *more])


@once_each
def substages(result: Stage | Failure) -> Substages:
    """Empty for any other pass. For a script that failed, the ops up to the failure."""
    step = result.failed_step if isinstance(result, Failure) else result.step
    if step is None or step.name != TRANSFORM_INTERPRETER:
        return Substages(str(step or "The input"))
    run = PassRun.to_repeat(result)
    applications = run.job(applications_of)(run.input.data, step)
    sources = {None: run.given.source} | {script.name: script.text for script in step.scripts}
    items: list[Substage] = []
    leaves = [each for each in applications if not each.runs_others]
    for application in leaves:
        if application.bytecode is None:
            break
        before = items[-1].snapshot if items else run.given.snapshot
        items.append(_substage(application, before, sources))
    stopped_at = isinstance(result, Failure) and len(items) < len(leaves)
    return Substages(str(step), tuple(items), len(leaves) - len(items) - stopped_at)


def _substage(applied: Application, before: Snapshot, sources: dict[Any, str]) -> Substage:
    assert applied.bytecode is not None
    after = before if applied.bytecode == before.data else Snapshot(applied.bytecode)
    said = applied.warnings()
    try:
        _ = after.text
    except WorkbenchError as error:  # only the end of a script has to verify
        said.append(applied.place.says("warning", f"left IR that cannot be shown. {error}"))
        after = before
    return Substage(
        applied.place.op,
        applied.place.line,
        sources[applied.place.script],
        before,
        after,
        _handles(applied.operands, before, sources),
        _handles(applied.results, after, sources),
        tuple(said),
    )


def _handles(
    readings: list[HandleContents], within: Snapshot, sources: dict[Any, str]
) -> tuple[Handle, ...]:
    ops = printed_ops(within.module) if any(each.paths for each in readings) else {}
    handles = []
    for reading in readings:
        found = tuple(ops[path] for path in reading.paths if path in ops)
        if reading.kind == "parameters":
            holds = reading.found or "nothing"
        elif found and len(found) == int(reading.found):
            holds = listed([f"{op.name} (line {op.line})" for op in found])
        else:
            count = int(reading.found)
            holds = counted(count, reading.kind.removesuffix("s")) if count else "nothing"
        name = _result_name(*reading.made_by, sources) if reading.made_by else "its argument"
        handles.append(Handle(name, found, holds))
    return tuple(handles)


def _result_name(place: ScriptPosition, index: int, sources: dict[Any, str]) -> str:
    """MLIR forgets the names of values, so they are read from just before the op's position."""
    lines = sources[place.script].split("\n")[: place.line or 0][-3:]
    leading = "\n".join([*lines[:-1], *(last[: (place.column or 1) - 1] for last in lines[-1:])])
    found = _RESULT_NAMES.search(leading[-400:])
    names = []
    for name, count in re.findall(r"(%[\w$.-]+)(?::(\d+))?", found[1] if found else ""):
        names += [f"{name}#{each}" for each in range(int(count))] if count else [name]
    return names[index] if index < len(names) else f"result {index}"
