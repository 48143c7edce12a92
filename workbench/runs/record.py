"""A stage's record: what a run must know about the stage, and its IR may no longer show.

Lowering erases facts. Distribution drops the layouts that gave the number of subgroups, and
bufferization changes the signature that callers see. So each stage has a record, derived from the
record of the stage before and from its own IR. The record comes in parts, and a part is derived
only when a run asks for it, because that reads the IR of every stage so far.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Self, TypeVar, cast

from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.lowering.stage import Stage


class RecordPart(ABC):
    """One part of the record. A subclass is a frozen dataclass of plain data."""

    key: ClassVar[str]
    """Its name in a saved record."""

    @classmethod
    @abstractmethod
    def derive(cls, before: Self | None, module: Op) -> Self:
        """The part for a stage with this IR. `before` is `None` for the first stage."""


_Part = TypeVar("_Part", bound=RecordPart)


def recorded(stage: Stage, kind: type[_Part]) -> _Part:
    """That part of the stage's record."""
    if kind not in stage.record:
        stage.snapshot.module  # noqa: B018 - raises if this stage's own IR cannot be read
        stages = stage.lineage()
        part = cast(_Part | None, stages[0].inherited.get(kind))
        for each in stages:
            if kind not in each.record:
                each.record[kind] = _derive(kind, part, each)
            part = cast(_Part | None, each.record[kind])
    return cast(_Part, stage.record[kind])


def _derive(kind: type[_Part], before: _Part | None, stage: Stage) -> _Part | None:
    if before is not None and stage.previous and not stage.changed:
        return before
    try:
        module = stage.snapshot.module
    except WorkbenchError:  # a stage of a dump log need not parse
        return before
    return kind.derive(before, module)
