"""What a run gives back, on any back end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from workbench import wiring
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.runs.probe import Observations
from workbench.wording import times

if TYPE_CHECKING:
    from workbench.traffic.traffic import Traffic

Triple = tuple[int, int, int]
Key = tuple[str, Any]
"""`("result", i)`, `("arg", i)`, `("output", 0)`, `("global", name)` or `("call", what)`."""
RunValue = NDArray[Any] | np.generic
"""A value of the IR: an array, or a NumPy scalar."""


@dataclass(frozen=True)
class Buffer:
    """An allocation, or the view of one through which it was accessed."""

    name: str
    shape: tuple[int, ...]
    element: str
    space: str = "global"
    """`global`, `workgroup` or `private`."""
    line: int | None = None
    argument: int | None = None
    """Its position among the entry's arguments, if it is one."""


@dataclass(frozen=True)
class Actor:
    """An op as one thread ran it. The host has no ids, and a level has none finer than its own."""

    op: str
    line: int
    workgroup: Triple | None = None
    subgroup: int | None = None
    lane: int | None = None

    @property
    def thread(self) -> str:
        ids = {"workgroup": self.workgroup, "subgroup": self.subgroup, "lane": self.lane}
        return ", ".join(f"{name} {id_}" for name, id_ in ids.items() if id_ is not None)

    def __repr__(self) -> str:
        return f"{self.op} at line {self.line}" + (f" ({self.thread})" if self.thread else "")


@dataclass(eq=False, repr=False)
class Fault(Drawable):
    kind: str
    message: str
    line: int | None
    op: str | None = None
    workgroup: Triple | None = None
    subgroup: int | None = None
    lane: int | None = None
    buffer: Buffer | None = None
    element: tuple[int, ...] | None = None
    """An index into `buffer.shape`. It lies outside that shape if the fault is out-of-bounds."""
    other: Actor | None = None
    """A race's earlier access, the op that freed a buffer, or the use of an undefined value."""
    run: Run | None = None
    went_on: bool = False
    """Whether the run went on after it. If not, the run has no results."""
    at_exit: bool = False
    """Whether unwritten memory was only handed back, in a result or an argument."""

    def __repr__(self) -> str:
        return f"{self.kind}: {self.message}"


class Finished(Exception):
    """Ends a run of which whoever is watching has seen enough."""


class Trap(Exception):
    """Ends a run with a fault."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = replace(fault, went_on=False)


@dataclass(frozen=True, eq=False)
class MemoryAccess:
    """One execution of a memory op by the recorded workgroup. Its arrays have the same shape,
    `[threads, *shape of the value]`."""

    op: str
    line: int
    kind: str
    """`read`, `write` or `atomic`."""
    buffer: Buffer
    epoch: int
    """How many barriers the workgroup had passed."""
    bytes: NDArray[np.int64]
    """Where each element lies in the buffer. It may lie outside where `mask` is false."""
    item_bytes: int
    """The size of the buffer's elements."""
    mask: NDArray[np.bool_]
    subgroups: NDArray[np.int64] | None
    """One for each thread; `None` on the host and at workgroup level."""
    lanes: NDArray[np.int64] | None
    """One for each thread; `None` above lane level."""
    element_bytes: int
    """Of the value, which may differ from the buffer's."""
    block: bool
    """Whether each thread named a whole block, and not each element's own address."""
    value: str | None
    """The name of the value that was loaded or stored."""

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Into the flattened buffer, in its elements."""
        return self.bytes // self.item_bytes


@dataclass(frozen=True)
class Recording:
    workgroup: Triple
    accesses: list[MemoryAccess]
    complete: bool
    """False if there were more accesses than the limit allows; the first ones are kept."""


@dataclass(frozen=True, eq=False)
class Call:
    """One call of a function that the IR only declares."""

    name: str
    args: tuple[NDArray[Any], ...]


class Inspector(Protocol):
    """Answers questions about a run of the interpreter, running it again where it has to."""

    @property
    def given_args(self) -> Sequence[Any]:
        """The run's own read-only copies of the arguments, as they were before it."""

    def value(self, name: str, **where: Any) -> RunValue: ...

    def executions(self, name: str, **where: Any) -> int: ...

    def accesses(self, workgroup: Triple, launch: int) -> Recording: ...

    def last_writer(self, kind: str, position: int, element: tuple[int, ...]) -> Actor | None: ...


