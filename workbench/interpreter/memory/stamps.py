"""Packs who made an access, and when, into one int64; and tells whether two are ordered.

From the low bits up: the lane, the subgroup, the workgroup, two flags, and the event, which stands
for one op between two barriers. 0 means nobody.
"""

import math
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads, threads_per_workgroup, visible_ids
from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.clocks import Clocks
from workbench.interpreter.memory.warp_tiles import WARP, is_warp_tile
from workbench.runs.launch import Launch, is_in_subgroup_range
from workbench.runs.result import Actor

_ATOMIC, _COLLECTIVE = 1, 2


class Stamps:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        subgroups, lanes = threads_per_workgroup(launch)
        self._lane_bits = (lanes - 1).bit_length()
        self._local_bits = self._lane_bits + (subgroups - 1).bit_length()
        self._thread_bits = self._local_bits + (math.prod(launch.grid) - 1).bit_length()
        self._thread_mask = (1 << self._thread_bits) - 1
        self._sites: list[Site] = []
        self._events: dict[Site, int] = {}
        self._ordered_up_to: Any = None
        """For each workgroup, the last event before its latest barrier."""
        self._lanes_met_at = 0
        self._synchronized: Any = None
        """For each workgroup, the last event before its latest acquire, and before its release."""
        self.clocks: Clocks | None = None
        """Once this batch has used a named barrier."""
        self._threads: tuple[Threads | None, Any] = (None, None)

    def of(self, access: Access, threads: Threads) -> tuple[Any, int]:
        """Two parts whose sum is each thread's stamp. Accesses share the first, an array."""
        if self._threads[0] is not threads:
            ids = threads.workgroup_number << self._local_bits
            self._threads = threads, ids | threads.subgroup_id << self._lane_bits | threads.lane_id
        if access.op not in self._events:
            self._sites.append(access.op)
            self._events[access.op] = len(self._sites)
        flags = _ATOMIC * (access.kind == "atomic") + _COLLECTIVE * access.place.collective
        ids = self._threads[1]
        if is_warp_tile(access, threads):  # the warp's first thread stands for it
            ids, flags = ids & -min(WARP, 1 << self._local_bits), flags | _COLLECTIVE
        if self._launch.has_subgroup_ranges and not is_in_subgroup_range(access.op.ir):
            ids = ids[..., :1, :]  # all subgroup ranges make this access as one
        return ids, (self._events[access.op] * 4 + flags) << self._thread_bits

    def barrier(self, threads: Threads, arrived: Any) -> None:
        if self._ordered_up_to is None:
            self._ordered_up_to = np.zeros(math.prod(self._launch.grid), np.int64)
        numbers, arrived = np.broadcast_arrays(threads.workgroup_number, arrived)
        self._ordered_up_to[numbers[arrived]] = len(self._sites)
        self._events.clear()

    def arrive(self, threads: Threads, barrier: int, subgroups: Any) -> None:
        if self.clocks is None:
            self.clocks = Clocks(threads, 1 << self._local_bits - self._lane_bits)
        self.clocks.arrive(barrier, subgroups, len(self._sites))
        self._events.clear()

    def lanes_meet(self) -> None:
        self._lanes_met_at = len(self._sites)
        self._events.clear()

    def synchronize(self, workgroups: Any, acquires: bool, releases: bool) -> None:
        """What came before a release is ordered before what follows any later acquire.

        That takes no note of which lock each one touched, so it may miss a race but invents none.
        """
        if self._synchronized is None:
            self._synchronized = np.zeros((2, math.prod(self._launch.grid)), np.int64)
        for events, happens in zip(self._synchronized, (acquires, releases), strict=True):
            if happens:
                events[workgroups] = len(self._sites)
        self._events.clear()

    def other_thread(self, first: Any, second: Any) -> Any:
        return (first ^ second) & self._thread_mask != 0

    def other_workgroup(self, first: Any, second: Any) -> Any:
        return ((first ^ second) & self._thread_mask) >> self._local_bits != 0

    def concurrent(self, earlier: Any, later: Any) -> Any:
        """Which pairs nothing orders. Both are flat arrays, and `later` come from one op."""
        apart = (earlier ^ later) & self._thread_mask
        found = (apart != 0) & (earlier != 0)
        if not found.any():
            return found
        flags = int(later[0]) >> self._thread_bits
        if flags & _ATOMIC:
            found &= (earlier >> self._thread_bits) & _ATOMIC == 0
        if self._lane_bits:
            together: Any = self._launch.lockstep or bool(flags & _COLLECTIVE)
            together = together or (earlier >> self._thread_bits) & _COLLECTIVE != 0
            together = together | (earlier >> self._thread_bits + 2 <= self._lanes_met_at)
            found &= ~((apart >> self._lane_bits == 0) & together)
        if self._ordered_up_to is not None:
            barrier = self._ordered_up_to[(later & self._thread_mask) >> self._local_bits]
            found &= (apart >> self._local_bits != 0) | (earlier >> self._thread_bits + 2 > barrier)
        if self._synchronized is not None:
            acquired, released = self._synchronized
            mine, theirs = self._subgroup_of(later)[0], self._subgroup_of(earlier)[0]
            ordered_up_to = np.minimum(acquired[mine], released[theirs])
            found &= earlier >> self._thread_bits + 2 > ordered_up_to
        if self.clocks:
            workgroup, waiter = self._subgroup_of(later)
            known = self.clocks.known(workgroup, waiter, self._subgroup_of(earlier)[1])
            found &= (apart >> self._local_bits != 0) | (earlier >> self._thread_bits + 2 > known)
        return found

    def _subgroup_of(self, stamps: Any) -> tuple[Any, Any]:
        """The number of each one's workgroup, and its subgroup there."""
        workgroup, local = np.divmod(stamps & self._thread_mask, 1 << self._local_bits)
        return workgroup, local >> self._lane_bits

    def follows_any(self, cells: Any, later: Any, earlier_cells: Any, earlier: Any) -> Any:
        """Which of `later` are ordered after at least one of the earlier accesses of their cell."""
        found = np.zeros(cells.size, bool)
        for within in (0, self._lane_bits, self._local_bits):
            # What orders an access for its neighbour does so for all of that subgroup or workgroup.
            neighbour = (earlier & self._thread_mask) ^ (1 << within >> 1)
            seen = ~self.concurrent(earlier, neighbour | later[0] & ~self._thread_mask)
            mine, theirs = (
                where << self._thread_bits | (who & self._thread_mask) >> within
                for where, who in ((cells, later), (earlier_cells[seen], earlier[seen]))
            )
            found |= np.isin(mine, theirs)
        return found

    def actor(self, stamp: int) -> Actor:
        site, thread = self._sites[(stamp >> self._thread_bits + 2) - 1], stamp & self._thread_mask
        number, local = divmod(thread, 1 << self._local_bits)
        z, y, x = map(int, np.unravel_index(number, self._launch.grid[::-1]))
        ids = visible_ids(self._launch, (x, y, z), *divmod(local, 1 << self._lane_bits))
        return Actor(site.name, site.line, *ids)
