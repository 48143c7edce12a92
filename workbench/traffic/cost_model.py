"""What memory accesses cost, under a model that is simple enough to work out by hand."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.traffic.cache import Cache
from workbench.wording import counted

_LARGEST_PARAMETER = 2**30


def _parameter(default: int, label: str) -> Any:
    return field(default=default, metadata={"label": label})


@dataclass(frozen=True)
class CostModel:
    """The defaults are near to Intel's Xe. It counts work, and does not predict time."""

    block_bytes: int = _parameter(2048, "Bytes in a block message")
    message_lanes: int = _parameter(32, "Addresses in a scattered message")
    lane_bytes: int = _parameter(32, "Bytes at each address")
    line_bytes: int = _parameter(64, "Bytes in a cache line")
    banks: int = _parameter(16, "Banks")
    bank_bytes: int = _parameter(4, "Bytes in a bank's word")
    cache_bytes: int = _parameter(32 * 1024, "Bytes in the cache")
    cache_ways: int = _parameter(8, "Lines in a set of the cache")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, Integral) and 1 <= int(value) <= _LARGEST_PARAMETER):
                raise WorkbenchError(
                    f"{name} is a whole number from 1 to {_LARGEST_PARAMETER}, not {value!r}."
                )

    @classmethod
    def labels(cls) -> dict[str, str]:
        return {each.name: each.metadata["label"] for each in fields(cls)}

    def changed(self, **parameters: int) -> CostModel:
        if unknown := parameters.keys() - self.labels():
            raise WorkbenchError(
                f"The cost model has no {min(unknown)}. It has: {', '.join(self.labels())}."
            )
        return replace(self, **parameters)

    def __str__(self) -> str:
        return (
            f"A subgroup sends a block in messages of up to {self.block_bytes} bytes, and a "
            f"scattered access in messages of up to {self.message_lanes} addresses with "
            f"{self.lane_bytes} bytes at each. A message to global memory touches "
            f"{self.line_bytes}-byte cache lines; every buffer starts on one. The workgroup has "
            f"a {self.cache_ways}-way cache of {self.cache_bytes:,} bytes to itself, empty at "
            "first, which drops the line that was used longest ago. Shared local memory "
            f"has {self.banks} banks of {self.bank_bytes}-byte words, and each gives one word a "
            "turn: a bank conflict is a turn more than a message's words need."
        )

    @property
    def no_cost(self) -> Cost:
        """Zeros, in the target's own words."""
        return Cost()

    def empty_cache(self) -> Cache:
        return Cache(self.cache_bytes // self.line_bytes, self.cache_ways)

    def lines_touched(self, starts: NDArray[np.int64], size: int) -> NDArray[np.int64]:
        """The cache lines that elements of `size` bytes at `starts` lie in, in ascending order."""
        if not starts.size:
            return starts
        return _units(starts, size, np.zeros_like(starts), self.line_bytes)[1]

    def cost(
        self, space: str, starts: NDArray[np.int64], size: int, messages: NDArray[np.int64]
    ) -> Cost:
        """Of elements of `size` bytes at `starts`, which travel in `messages`, numbered from 0."""
        if not starts.size:
            return self.no_cost
        cost = self.no_cost._replace(messages=int(messages.max()) + 1, bytes=starts.size * size)
        if space == "global":
            carrying, _ = _units(starts, size, messages, self.line_bytes)
            distinct, _ = _units(starts, 1, messages, 1)
            fewest = -(-np.bincount(distinct) * size // self.line_bytes)
            # Elements that overlap hold fewer bytes than their number says.
            fewest = np.minimum(fewest, np.bincount(carrying))
            return cost._replace(lines=carrying.size, fewest_lines=int(fewest.sum()))
        if space == "workgroup":
            carrying, words = _units(starts, size, messages, self.bank_bytes)
            queues, lengths = np.unique(
                carrying * self.banks + words % self.banks, return_counts=True
            )
            turns = np.zeros(cost.messages, np.int64)
            np.maximum.at(turns, queues // self.banks, lengths)
            needed = -(-np.bincount(carrying) // self.banks)
            return cost._replace(bank_conflicts=int((turns - needed).sum()))
        return cost


class Cost(NamedTuple):
    messages: int = 0
    bytes: int = 0
    lines: int = 0
    """The cache lines of global memory that each message touches, summed."""
    fewest_lines: int = 0
    """What `lines` would be if each message's bytes lay together and aligned."""
    bank_conflicts: int = 0
    misses: int = 0
    """The lines of global memory that were not in the cache."""

    def plus(self, other: Cost) -> Cost:
        return type(other)(*map(add, self, other))

    @property
    def line_noun(self) -> str:
        """What the target calls the unit in which it fetches global memory."""
        return "cache line"

    @property
    def labels(self) -> tuple[str, ...]:
        """A heading for each field."""
        lines = f"{self.line_noun.capitalize()}s", f"Fewest {self.line_noun.split()[-1]}s"
        return "Messages", "Bytes", *lines, "Bank conflicts", "Cache misses"

    def __str__(self) -> str:
        parts = [counted(self.messages, "message"), counted(self.bytes, "byte")]
        if self.lines:
            parts.append(f"{counted(self.lines, self.line_noun)} (fewest {self.fewest_lines:,})")
            parts.append(counted(self.misses, "miss"))
        if self.bank_conflicts or not self.lines:
            parts.append(counted(self.bank_conflicts, "bank conflict"))
        return ", ".join(parts)


def _units(
    starts: NDArray[np.int64], size: int, messages: NDArray[np.int64], unit: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each distinct pair of a message and a unit of memory that it touches."""
    first, last = starts // unit, (starts + size - 1) // unit
    span = int(last.max()) + 1
    steps = range(int((last - first).max()) + 1)
    pairs = np.concatenate([messages * span + np.minimum(first + step, last) for step in steps])
    pairs.sort()
    return np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], span)
