"""What the order of a log's dumps says about sibling ops that go through the same passes."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from workbench.lowering.units import Route


@dataclass(frozen=True)
class Turns:
    """The coming dumps that lie in one of several siblings."""

    siblings: Sequence[Route]
    kinds: dict[int, Hashable]
    """By its index, each dump's pass and kind of op."""

    def one_after_another(self) -> dict[int, Route]:
        """Whose each dump is, if the log repeats one sequence for each sibling in turn."""
        kinds, times = list(self.kinds.values()), len(self.siblings)
        lengths = range(len(kinds) // times, 0, -1)
        period = next((n for n in lengths if kinds[: n * times] == kinds[:n] * times), 0)
        owners = (sibling for sibling in self.siblings for _ in range(period))
        return dict(zip(self.kinds, owners, strict=False))

    def shares(self) -> dict[int, int]:
        """For each dump, how many of its kind each sibling gets, if they divide evenly."""
        counts, times = Counter(self.kinds.values()), len(self.siblings)
        return {
            at: counts[kind] // times for at, kind in self.kinds.items() if not counts[kind] % times
        }
