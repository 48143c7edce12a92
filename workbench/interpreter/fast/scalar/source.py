"""The text of one generated function. Of what the user wrote, only integers enter it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any

from workbench.interpreter.engine.definitions import (
    DEFINITIONS,
    Definition,
    Meaning,
    Region,
    load_dialects,
)
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import guard_meaning
from workbench.interpreter.fast.scalar.numbers import (
    BoundedInteger,
    Convert,
    limits_of,
    same,
    to_numpy,
    to_python,
)
from workbench.ir.model import Op, Value

if TYPE_CHECKING:
    from workbench.interpreter.engine.machine import Machine

Template = Callable[["Source", Op], bool]
"""Writes an op out, or writes nothing and says that it cannot."""

_TEMPLATES: dict[Definition, Template] = {}
_CONSTANTS = ("arith.constant", "llvm.mlir.constant")


def template(*names: str) -> Callable[[Template], Template]:
    """It goes with the ops' meanings, so it serves their aliases and no op that a user defines."""

    def register(function: Template) -> Template:
        load_dialects()
        _TEMPLATES.update({DEFINITIONS[name]: function for name in names})
        return function

    return register


class Source:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.depth = 0
        self._lines: list[tuple[str, Op | None]] = []
        self._namespace: dict[str, Any] = {}
        self._names: dict[Value, str] = {}
        self._bounds: dict[Value, tuple[int, int]] = {}
        self._tried: list[str] = []

    def function(self, parameters: str) -> Region:
        return self.machine.compiler.function(parameters, self._lines, self._namespace)

    def site(self, op: Op) -> Site:
        return self.machine.compiler.sites[op]

    def means(self, op: Op, *names: str) -> bool:
        return any(self.machine.compiler.definitions[op] is DEFINITIONS[name] for name in names)

    def bound(self, thing: Any) -> str:
        """A name for a Python object."""
        self._namespace[name := f"g{len(self._namespace)}"] = thing
        return name

    def name(self, value: Value) -> str:
        if value not in self._names:
            self._names[value] = self._constant(value) or f"v{len(self._names)}"
        return self._names[value]

    def names(self, values: Sequence[Value]) -> str:
        return "".join(f"{self.name(value)}, " for value in values)

    def number(self, value: Value) -> BoundedInteger:
        return BoundedInteger(self.name(value), *self._bounds.get(value) or limits_of(value.type))

    def note_bounds(self, value: Value, least: int, most: int) -> None:
        self._bounds[value] = least, most

    def is_constant(self, value: Value) -> bool:
        return isinstance(value.owner, Op) and self.means(value.owner, *_CONSTANTS)

    def line(self, text: str, op: Op | None = None) -> None:
        self._lines.append((" " * self.depth + text, op))

    def assign(self, targets: Sequence[Value], values: Sequence[Value]) -> None:
        if targets:
            self.line(f"{self.names(targets)}= {self.names(values)}")

    @contextmanager
    def indented(self, header: str, op: Op | None = None) -> Iterator[None]:
        self.line(f"{header}:", op)
        self.depth, before = self.depth + 1, len(self._lines)
        yield
        if len(self._lines) == before:
            self.line("pass")
        self.depth -= 1

    def write(self, ops: Sequence[Op]) -> None:
        for op in ops:
            written_by = _TEMPLATES.get(self.machine.compiler.definitions[op])
            if not (self.means(op, *_CONSTANTS) or (written_by and written_by(self, op))):
                self.general(op)

    def step(self, statement: str) -> None:
        """Part of the next `attempt`."""
        self._tried.append(statement)

    def within(self, number: BoundedInteger, least: int, most: int) -> BoundedInteger:
        """Makes the next `attempt` give up on any other number."""
        if number.least < least:
            self.step(f"assert {number} >= {least}")
        if number.most > most:
            self.step(f"assert {number} <= {most}")
        return BoundedInteger(
            number.text, *(min(max(n, least), most) for n in (number.least, number.most))
        )

    def attempt(self, op: Op, *statements: str) -> bool:
        """If a statement raises, the op's general meaning runs instead."""
        with self.indented("try"):
            for statement in (*self._tried, *statements):
                self.line(statement, op)
        self._tried.clear()
        with self.indented("except Exception"):
            self.general(op)
        return True

    @property
    def may_give_up(self) -> bool:
        """Whether the next `attempt` leaves some numbers to the general meaning."""
        return bool(self._tried)

    def meaning(self, op: Op) -> str:
        """A call of the op's general meaning, for an op that has one result and no regions."""
        operands = (self._converted(to_numpy(v.type), self.name(v)) for v in op.operands)
        call = f"{self.bound(_guarded_meaning(self.site(op)))}({', '.join(operands)})"
        return self._converted(to_python(op.results[0].type), call)

    def _converted(self, convert: Convert, value: str) -> str:
        return value if convert is same else f"{self.bound(convert)}({value})"

    def general(self, op: Op) -> None:
        definition = self.machine.compiler.definitions[op]
        if definition.gives_one(op) and not definition.effects:  # too brief to look at the clock
            return self.line(f"{self.name(op.results[0])} = {self.meaning(op)}", op)
        targets = f"{self.names(op.results)}= " if op.results else ""
        self.line(targets + self.general_call(op), op)

    def general_call(self, op: Op) -> str:
        """An expression for the sequence of the op's results."""
        given = self.machine.compiler.uses(op)
        return f"{self.bound(_Detour(self.site(op), given).run)}({self.names(given)})"

    def _constant(self, value: Value) -> str | None:
        if not self.is_constant(value):
            return None
        assert isinstance(value.owner, Op)
        held = to_python(value.type)(self.machine.compiler.meanings[value.owner]())
        if type(held) is not int:
            return self.bound(held)
        self._bounds[value] = held, held
        return BoundedInteger.of(held).text


def _guarded_meaning(op: Site) -> Meaning:
    compiler = op.machine.compiler
    return guard_meaning(op, compiler.definitions[op.ir], compiler.meanings[op.ir])


class _Detour:
    """Runs an op's general meaning on values that are held as Python's."""

    def __init__(self, op: Site, given: list[Value]) -> None:
        definition = op.machine.compiler.definitions[op.ir]
        self._machine, self._op = op.machine, op.ir
        self._meaning = _guarded_meaning(op)
        self._inward = [to_numpy(value.type) for value in given]
        handed_on = op.ir.operands if definition.terminator else op.ir.results
        self._outward = [to_python(value.type) for value in handed_on]
        self._gives_one = definition.gives_one(op.ir)

    def run(self, *given: Any) -> Sequence[Any]:
        op, machine = self._op, self._machine
        values = list(map(operator.call, self._inward, given))
        if op.regions:
            captured = iter(values[len(op.operands) :])
            regions = [machine.compiler.closure(blocks, captured) for blocks in op.regions]
            results = self._meaning(*values[: len(op.operands)], regions=regions)
        else:
            results = self._meaning(*values)
        if monotonic() > machine.next_tick:
            machine.tick(op.parent or op)
        if self._gives_one:
            return [self._outward[0](results)]
        return [*map(operator.call, self._outward, results)] if self._outward else ()
