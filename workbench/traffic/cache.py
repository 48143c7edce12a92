"""A cache that is simple enough to follow by hand. It tells loop orders apart."""

from collections import defaultdict
from collections.abc import Hashable, Iterable


class Cache:
    """Set-associative, and empty at first. A full set drops the line that was used longest ago.

    Every buffer starts in set 0. A store brings its line in, as a load does.
    """

    def __init__(self, lines: int, ways: int) -> None:
        self._ways = max(1, min(ways, lines))
        self._set_count = max(1, lines // self._ways)
        self._sets: defaultdict[int, dict[tuple[Hashable, int], bool]] = defaultdict(dict)
        """The lines of each set, oldest first."""

    def count_misses(self, buffer: Hashable, lines: Iterable[int]) -> int:
        """Uses those lines of the buffer in turn."""
        misses = 0
        for line in lines:
            held = self._sets[line % self._set_count]
            if not held.pop((buffer, line), False):
                misses += 1
                if len(held) == self._ways:
                    del held[next(iter(held))]
            held[buffer, line] = True
        return misses
