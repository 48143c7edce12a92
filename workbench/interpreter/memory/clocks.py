"""What named barriers order: for each subgroup, how far it has waited for each of the others."""

from typing import Any

import numpy as np

from workbench.interpreter.engine.threads import Threads


class Clocks:
    """For one batch of workgroups. Time is counted in the events of `stamps`."""

    def __init__(self, threads: Threads, subgroups: int) -> None:
        self._shape = (*threads.shape[:-1], 1)
        self._workgroups = np.broadcast_to(threads.workgroup_number, threads.workgroups).ravel()
        self._known = np.zeros((self._workgroups.size, subgroups, subgroups), np.int32)
        """By workgroup, by the subgroup that waited, and by the one that it waited for."""
        self._arrived: dict[int, Any] = {}

    def arrive(self, barrier: int, subgroups: Any, now: int) -> None:
        """They pass on what they did, and what they have waited for themselves."""
        workgroup, subgroup = self._listed(subgroups)
        arrived = self._arrived.setdefault(barrier, np.zeros_like(self._known[:, 0]))
        np.maximum.at(arrived, workgroup, self._known[workgroup, subgroup])
        arrived[workgroup, subgroup] = now

    def wait(self, barrier: int, subgroups: Any) -> None:
        if barrier in self._arrived:
            at = self._listed(subgroups)
            self._known[at] = np.maximum(self._known[at], self._arrived[barrier][at[0]])

    def known(self, workgroup: Any, waiter: Any, other: Any) -> Any:
        """The last event of `other` that is ordered before what `waiter` does now."""
        at = np.searchsorted(self._workgroups[:-1], workgroup)
        return self._known[at, waiter, other]

    def _listed(self, subgroups: Any) -> tuple[Any, ...]:
        return np.nonzero(np.broadcast_to(subgroups, self._shape).reshape(len(self._known), -1))
