"""The threads of a launch that run together: a box of workgroups, with all that is in them.

They lie along five axes: the workgroup's z, y and x, the subgroup, and the lane.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from workbench.runs.launch import Launch
from workbench.runs.result import Triple

AXES = 5
ThreadIds = tuple[Triple | None, int | None, int | None]


def threads_per_workgroup(launch: Launch) -> tuple[int, int]:
    """How many subgroups and lanes run the code separately."""
    if launch.level == "workgroup":
        return len(launch.range_starts), 1
    if launch.level == "subgroup":
        return launch.subgroups, 1
    lanes = launch.lanes if launch.thread_is_subgroup else math.prod(launch.block)
    return launch.subgroups, min(launch.lanes, lanes)


class Threads:
    """The ids of a batch of workgroups' threads, as arrays that broadcast."""

    def __init__(self, launch: Launch, origin: Triple, extent: Triple) -> None:
        self.launch = launch
        self.origin = origin
        self.shape = (*extent[::-1], *threads_per_workgroup(launch))
        self.workgroups = (*extent[::-1], 1, 1)
        """The shape of something that each workgroup has one of."""
        self.block_id = tuple(self._ids(2 - axis) + origin[axis] for axis in range(3))
        self.subgroup_id = self._ids(3)
        self.lane_id = self._ids(4)
        self.workgroup_memory: dict[Any, Any] = {}
        """By the op or argument that declares it."""
        self.allocations: list[Any] = []
        """What lasts until these workgroups end."""
        self._users: dict[Any, Any] = {}
        """For each allocation, which workgroups have accessed it; `True` once all have."""

    def _ids(self, axis: int) -> Any:
        if self.shape[axis] == 1:
            return np.int64(0)
        return np.arange(self.shape[axis]).reshape((-1,) + (1,) * (AXES - 1 - axis))

    @cached_property
    def subgroup_seen(self) -> Any:
        """What `gpu.subgroup_id` gives: at workgroup level, the first subgroup of the range."""
        is_workgroup = self.launch.level == "workgroup"
        return (
            np.take(self.launch.range_starts, self.subgroup_id)
            if is_workgroup
            else self.subgroup_id
        )

    @cached_property
    def _linear_thread(self) -> Any:
        if self.launch.thread_is_subgroup:
            return self.subgroup_id
        return self.subgroup_seen * self.launch.lanes + self.lane_id

    @cached_property
    def thread_id(self) -> tuple[Any, ...]:
        block = self.launch.block
        return tuple(
            self._linear_thread // math.prod(block[:axis]) % size if size > 1 else np.int64(0)
            for axis, size in enumerate(block)
        )

    @cached_property
    def exists(self) -> Any:
        """False for the lanes that a last, partial subgroup lacks; `None` if it lacks none."""
        mask = self._linear_thread < math.prod(self.launch.block)
        return None if mask.all() else mask

    @cached_property
    def workgroup_number(self) -> Any:
        (x, y, z), grid = self.block_id, self.launch.grid
        return (z * grid[1] + y) * grid[0] + x

    def ids_at(self, index: tuple[int, ...]) -> ThreadIds:
        z, y, x, subgroup, lane = map(int, index)
        workgroup = (self.origin[0] + x, self.origin[1] + y, self.origin[2] + z)
        return visible_ids(self.launch, workgroup, subgroup, lane)

    def note_use(self, allocation: Any, active: Any, rank: int) -> None:
        """Notes an access to the `active` elements, which have `rank` own axes; `None` is all."""
        if (users := self._users.get(allocation, False)) is True:
            return
        if active is not None:
            padded = np.reshape(active, (1,) * (AXES + rank) + np.shape(active))
            z = padded.ndim - rank - AXES
            users = users | padded.any(axis=(*range(z), *range(z + 3, padded.ndim)))
        self._users[allocation] = active is None or bool(users.all()) or users

    def is_first_spare(self, allocation: Any, workgroup: Triple) -> bool:
        """Whether a workgroup has not used the allocation, and the one before it has. If that one
        ran in an earlier box, it is taken to have."""
        users = np.broadcast_to(self._users.get(allocation, False), self.shape[:3])
        x, y, z = (max(id_ - 1, 0) for id_ in workgroup)
        before = self.index_of((x, y, z))
        return not users[self.index_of(workgroup)] and (before is None or bool(users[before]))

    def index_of(self, workgroup: Triple) -> tuple[int, ...] | None:
        """Where a workgroup lies along the first three axes, if it is in this box."""
        index = tuple(workgroup[axis] - self.origin[axis] for axis in (2, 1, 0))
        return index if all(0 <= i < n for i, n in zip(index, self.shape, strict=False)) else None


def visible_ids(launch: Launch, workgroup: Triple, subgroup: int, lane: int) -> ThreadIds:
    level = launch.level
    return workgroup, None if level == "workgroup" else subgroup, lane if level == "lane" else None


def split_grid(launch: Launch, most_workgroups: int) -> Iterator[Threads]:
    """Covers the grid with boxes that are near cubes, so that they share the most operands."""
    extent = list(launch.grid)
    while math.prod(extent) > max(most_workgroups, 1):
        longest = max((2, 1, 0), key=extent.__getitem__)
        extent[longest] = -(-extent[longest] // 2)
    for z, y, x in product(*(range(0, launch.grid[axis], extent[axis]) for axis in (2, 1, 0))):
        a, b, c = (
            min(n, end - at) for n, end, at in zip(extent, launch.grid, (x, y, z), strict=True)
        )
        yield Threads(launch, (x, y, z), (a, b, c))
