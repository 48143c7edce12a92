"""Any runs beside each other: one stage on several back ends, or several stages."""

from dataclasses import dataclass

from workbench.check.comparison import Difference, differences
from workbench.check.tolerance import Tolerance
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.running.dispatch import origin_of
from workbench.runs.result import Run


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Drawable):
    runs: list[Run]
    labels: list[str]
    differences: list[list[Difference]]
    """For each run, against the first."""

    @property
    def agree(self) -> bool:
        """Whether every run gives what the first gives, and has no other fault."""
        return not any(self.complaints(index) for index in range(len(self.runs)))

    @property
    def largest_error(self) -> float:
        return max(
            (each.largest_error for found in self.differences for each in found), default=0.0
        )

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, which: int | str) -> Run:
        """A run by its position or its label."""
        if isinstance(which, str) and which not in self.labels:
            raise KeyError(f"There is no run {which!r}. There are: {', '.join(self.labels)}.")
        return self.runs[self.labels.index(which) if isinstance(which, str) else which]

    def complaints(self, index: int) -> list[str]:
        known = {fault.kind for fault in self.runs[0].faults}
        faults = [repr(fault) for fault in self.runs[index].faults if fault.kind not in known]
        return faults or [each.message for each in self.differences[index] if each.is_wrong]

    def __repr__(self) -> str:
        rows = [f"{len(self)} runs {'agree' if self.agree else 'differ'}"]
        rows.append(f"{self.labels[0]}: {self.runs[0]!r}".replace("\n", "\n    "))
        for index in range(1, len(self)):
            same = "the same, up to rounding" if self.differences[index] else "the same"
            rows.append(f"{self.labels[index]}: {'; '.join(self.complaints(index)) or same}")
        return "\n".join(rows)


def compare(*runs: Run, **named: Run) -> SideBySide:
    """Lays runs beside the first of them. Keywords give them labels."""
    every = [*runs, *named.values()]
    if not every or not all(isinstance(run, Run) for run in every):
        raise WorkbenchError("compare takes runs, such as those that program.run() gives.")
    tolerance = Tolerance(every[0])
    found = [differences(every[0], run, tolerance) for run in every[1:]]
    return SideBySide(every, [*_labels(runs), *named], [[], *found])


def _labels(runs: tuple[Run, ...]) -> list[str]:
    """The first way of naming them that tells them apart."""
    origins = [origin_of(run) for run in runs]
    stages = [f"stage {len(each[0].lineage()) - 1}" if each else "loaded" for each in origins]
    namings = [
        [run.backend for run in runs],
        stages,
        [f"@{each[1].entry}" if each and each[1].entry else "" for each in origins],
        [f"{stage} on {run.backend}" for stage, run in zip(stages, runs, strict=True)],
    ]
    distinct = (names for names in namings if len(set(names) - {""}) == len(runs))
    return next(distinct, [f"run {index}" for index in range(len(runs))])
