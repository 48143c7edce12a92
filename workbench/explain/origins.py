"""What an op came from and what it becomes, across all stages and back to the user's own line."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.contexts import collection_paused
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.finding import find_ops
from workbench.explain.origin_links import links_of
from workbench.explain.positions import op_lines, source_lines
from workbench.lowering.source_map import SourceLine
from workbench.lowering.stage import Stage
from workbench.wording import listed, shortened


@dataclass(frozen=True)
class Kin:
    """The ops of one stage that are related to the one asked about."""

    stage: Stage
    lines: tuple[int, ...]
    by_structure: bool = False
    """Whether a link on the way here was matched by structure, not recorded by MLIR."""
    absence: str = ""
    """Why there are no lines."""

    @property
    def step(self) -> str:
        return str(self.stage.step or "input")

    def __str__(self) -> str:
        names = op_lines(self.stage)
        ops = listed([f"{names[line]} (line {line})" for line in self.lines], 4)
        return self.absence or ops + (", matched by structure" if self.by_structure else "")


@dataclass(frozen=True, repr=False)
class Origins(Drawable):
    stage: int
    line: int
    kin: tuple[Kin, ...]
    """One for each stage."""
    source_lines: tuple[int, ...]
    """In the text that the user loaded, or in the Python of a kernel. Empty if unknown."""
    python: tuple[SourceLine, ...] = ()
    """For a kernel written in Python: the op's line, and then the calls that led there."""

    @property
    def lines(self) -> dict[int, list[int]]:
        """The related lines, by the stage's index."""
        return {index: list(kin.lines) for index, kin in enumerate(self.kin) if kin.lines}

    @property
    def source(self) -> list[str]:
        if self.python:
            return list(map(str, self.python))
        stage = self.kin[0].stage.lineage()[0]
        text = stage.source.split("\n")
        found = [f"{stage.name}:{n}: {shortened(text[n - 1].strip())}" for n in self.source_lines]
        return found or [f"Its line in {stage.name} is unknown."]

    def __repr__(self) -> str:
        rows = [
            f"{'>' if index == self.stage else ' '}{index:>2}  {kin.step}: {kin}"
            for index, kin in enumerate(self.kin)
        ]
        return "\n".join([*self.source[:4], *rows])


@collection_paused()
def origins(stages: Sequence[Stage], index: int, op: int | str) -> Origins:
    """`op` is a line of that stage's text, a `%value`, or an op name (the first of that name)."""
    if not -len(stages) <= index < len(stages):
        raise WorkbenchError(f"This trace has stages 0 to {len(stages) - 1}, not {index}.")
    index %= len(stages)
    start = Kin(stages[index], (_line_of(stages[index], op),))
    earlier = [start]
    while earlier[-1].stage.previous:
        earlier.append(_came_from(earlier[-1]))
    later = [start]
    for stage in stages[index + 1 :]:
        later.append(_became(later[-1], stage))
    in_source = source_lines(earlier[-1].stage)
    source = sorted({in_source[line] for line in earlier[-1].lines if line in in_source})
    kin = [*earlier[index:0:-1], *later]
    python = start.stage.source_map.get(start.lines[0], ())
    source = [each.line for each in python] or source
    return Origins(index, start.lines[0], tuple(kin), tuple(source), python)


def _line_of(stage: Stage, op: int | str) -> int:
    found = [line for line, name in op_lines(stage).items() if op in (line, name)]
    return found[0] if found else find_ops(stage.snapshot.module, op)[0].line


def _came_from(kin: Kin) -> Kin:
    assert kin.stage.previous
    if not kin.lines:
        return Kin(kin.stage.previous, (), absence="unknown")
    links = links_of(kin.stage)
    pairs = {(line, before) for line in kin.lines for before in links.sources.get(line, ())}
    if not pairs:
        return Kin(kin.stage.previous, (), absence=f"unknown: {kin.step} kept no record")
    guessed = kin.by_structure or not pairs.isdisjoint(links.guessed)
    return Kin(kin.stage.previous, tuple(sorted({before for _, before in pairs})), guessed)


def _became(kin: Kin, stage: Stage) -> Kin:
    if not kin.lines:
        return Kin(stage, (), absence=kin.absence.partition(":")[0])
    links, wanted = links_of(stage), set(kin.lines)
    pairs = {(line, each) for line, befores in links.sources.items() for each in befores & wanted}
    if pairs:
        guessed = kin.by_structure or not pairs.isdisjoint(links.guessed)
        return Kin(stage, tuple(sorted({line for line, _ in pairs})), guessed)
    if len(links.sources) < len(op_lines(stage)):
        return Kin(stage, (), absence="unknown: erased, or among the ops of unrecorded origin")
    return Kin(stage, (), absence="gone: erased, or folded into another value")
