"""One workgroup's loads and stores in order, and what they cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.lowering.stage import Stage
from workbench.running.dispatch import origin_of, run_stage
from workbench.runs.launch import Launch
from workbench.runs.result import Buffer, MemoryAccess, Recording, Run
from workbench.traffic.cost_model import Cost, CostModel
from workbench.traffic.messages import TouchedElements
from workbench.traffic.targets import target_of
from workbench.wording import counted

VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}
_LISTED_OPS = 30


def traffic_of(run: Run, workgroup: Any = (0, 0, 0), launch: int = 0, **model: int) -> Traffic:
    run = interpreted(run)
    chosen = target_of(stage_of(run)).model.changed(**model)
    return Traffic(run, run.accesses(workgroup, launch), launch, chosen)


def interpreted(run: Run) -> Run:
    """Compiled code cannot be looked into, so the interpreter runs its stage in its place."""
    origin = origin_of(run)
    return run if run.inspector or not origin else run_stage(*origin)


def stage_of(run: Run | None) -> Stage | None:
    origin = run and origin_of(run)
    return origin[0] if origin else None


def place_of(buffer: Buffer) -> str:
    spaces = {"workgroup": " (SLM)", "private": " (private)"}
    return buffer.name + spaces.get(buffer.space, "")


@dataclass(frozen=True)
class OpTraffic:
    """All that one op does to one buffer."""

    line: int
    op: str
    kind: str
    buffer: Buffer
    accesses: list[int]
    """Indices into `Traffic.accesses`."""
    cost: Cost

    def __repr__(self) -> str:
        times = f" {len(self.accesses):,} times" if len(self.accesses) > 1 else ""
        action = f"{self.op} {VERBS[self.kind]} {place_of(self.buffer)}{times}"
        return f"line {self.line}: {action}: {self.cost}"


@dataclass(frozen=True, eq=False, repr=False)
class Traffic(Drawable):
    run: Run
    recording: Recording
    launch_index: int
    model: CostModel

    @property
    def accesses(self) -> list[MemoryAccess]:
        """Each is one execution of an op by all of the workgroup's threads that reach it."""
        return self.recording.accesses

    @property
    def launch(self) -> Launch | None:
        return self.run.launches[self.launch_index] if self.run.launches else None

    @property
    def stage(self) -> Stage | None:
        return stage_of(self.run)

    @cached_property
    def buffers(self) -> list[Buffer]:
        """In the order of their first access."""
        return list(dict.fromkeys(access.buffer for access in self.accesses))

    @cached_property
    def barriers(self) -> list[int]:
        """The index of each access that is the first after a barrier."""
        epochs = [access.epoch for access in self.accesses]
        return [int(index) + 1 for index in np.flatnonzero(np.diff(epochs))]

    @cached_property
    def _ops_by_place(self) -> dict[tuple[int, str], Op]:
        ops = self.stage.snapshot.module.walk() if self.stage else ()
        return {(op.line, op.name): op for op in ops}

    def op_of(self, index: int) -> Op | None:
        return self._ops_by_place.get((self.accesses[index].line, self.accesses[index].op))

    def elements(self, index: int) -> TouchedElements:
        """The offset, subgroup, lane and message of each element of that access."""
        split = target_of(self.stage).split
        return split(self.accesses[index], self.op_of(index), self.launch, self.model)

    @cached_property
    def costs(self) -> list[Cost]:
        """One for each access. A loop repeats a few patterns, and each is worked out once."""
        known: dict[tuple[Any, ...], tuple[Cost, NDArray[np.int64]]] = {}
        model, cache, costs = self.model, self.model.empty_cache(), []
        numbers = {buffer: number for number, buffer in enumerate(self.buffers)}
        for index, access in enumerate(self.accesses):
            space, size = access.buffer.space, access.element_bytes
            first_line = int(access.bytes.flat[0]) // model.line_bytes
            if (pattern := self._pattern(access)) not in known:
                each = self.elements(index)
                starts = each.bytes[each.live]
                cost = model.cost(space, starts, size, each.messages[each.live])
                known[pattern] = cost, model.lines_touched(starts, size) - first_line
            cost, lines = known[pattern]
            if space == "global":
                misses = cache.count_misses(numbers[access.buffer], (lines + first_line).tolist())
                cost = cost._replace(misses=misses)
            costs.append(cost)
        return costs

    def _pattern(self, access: MemoryAccess) -> tuple[Any, ...]:
        """All that its cost depends on: moving it by whole lines or words changes nothing."""
        space = access.buffer.space
        unit = self.model.bank_bytes if space == "workgroup" else self.model.line_bytes
        moved = access.bytes - int(access.bytes.flat[0]) // unit * unit
        arrays = (moved, access.mask, access.subgroups, access.lanes)
        digests = (hash(array.tobytes()) for array in arrays if array is not None)
        return access.line, access.op, space, access.element_bytes, moved.shape, *digests

    @cached_property
    def total(self) -> Cost:
        return reduce(Cost.plus, self.costs, self.model.no_cost)

    @cached_property
    def ops(self) -> list[OpTraffic]:
        """In the order in which they first ran."""
        found = defaultdict(list)
        for index, access in enumerate(self.accesses):
            found[access.line, access.op, access.kind, access.buffer].append(index)
        return [
            OpTraffic(*key, indices, reduce(Cost.plus, (self.costs[index] for index in indices)))
            for key, indices in found.items()
        ]

    def under(self, **model: int) -> Traffic:
        """The same accesses, with some parameters of the model changed."""
        changed = self.model.changed(**model)
        return self if changed == self.model else replace(self, model=changed)

    def compare(self, other: Traffic, labels: Sequence[str] | None = None) -> TrafficComparison:
        """Both totals, under this one's model."""
        if not isinstance(other, Traffic) or (labels is not None and len(labels) != 2):
            raise WorkbenchError("compare takes what another run.memory() gave, and two labels.")
        pair = self, other.under(**vars(self.model))
        if labels is None:
            labels = [f"stage {len(t.stage.lineage()) - 1}" if t.stage else "" for t in pair]
        first, second = labels if all(labels) and labels[0] != labels[1] else ("first", "second")
        return TrafficComparison(pair, (first, second))

    @property
    def summary(self) -> str:
        who = f"Workgroup {self.recording.workgroup}" if self.launch else "The host"
        who += f" of launch {self.launch_index}" if len(self.run.launches) > 1 else ""
        accesses, buffers = len(self.accesses), len(self.buffers)
        split = f", split by {counted(len(self.barriers), 'barrier')}" if self.barriers else ""
        return f"{who} makes {counted(accesses, 'access')} to {counted(buffers, 'buffer')}{split}"

    @property
    def caveat(self) -> str | None:
        """Why these are not all of its accesses."""
        if not self.recording.complete:
            return "The recording is full: these are only its first accesses."
        if ending := [fault for fault in self.run.faults if fault.kind != "race"]:
            return f"A fault may have cut it short: {ending[0]!r}"
        return None

    def __repr__(self) -> str:
        rows = [f"{self.summary}: {self.total}", *filter(None, [self.caveat])]
        for each in self.ops[:_LISTED_OPS]:
            rows += ["  barrier"] * (each.accesses[0] in self.barriers) + [f"  {each!r}"]
        if (hidden := len(self.ops) - _LISTED_OPS) > 0:
            rows.append(f"  ... {hidden} more in .ops")
        return "\n".join(rows)


@dataclass(frozen=True, eq=False, repr=False)
class TrafficComparison(Drawable):
    traffics: tuple[Traffic, Traffic]
    labels: tuple[str, str]

    @property
    def rows(self) -> list[tuple[str, str, str, str]]:
        """Each measure, its two totals, and the second as a multiple of the first."""
        measures = zip(
            self.traffics[0].total.labels, *(each.total for each in self.traffics), strict=True
        )
        return [
            (name, f"{first:,}", f"{second:,}", f"{second / first:.3g}×" if first else "")
            for name, first, second in measures
        ]

    @property
    def caveats(self) -> list[str]:
        pairs = zip(self.labels, self.traffics, strict=True)
        return [f"{label}: {each.caveat}" for label, each in pairs if each.caveat]

    def __repr__(self) -> str:
        rows = [("", *self.labels, "ratio"), *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = (
            "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
            for name, *rest in rows
        )
        return "\n".join([*lines, *self.caveats])
