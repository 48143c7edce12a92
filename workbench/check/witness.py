"""One input of one function, with all that it takes to run it again."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from workbench.lowering.stage import Stage
from workbench.running.dispatch import run_stage
from workbench.running.stand_ins import with_stand_ins
from workbench.runs.request import Externals, RunRequest, StridedArray
from workbench.runs.result import Run, Triple
from workbench.wording import times

_SHOWN_ELEMENTS = 8


class _Program(Protocol):
    stage: Stage


@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    """An input. As `report.witness`, it is the simplest one found on which a stage differs."""

    entry: str | None
    args: tuple[Any, ...] = ()
    grid: Triple | None = None
    block: Triple | None = None
    """Both are `None` where the kernel's own launch was used, and for a function."""
    level: str | None = None
    lanes: int | None = None
    externals: Externals = field(default_factory=dict)
    """The user's own."""
    stand_ins: int | None = 0
    """The seed of the stand-ins for the other declared functions; `None` for none."""
    backend: str = "interpreter"
    searched: bool = False
    """Whether the search made it up, so that its floats may be far from mild."""

    @classmethod
    def of(cls, request: RunRequest) -> "Witness":
        launch = request.grid, request.block, request.level, request.lanes
        return cls(request.entry, request.args, *launch, request.externals)

    def request(self, stage: Stage) -> RunRequest:
        """What to ask of that stage, or of any other in its lowering."""
        launch = self.grid, self.block, self.level, self.lanes
        request = RunRequest(self.args, self.entry, *launch, externals=self.externals)
        return request if self.stand_ins is None else with_stand_ins(stage, request, self.stand_ins)

    def run(self, program: _Program) -> Run:
        """Runs a program on this input, with the same stand-ins for its declared functions."""
        return run_stage(program.stage, self.request(program.stage), self.backend)

    def __repr__(self) -> str:
        text = f"@{self.entry or 'main'}({', '.join(map(spell_argument, self.args))})"
        launch = {"grid": self.grid, "block": self.block}
        sizes = [f"{name} {times(np.ravel(each))}" for name, each in launch.items() if each]
        return f"{text} on {', '.join(sizes)}" if sizes else text


def spell_argument(value: Any) -> str:
    """A scalar or a short array in full, and a longer one by its form and what stands out."""
    array = np.asarray(value)
    if not array.ndim:
        return _spell_number(array[()])
    form, flat = f"{times(array.shape)} {array.dtype.name}", array.ravel()
    if isinstance(value, StridedArray) and value.layout:
        form += f" at offset {value.layout[0]} with strides {list(value.layout[1])}"
    if flat.size <= _SHOWN_ELEMENTS:
        return f"{form} [{', '.join(map(_spell_number, flat))}]"
    if (flat == float(flat[0].real) + np.arange(flat.size)).all() and flat[0] != flat[1]:
        return f"{form} [{', '.join(map(_spell_number, flat[:2]))}, ..., {_spell_number(flat[-1])}]"
    words = flat.view(f"V{flat.itemsize}")
    usual = np.argmax(words == words[:3][np.argmax([(words == w).sum() for w in words[:3]])])
    others = np.flatnonzero(words != words[usual])
    if others.size > 3:
        return form
    places = [list(map(int, np.unravel_index(at, array.shape))) for at in others]
    but = ", ".join(f"{_spell_number(array[*at])} at {at}" for at in places)
    return f"{form} of {_spell_number(flat[usual])}" + (f" but {but}" if but else "")


def _spell_number(number: Any) -> str:
    return str(number).removesuffix(".0").lower()
