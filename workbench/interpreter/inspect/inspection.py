"""Answers questions about a finished run. A run is repeatable, so it records only when asked."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.execution import Execution
from workbench.interpreter.inspect.recording import Recorder, WriterLog
from workbench.interpreter.inspect.watching import (
    History,
    Pick,
    choices,
    owner_of,
    sample,
    values_named,
)
from workbench.ir.model import Value
from workbench.runs.result import Actor, Finished, Recording, Run, Triple
from workbench.wording import times

_QUICK_SECONDS = 0.5


class Inspection:
    def __init__(self, execution: Execution) -> None:
        """Call it before the execution runs, and `finish` after."""
        machine, request = execution.machine, execution.machine.request
        self._stage, self._entry = machine.stage, execution.function
        self._request = replace(request, externals=dict(request.externals), watch=(), progress=None)
        self._histories: dict[Value, History] = {}
        self._recordings: dict[tuple[Triple, int], Recording] = {}
        self._writers: tuple[Execution, WriterLog] | None = None
        names = [request.watch] if isinstance(request.watch, str) else request.watch
        self._watch(
            machine, [v for n in names for v in values_named(self._stage.snapshot.module, n)]
        )

    @property
    def given_args(self) -> Sequence[Any]:
        return self._request.args

    def finish(self, run: Run, args: Sequence[Any]) -> None:
        self._request = replace(self._request, args=tuple(args))
        self._launches, self._seconds = run.launches, run.run_seconds
        self._racy = any(fault.kind == "race" for fault in run.faults)
        self._timed_out = _timed_out(run)
        if not self._timed_out:  # recording is slower than running
            self._request = replace(
                self._request, timeout=max(limits.RUN_SECONDS, 10 * self._seconds)
            )
        self._close()

    def value(self, name: str, iteration: int | None = None, **thread: Any) -> Any:
        pick = self._pick(name, _whole("iteration", iteration), True, **thread)
        if not pick.found:
            said = f"was computed {pick.count} times" if pick.count else "was never computed"
            raise WorkbenchError(
                f"{name} {said} by that thread; there is no iteration {iteration or 0}."
            )
        return pick.value()

    def executions(self, name: str, **thread: Any) -> int:
        return self._pick(name, 0, False, **thread).count

    def accesses(self, workgroup: Triple, launch: int) -> Recording:
        if self._launches and not 0 <= launch < len(self._launches):
            raise WorkbenchError(f"This run has {len(self._launches)} launches, counted from 0.")
        workgroup = self._thread(workgroup, None, None)[0]
        if (workgroup, launch) not in self._recordings:
            execution = self._again(launch, workgroup)
            recorder = Recorder(execution.machine, launch if self._launches else None, workgroup)
            complete = not _timed_out(execution.run()) and recorder.complete
            execution.machine.release()
            self._recordings = {
                (workgroup, launch): Recording(workgroup, recorder.accesses, complete)
            }
        return self._recordings[workgroup, launch]

    def last_writer(self, kind: str, position: int, element: tuple[int, ...]) -> Actor | None:
        if self._writers is None:
            execution = self._again()
            writers = WriterLog(execution.machine)
            if _timed_out(execution.run()):
                raise WorkbenchError("The run does not end in time, so it has no last writers.")
            self._writers = execution, writers
        execution, writers = self._writers
        memref = execution.buffers.get((kind, position))
        allocation = memref and execution.machine.memory.owner(memref.address)
        if not memref or not allocation or allocation.freed_by:
            return None
        index, sizes = np.atleast_1d(element)[: len(memref.sizes)].tolist(), memref.sizes
        if len(index) != len(sizes) or not all(
            0 <= i < n for i, n in zip(index, sizes, strict=True)
        ):
            raise WorkbenchError(f"{element} is no element of a buffer of shape {times(sizes)}.")
        byte = memref.address - allocation.base + memref.at(index).offset * memref.dtype.itemsize
        return writers.actor(allocation, byte)

    def _pick(
        self,
        name: str,
        iteration: int,
        stop_early: bool,
        workgroup: Any = None,
        subgroup: int | None = None,
        lane: int | None = None,
    ) -> Pick:
        values = values_named(self._stage.snapshot.module, name)
        thread = self._thread(workgroup, subgroup, lane)
        pick = Pick(*thread, iteration)
        fresh = [value for value in values if value not in self._histories]
        if fresh and (self._seconds < _QUICK_SECONDS or len(values) > 1):
            execution = self._again()
            self._watch(execution.machine, fresh)
            self._complete(execution)
            self._close()
        on_device = (workgroup, subgroup, lane) != (None, None, None)
        value = values[0] if len(values) == 1 else self._meant(name, values, on_device)
        if (history := self._histories.get(value)) and history.complete:
            for each in history.samples:
                pick.see(each)
            return pick

        def watch(machine: Machine, held: Any) -> None:
            pick.see(sample(machine, value, held))
            if stop_early and iteration >= 0 and pick.found:
                raise Finished

        in_kernel = any(
            op.name in ("gpu.func", "gpu.launch")
            for op in (owner_of(value), *owner_of(value).ancestors())
        )
        execution = self._again(0 if in_kernel and len(self._launches) == 1 else None, thread[0])
        execution.machine.watchers[value] = partial(watch, execution.machine)
        self._complete(execution)
        return pick

    def _complete(self, execution: Execution) -> None:
        run = execution.run()
        execution.machine.release()
        if _timed_out(run) and not self._timed_out:
            raise WorkbenchError("Running it again to find the value took too long.")

    def _meant(self, name: str, values: list[Value], on_device: bool) -> Value:
        """Of values with one name: one that ran, where it was asked for, and in the entry."""
        preferences: list[Callable[[Value], Any]] = [
            lambda value: self._histories[value].samples,
            lambda value: on_device and any(s.threads for s in self._histories[value].samples[:1]),
            lambda value: self._entry in (owner_of(value), *owner_of(value).ancestors()),
        ]
        for preferred in preferences:
            values = list(filter(preferred, values)) or values
        if len(values) > 1:
            raise WorkbenchError(f"Several values are named {name}. Say {choices(values)}.")
        return values[0]

    def _thread(self, workgroup: Any, subgroup: Any, lane: Any) -> tuple[Triple, int, int]:
        given = [] if workgroup is None else np.atleast_1d(workgroup).tolist()
        x, y, z, *extra = (_whole("workgroup", id_) for id_ in (*given, *[0] * (3 - len(given))))
        ids = (x, y, z, _whole("subgroup", subgroup), _whole("lane", lane))
        sizes = [(*each.grid, each.subgroups, each.lanes) for each in self._launches] or [(1,) * 5]
        if extra or not any(all(0 <= i < n for i, n in zip(ids, s, strict=True)) for s in sizes):
            *grid, subgroups, lanes = sizes[0]
            raise WorkbenchError(
                f"There is no workgroup {(x, y, z, *extra)}, subgroup {ids[3]}, lane {ids[4]}: "
                f"the grid is {times(grid)}, with {subgroups} subgroups of {lanes} lanes."
            )
        return (x, y, z), ids[3], ids[4]

    def _again(self, launch: int | None = None, workgroup: Triple = (0, 0, 0)) -> Execution:
        """With a launch, the run may leave out its other workgroups and all that follows."""
        execution = Execution(self._stage, self._request)
        if launch is not None and not self._racy:
            names = (op.name for op in self._stage.snapshot.module.walk())
            if not any("atomic" in name or "cmpxchg" in name for name in names):
                execution.machine.focus = (launch, workgroup)
        return execution

    def _watch(self, machine: Machine, values: list[Value]) -> None:
        for value in values:
            machine.watchers[value] = self._histories[value] = History(machine, value)

    def _close(self) -> None:
        for history in self._histories.values():
            history.close()


def _timed_out(run: Run) -> bool:
    return any(fault.kind == "timeout" for fault in run.faults)


def _whole(what: str, number: Any) -> int:
    try:
        return 0 if number is None else operator.index(number)
    except TypeError:
        raise WorkbenchError(f"{what} must be a whole number, not {number!r}.") from None