@dataclass(eq=False, repr=False)
class Run(Drawable):
    backend: str
    results: list[Any]
    args: list[Any]
    output: str = ""
    faults: list[Fault] = field(default_factory=list)
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    facts: dict[str, Any] = field(default_factory=dict)
    """What only one back end knows, such as the device's name or XLA's fusion count."""
    undefined: dict[Key, NDArray[np.bool_]] = field(default_factory=dict)
    """The elements that are poison or were never written, by `("result", i)` or `("arg", i)`."""
    rounding: dict[Key, str] = field(default_factory=dict)
    """The narrowest float type in which arithmetic may have rounded `("result", i)`, `("arg", i)`
    or `("output", 0)`. What is absent holds only integers and moved data."""
    fast_math: dict[Key, frozenset[str]] = field(default_factory=dict)
    """The fast-math flags of the ops whose results flow into each of those."""
    globals: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What each global variable holds afterwards, by its `@name`. Only the interpreter tells."""
    calls: list[Call] | None = None
    """The calls of stand-ins, and in a check those of the user's functions too."""
    integer_spans: list[tuple[int, int]] = field(default_factory=list)
    """The parts of `output` in which a number of digits alone is an integer."""
    observed: Observations | None = None
    launches: list[Any] = field(default_factory=list)
    """The `Launch` of each kernel that ran, in order."""
    kernel_lines: list[int] = field(default_factory=list)
    """For each launch, the line of its function or `gpu.launch`."""
    inspector: Inspector | None = None

    def value(
        self,
        name: str,
        *,
        workgroup: int | tuple[int, ...] | None = None,
        subgroup: int | None = None,
        lane: int | None = None,
        iteration: int | None = None,
    ) -> RunValue:
        """What `name` held: `%19`, or `%19@42` for the one defined or used on line 42.

        Ids that are left out are 0. `iteration` counts that thread's executions of the op from 0,
        and is the first by default; -1 is the last.
        """
        return self._inspector().value(
            name, workgroup=workgroup, subgroup=subgroup, lane=lane, iteration=iteration
        )

    def executions(self, name: str, **thread: Any) -> int:
        """How often one thread computed `name`: the range of `iteration` in `value`."""
        return self._inspector().executions(name, **thread)

    def accesses(self, workgroup: Triple = (0, 0, 0), launch: int = 0) -> Recording:
        """The loads and stores of one workgroup of one launch, or the host's if there is none."""
        return self._inspector().accesses(workgroup, launch)

    def memory(self, workgroup: Triple = (0, 0, 0), launch: int = 0, **model: int) -> Traffic:
        """One workgroup's loads and stores, with what each costs."""
        traffic: Traffic = wiring.traffic_of(self, workgroup, launch, **model)
        return traffic

    def last_writer(
        self, position: int, element: tuple[int, ...], kind: str = "arg"
    ) -> Actor | None:
        """Who last wrote an element of an argument, or of a `result` that is a buffer."""
        return self._inspector().last_writer(kind, position, element)

    def _inspector(self) -> Inspector:
        if self.inspector is None:
            raise WorkbenchError(
                f'A run on "{self.backend}" cannot be looked into. Run on the interpreter.'
            )
        return self.inspector

    def __repr__(self) -> str:
        lines = [f"Run on {self.backend}" + ("" if self.faults else ": no faults")]
        lines += map(repr, self.faults)
        for title, values in (("result", self.results), ("arg", self.args)):
            lines += (
                f"{title} {i}: {_summary(value, self.undefined.get((title, i), False))}"
                for i, value in enumerate(values)
            )
        if printed := self.output.splitlines():
            lines += ["output:", *(f"  {line[:200]}" for line in printed[:20])]
            lines += [f"  ... {len(printed) - 20} more lines"] * (len(printed) > 20)
        return "\n".join(lines)


def _summary(value: Any, undefined: NDArray[np.bool_] | bool) -> str:
    array = np.asarray(value)
    first = [f"{x:.5g}" if isinstance(x, float) else str(x) for x in array.flat[:6].tolist()]
    mask = np.broadcast_to(undefined, array.shape)
    first = ["undefined" if mask.flat[i] else text for i, text in enumerate(first)]
    if not array.ndim:
        return f"{first[0]} ({array.dtype})"
    listed = ", ".join(first + ["..."] * (array.size > 6))
    count = (
        f", {np.count_nonzero(mask):,} undefined" if array.size > 6 and np.any(undefined) else ""
    )
    return f"{times(array.shape)} {array.dtype} [{listed}]{count}"
