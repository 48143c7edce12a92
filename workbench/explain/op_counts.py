"""How many ops of each kind a stage has, and how its pass changed that."""

from collections import Counter
from collections.abc import Iterator, Mapping

from workbench.drawable import Drawable
from workbench.ir.ir_text import op_name_on
from workbench.lowering.stage import Stage
from workbench.wording import counted, listed


class OpCounts(Mapping[str, int], Drawable):
    """As `--print-op-stats` counts: the hidden body of a `linalg.matmul` is included."""

    def __init__(self, counts: Counter[str], before: Counter[str]) -> None:
        self._counts = counts
        self.before = before
        names = sorted({*counts, *self.before})
        self.change = {n: counts[n] - self.before[n] for n in names if counts[n] != self.before[n]}
        """By op name, for those that the pass made more or fewer of."""

    def __getitem__(self, name: str) -> int:
        return self._counts[name]

    def __contains__(self, name: object) -> bool:
        return name in self._counts

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._counts))

    def __len__(self) -> int:
        return len(self._counts)

    @property
    def summary(self) -> str:
        largest = sorted(self.change.items(), key=lambda change: -abs(change[1]))
        changes = listed([f"{change:+} {name}" for name, change in largest])
        return counted(self._counts.total(), "op") + (f": {changes}" if changes else "")

    def __repr__(self) -> str:
        rows = [
            f"{self[name]:>6}  {name}" + (f"  ({change:+})" if change else "")
            for name in sorted({*self, *self.change})
            for change in [self.change.get(name)]
        ]
        return "\n".join([counted(self._counts.total(), "op"), *rows])


def op_counts(stage: Stage) -> OpCounts:
    """Where MLIR cannot read one of the two stages, both are counted by their lines."""
    previous = stage.previous or stage
    after, before = stage.snapshot.op_names, previous.snapshot.op_names
    if after and before:
        return OpCounts(after, before)
    return OpCounts(_printed_counts(stage), _printed_counts(previous))


def _printed_counts(stage: Stage) -> Counter[str]:
    return Counter(filter(None, map(op_name_on, stage.snapshot.text.split("\n"))))
