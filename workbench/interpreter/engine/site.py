"""One op of one run: the `op` that a meaning is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from workbench.interpreter.memory import access
from workbench.interpreter.numeric.values import Undefined, expand, intersect, pick
from workbench.ir.model import Op, consecutive
from workbench.ir.types import Type, dtype_of
from workbench.lowering.source_map import cite_python
from workbench.runs.request import Unsupported
from workbench.runs.result import Actor, Fault, Trap

if TYPE_CHECKING:
    from workbench.interpreter.engine.machine import Machine
    from workbench.interpreter.memory.place import Place

Position = tuple[int, ...]
"""An index into the batch's axes, followed by one into a value's own."""


class Site:
    """An op in one run, with what its meaning needs to access memory and report faults."""

    def __init__(self, ir: Op, machine: Machine) -> None:
        self.ir = ir
        self.machine = machine
        self.name = ir.name
        self.line = ir.line
        self.attributes = ir.attributes
        self.operand_types: list[Any] = [operand.type for operand in ir.operands]
        self.result_types: list[Any] = [result.type for result in ir.results]
        self.type: Any = self.result_types[0] if self.result_types else None
        """Of the first result."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)

    def groups(self, operands: Sequence[Any]) -> list[Sequence[Any]]:
        """Splits the operands as `operandSegmentSizes` says."""
        return [operands[segment] for segment in self._segments]

    @cached_property
    def _segments(self) -> list[slice]:
        return consecutive(self.attributes["operandSegmentSizes"])

    def mixed(self, attribute: str, dynamic: Sequence[Any]) -> list[Any]:
        """Fills in the dynamic entries of a list such as `static_offsets` from operands."""
        rest = iter(dynamic)
        return [next(rest) if n == -(2**63) else n for n in self.attributes.get(attribute, ())]

    def load(self, place: Place, mask: Any = None, padding: Any = None) -> Any:
        """Loads the value at `place`. Elements that `mask` leaves out get `padding`, or 0."""
        return access.load(self, place, mask, padding)

    def store(self, place: Place, value: Any, mask: Any = None) -> None:
        access.store(self, place, value, mask)

    def undefined(self, data: Any, why: str = "gives poison", where: Any = True) -> Any:
        """Marks the elements of `data` in `where` as poison."""
        return self.machine.mark_undefined(data, where, self.describe("undefined", why))

    def defined(self, value: Any, rank: int = 0, mask: Any = None) -> Any:
        """Returns the value's data. It is a fault if an element in `mask` is undefined.

        Unwritten memory holds zeros, which many programs count on, so the run goes on with those.
        """
        if not isinstance(value, Undefined):
            return value
        position = self.machine.find_first(intersect(value.where, mask), rank)
        if position is not None:
            user, fault = self.actor(position), value.cause
            if fault.line != self.line:
                fault = replace(fault, message=f"{fault.message} It is used by {user}.", other=user)
            if fault.kind != "uninitialized":
                raise Trap(fault)
            self.machine.report(fault)
        return value.data

    def uniform(self, value: Any, what: str = "an operand") -> Any:
        """Returns a scalar as a Python number. All running threads must agree on it."""
        if not isinstance(value, np.ndarray | np.generic):
            return value
        if not value.ndim:
            return value.item()
        first = pick(value, self.machine.find_first(np.True_, 0) or ())
        if self.machine.find_first(value != first, 0) is not None:
            self.unsupported(f"{what} differs from thread to thread")
        return first.item()

    def actor(self, position: Position | None = None) -> Actor:
        return Actor(self.name, self.line, *self.machine.thread_at(position))

    def describe(
        self, kind: str, text: str, position: Position | None = None, advice: str = "", **facts: Any
    ) -> Fault:
        """Builds a fault whose message reads "line N: <op> <text> (<thread>)."."""
        actor = self.actor(position)
        thread = f" ({actor.thread})" if actor.thread else ""
        callee = getattr(self.attributes.get("callee"), "path", None)
        subject = f"@{callee[-1]}" if callee else self.name
        message = f"line {self.line}: {subject} {text}{thread}. {advice}".rstrip()
        message += cite_python(self.machine.stage.source_map, self.line)
        ids = (actor.workgroup, actor.subgroup, actor.lane)
        return Fault(kind, message, self.line, self.name, *ids, **facts)

    def fault(
        self, kind: str, text: str, position: Position | None = None, **facts: Any
    ) -> NoReturn:
        raise Trap(self.describe(kind, text, position, **facts))

    def fault_if(
        self, condition: Any, kind: str, text: str | Callable[..., str], rank: int = 0
    ) -> None:
        """Raises a fault if `condition`, which has `rank` own axes, holds for a running thread.

        `text` may be a function of `at`, where `at(array)` is the offending element of an array.
        """
        if condition is np.False_ or condition is False:
            return
        position = self.machine.find_first(condition, rank)
        if position is not None:
            said = text if isinstance(text, str) else text(lambda value: pick(value, position))
            self.fault(kind, said, position, element=position[len(position) - rank :] or None)

    def active(self, rank: int = 0) -> Any:
        """Returns the mask of running threads for a value of this rank; `None` if all run."""
        return expand(self.machine.mask, rank)

    def check_size(self, shape: Sequence[Any], type_: Type) -> None:
        """Refuses a value or buffer that is too large to make."""
        self.machine.memory.check_size(self, shape, dtype_of(type_).itemsize)

    def unsupported(self, why: str) -> NoReturn:
        raise Unsupported(f"line {self.line}: cannot run {self.name}: {why}.", self.line)
