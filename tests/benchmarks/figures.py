"""What a benchmark reports, and how it times."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    ours: float
    reference: str
    """The peer measured in the same run, or "limit"."""
    theirs: float
    most: float = 1.0
    """The target: `ours / theirs` is at most this. 100 times faster is 0.01."""
    unit: str = "s"

    @property
    def met(self):
        return self.ours <= self.most * self.theirs


def best_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
