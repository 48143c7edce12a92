"""Finds the launch that covers a kernel's buffers, by growing it."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.run import interpret
from workbench.ir.model import Op
from workbench.lowering.stage import Stage
from workbench.running.dispatch import is_sound, with_arguments
from workbench.running.seeded_inputs import seeded_arguments
from workbench.running.stand_ins import with_stand_ins
from workbench.runs.call import call_of
from workbench.runs.dialect import Launch
from workbench.runs.entry import ops_run_by
from workbench.runs.launch import is_kernel, launch_of
from workbench.runs.probe import Probe
from workbench.runs.request import RunRequest
from workbench.runs.result import Run, Triple
from workbench.runs.signatures import entry_of, input_entry

_LAUNCH_WORK = 1e6
_MOST_THREADS = 1024
_GROUP_IDS = ("block_id", "global_id", "ctaid.x", "program_id")
_THREAD_IDS = ("thread_id", "global_id", ".tid.x")
_Run = Callable[[Stage, RunRequest], Run]
_Sizes = tuple[int, ...]
"""The grid's three sizes, then the block's, each as a multiple of the default launch."""


def with_found_launch(stage: Stage, request: RunRequest) -> RunRequest:
    """The request with whatever it lacks: seeded arguments, stand-ins and a covering launch.

    Every stage of a lowering gets the launch that covers its input's buffers.
    """
    is_open = not request.args or (request.grid is None and request.block is None)
    given = with_stand_ins(stage, request)
    request = with_arguments(stage, given)
    for earlier in stage.lineage() if is_open else ():
        with suppress(WorkbenchError):
            return _on_the_first_guess(earlier, given, request) or with_covering_launch(
                earlier, request
            )
    return request


def _on_the_first_guess(stage: Stage, given: RunRequest, chosen: RunRequest) -> RunRequest | None:
    """The most telling arguments may have been passed over only for want of threads."""
    kernel = input_entry(stage, given.entry)
    if given.args or call_of(stage) or not is_kernel(kernel):
        return None
    args = next(seeded_arguments(kernel))
    if all(map(np.array_equal, args, chosen.args)):
        return None
    found = with_covering_launch(stage, replace(chosen, args=args))
    return found if is_sound(stage, found) else None


def other_launches(stage: Stage, given: RunRequest, found: Launch) -> list[tuple[Triple, Triple]]:
    """Grids and blocks near the one that was found, where `given` and the IR leave them open.

    Some share out the same threads in another way, and some have threads to spare.
    """
    kernel = entry_of(stage, given.entry)
    default = launch_of(stage, kernel, given.grid, given.block, given.level, given.lanes)
    ops = list(ops_run_by(kernel))
    counts = any("atomic" in op.name for op in ops)
    has_groups, has_threads = (
        is_open and (counts or any(_reads_id(op, names) for op in ops))
        for is_open, names in (
            (default.open_grid and given.grid is None, _GROUP_IDS),
            (default.open_block and given.block is None, _THREAD_IDS),
        )
    )
    (groups, *grid), (threads, *block) = found.grid, found.block
    has_room = has_threads and 2 * math.prod(found.block) <= _MOST_THREADS
    can_halve = has_threads and threads % (2 * default.block[0]) == 0
    sizes = [
        (groups + 1, threads, has_groups),
        (-(-groups // 2), 2 * threads, has_groups and has_room),
        (2 * groups, threads // 2, has_groups and can_halve),
        (groups, 2 * threads, has_room),
    ]
    return [((x, grid[0], grid[1]), (t, block[0], block[1])) for x, t, fits in sizes if fits]


def with_covering_launch(
    stage: Stage, request: RunRequest, work: float = _LAUNCH_WORK, run: _Run = interpret
) -> RunRequest:
    """Grows the grid and the block, where neither the request nor the IR fixes them.

    Each axis grows until the kernel faults or touches nothing new, or `work` is spent.
    """
    kernel = entry_of(stage, request.entry)
    if not is_kernel(kernel):
        return request
    default = launch_of(stage, kernel, request.grid, request.block, request.level, request.lanes)
    axes = [3, 4, 5] * (default.open_block and request.block is None)
    axes += [0, 1, 2] * (default.open_grid and request.grid is None)
    growth = _Growth(partial(run, stage), request, default, work, list(ops_run_by(kernel)))
    return growth.request_for(growth.grow(axes)) if axes else request


@dataclass(frozen=True)
class _Outcome:
    touched: int
    is_too_large: bool
    is_sound: bool
    """Too few threads may leave shared memory unwritten, which more of them put right."""


class _Growth:
    def __init__(
        self,
        run: Callable[[RunRequest], Run],
        request: RunRequest,
        default: Launch,
        work: float,
        ops: list[Op],
    ) -> None:
        self._run, self._request, self._default = run, request, default
        self._work, self._ops = work, ops
        self._outcomes: dict[_Sizes, _Outcome] = {}

    def grow(self, axes: list[int]) -> _Sizes:
        """All axes double in turn, so that a kernel gets both several workgroups and threads."""
        start: _Sizes = (1,) * 6
        sizes, growing = start, list(axes)
        if self._outcome(start).is_too_large:
            return start
        while growing and self._work > 0:
            for axis in list(growing):
                larger = _with(sizes, axis, 2 * sizes[axis])
                if self._gains(larger, sizes):
                    sizes = larger
                else:
                    growing.remove(axis)
        for axis in axes[::-1]:
            sizes = self._refine(sizes, axis)
        sound = [each for each, outcome in self._outcomes.items() if outcome.is_sound]
        if not self._outcome(sizes).is_sound:
            return max(sound, key=lambda each: self._outcomes[each].touched, default=start)
        for axis in axes:
            sizes = self._shared_out(sizes, axis)
        return sizes

    def _refine(self, sizes: _Sizes, axis: int) -> _Sizes:
        """The doubling has left the best size within a factor of two, above or below."""
        low, high = sizes[axis], 2 * sizes[axis]
        if high - low > 1 and self._work > 0 and self._gains(_with(sizes, axis, low + 1), sizes):
            while high - low > 1 and self._work > 0:
                middle = (low + high) // 2
                gains = self._gains(_with(sizes, axis, middle), _with(sizes, axis, low))
                low, high = (middle, high) if gains else (low, middle)
            return _with(sizes, axis, low)
        # A block keeps its power of two, which tree reductions count on.
        low, high, full = low // 2, low, self._outcome(sizes)
        while axis < 3 and high - low > 1 and self._work > 0:
            middle = high - 1 if high == sizes[axis] else (low + high) // 2
            is_enough = self._outcome(_with(sizes, axis, middle)) == full
            low, high = (low, middle) if is_enough else (middle, high)
        return _with(sizes, axis, high)

    def _shared_out(self, sizes: _Sizes, axis: int) -> _Sizes:
        """One thread covers all of a grid-stride loop, but it takes several to try its stride."""
        if sizes[axis] > 1 or axis % 3 or self._work <= 0:
            return sizes
        several = _with(sizes, axis, 4)
        if not any(_reads_id(op, _GROUP_IDS if axis < 3 else _THREAD_IDS) for op in self._ops):
            return sizes
        return several if self._outcome(several) == self._outcome(sizes) else sizes

    def _gains(self, larger: _Sizes, sizes: _Sizes) -> bool:
        threads = math.prod(larger[3:]) * math.prod(self._default.block)
        if threads > _MOST_THREADS and larger[3:] != sizes[3:]:
            return False
        before, after = self._outcome(sizes), self._outcome(larger)
        is_hopeful = not before.is_sound and not after.is_sound and larger[3] > sizes[3]
        gains = (after.touched, after.is_sound) > (before.touched, before.is_sound)
        return not after.is_too_large and (gains or is_hopeful)

    def _outcome(self, sizes: _Sizes) -> _Outcome:
        if sizes not in self._outcomes:
            request = replace(self.request_for(sizes), probe=Probe(footprint=True), watch=())
            run = self._run(request)
            assert run.observed
            self._work -= run.observed.work
            kinds = {fault.kind for fault in run.faults}
            is_too_large = bool(kinds - {"uninitialized", "undefined", "barrier-divergence"})
            self._outcomes[sizes] = _Outcome(run.observed.touched, is_too_large, not kinds)
        return self._outcomes[sizes]

    def request_for(self, sizes: _Sizes) -> RunRequest:
        """What did not grow is left to each stage's own default."""
        x, y, z, *block = (
            size * unit
            for size, unit in zip(sizes, (*self._default.grid, *self._default.block), strict=True)
        )
        return replace(
            self._request,
            grid=(x, y, z) if max(sizes[:3]) > 1 else self._request.grid,
            block=(block[0], block[1], block[2]) if max(sizes[3:]) > 1 else self._request.block,
        )


def _reads_id(op: Op, names: tuple[str, ...]) -> bool:
    """Whether it is one of those ops, along x."""
    return op.name.endswith(names) and not re.search("[yz]>", str(op.attributes.get("dimension")))


def _with(sizes: _Sizes, axis: int, size: int) -> _Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])
