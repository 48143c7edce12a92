"""Which thread's copy of a value is shown, and the controls that choose another."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from workbench.ir.model import Op, Value
from workbench.runs.launch import Launch
from workbench.runs.result import Run
from workbench.views.blocks import Number, ViewBlock


@dataclass
class Thread:
    """One execution of an op: by whom, and which time. The host has no launch and no ids."""

    launch: Launch | None = None
    launches: Sequence[int] = (0,)
    """Which of the run's launches reach the op."""
    workgroup: tuple[int, int, int] = (0, 0, 0)
    subgroup: int | None = None
    lane: int | None = None
    iteration: int = 0

    @classmethod
    def nearest(
        cls, run: Run, value: Value, entry: Op, workgroup: Sequence[int], subgroup: int, lane: int
    ) -> "Thread":
        """Controls outlast a change of stage, so what they ask for may be out of range."""
        op = value.owner if isinstance(value.owner, Op) else value.owner.parent
        around = [op, *op.ancestors()]
        lines = {each.line for each in around}
        launches = [index for index, line in enumerate(run.kernel_lines) if line in lines]
        if not launches and (entry in around or not run.launches):
            return cls()
        launches = launches or [0]  # in a function that a kernel may have called
        launch = run.launches[launches[0]]
        x, y, z = (min(at, size - 1) for at, size in zip(workgroup, launch.grid, strict=True))
        return cls(
            launch,
            launches,
            (x, y, z),
            None if launch.level == "workgroup" else min(subgroup, launch.subgroups - 1),
            min(lane, _lanes_of(launch) - 1) if launch.level == "lane" else None,
        )

    @property
    def ids(self) -> dict[str, Any]:
        ids = {"workgroup": self.workgroup, "subgroup": self.subgroup, "lane": self.lane}
        return {name: id_ for name, id_ in ids.items() if self.launch and id_ is not None}

    def controls(self) -> list[ViewBlock]:
        if not (launch := self.launch):
            return []
        axes = zip("xyz", self.workgroup, launch.grid, strict=True)
        choices: list[tuple[str, str, int | None, int]] = [
            *((axis, f"Workgroup {axis}", at, size) for axis, at, size in axes),
            ("subgroup", "Subgroup", self.subgroup, launch.subgroups),
            ("lane", "Lane", self.lane, _lanes_of(launch)),
        ]
        return [
            Number(name, label, at, most=count - 1)
            for name, label, at, count in choices
            if at is not None and count > 1
        ]


def _lanes_of(launch: Launch) -> int:
    return min(launch.lanes, prod(launch.block))
