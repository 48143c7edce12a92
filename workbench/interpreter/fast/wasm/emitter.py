"""Writes one loop as WebAssembly, op by op, by the rules that the other files register."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np

from workbench.interpreter.engine.definitions import DEFINITIONS, Definition, Meaning, load_dialects
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.arrays import Arrays
from workbench.interpreter.fast.wasm.code import (
    Expr,
    Unsuited,
    WasmFunction,
    declare_locals,
    number,
)
from workbench.interpreter.fast.wasm.elements import write_bytes
from workbench.interpreter.fast.wasm.frame import FixedPlaces
from workbench.interpreter.fast.wasm.runner import (
    STEPS_BETWEEN_TICKS,
    CompiledLoop,
    HandOver,
    LoopRunner,
    Service,
)
from workbench.interpreter.fast.wasm.sandbox import FUEL, REQUEST
from workbench.interpreter.fast.wasm.values import Held, Lanes, Opaque, Record, form_of
from workbench.interpreter.numeric.values import Aggregate, Undefined
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import MemRefType, TensorType, element_of

Rule = Callable[..., Any]
"""`rule(emitter, op)` writes an op's ordinary case, and returns its result or a list of them."""
Conflicts = Literal["notice", "refuse", "ignore"]
"""What to do about parallel loops whose iterations might conflict."""
_State = TypeVar("_State")
_RULES: dict[Definition, Rule] = {}
_INLINED_OPS = 100
"""In a longer loop, the code for each vector op is shared, since compiling it takes the time."""


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Registers a rule for these ops and their aliases, but not for a meaning of the user's."""

    def register(function: Rule) -> Rule:
        load_dialects()
        _RULES.update({DEFINITIONS[name]: function for name in names})
        return function

    return register


class Emitter:
    """The state of one compilation. `emitter[value]` says how the code holds a value of the IR."""

    def __init__(
        self, machine: Machine, root: Op, start: int, size: int, conflicts: Conflicts
    ) -> None:
        self.conflicts = conflicts
        self.machine, self.compiler, self.root = machine, machine.compiler, root
        self.code, self.frame = WasmFunction(), FixedPlaces(start)
        self.arrays = Arrays(self.code, self.frame, shares_code=size > _INLINED_OPS)
        self.loop = CompiledLoop(
            "", {}, [], [], self.frame.constants, self.frame.tables, self.frame.flags, {}, []
        )
        self.hand_overs = self.ops = 0
        """How many ops have no compiled form at all, and how many there are."""
        self._values: dict[Value, Held] = {}
        self._states: dict[type, Any] = {}
        self.code.set((self.arrays.fuel, number(STEPS_BETWEEN_TICKS)))

    def __getitem__(self, value: Value) -> Any:
        return self._values[value]

    def bind(self, values: Sequence[Value], held: Sequence[Held]) -> None:
        self._values.update(zip(values, held, strict=True))

    def state(self, kind: type[_State]) -> _State:
        """The compilation's one instance of a class in which rules keep something."""
        found: _State = self._states.setdefault(kind, kind())
        return found

    def means(self, op: Op, *names: str) -> bool:
        return any(self.compiler.definitions.get(op) is DEFINITIONS[name] for name in names)

    def index(self, value: Value | Held | int) -> Expr:
        """Returns a scalar that must be defined, without its note."""
        if isinstance(value, int):
            return number(value)
        scalar = self.arrays.scalar(self[value] if isinstance(value, Value) else value)
        self.code.guard(scalar.note)
        return replace(scalar, note="")

    def indices(self, values: Sequence[Value | Held | int]) -> list[Expr]:
        return list(map(self.index, values))

    def mixed(self, op: Op, attribute: str, dynamic: Sequence[Value]) -> list[Expr]:
        """Returns a list such as `static_offsets`, with its dynamic entries filled in."""
        return self.indices(self.compiler.sites[op].mixed(attribute, dynamic))

    def condition(self, op: Op, value: Value) -> Expr:
        """Returns a scalar that decides a branch, after a fault or a report if it is undefined."""
        scalar = self.arrays.scalar(self[value])
        if scalar.note:
            with self.code.when(scalar.note, is_rare=True):
                self.hand_over(op, [scalar], [], lambda site: site.defined)
        return replace(scalar, note="")

    def take_inputs(self, values: Sequence[Value], irregular: Collection[Value]) -> None:
        """Binds the values that come from outside the loop."""
        for value in values:
            if isinstance(value.owner, Op) and self._is_constant(value.owner):
                self.write_op(value.owner)
                continue
            held = self.loop.inputs[value] = self.frame.cells(form_of(value.type))
            self._values[value] = self.arrays.fetch(held, is_regular=value not in irregular)

    def note_visit(self, block: Block) -> None:
        byte = self.loop.visits.setdefault(block, self.frame.reserve(1))
        self.code.add(write_bytes(byte, 1, number(1)))
        self.arrays.spend(number(len(block.ops)))

    def write_block(self, block: Block) -> list[Any]:
        """Writes all but the block's terminator, and returns the operands of that."""
        self.note_visit(block)
        for op in block.ops[:-1]:
            self.write_op(op)
        return [self[operand] for operand in block.ops[-1].operands]

    def write_op(self, op: Op) -> None:
        if self._is_constant(op):
            form = form_of(op.results[0].type)
            return self.bind(op.results, [self._constant(self.compiler.meanings[op](), form)])
        code, outer = self.code, (self.code.slow_path, self.code.is_guarded)
        start, first_cell, before = len(code.lines), self.frame.top, (self.hand_overs, self.ops)
        code.slow_path, code.is_guarded, done = code.name("label"), False, code.name("label")
        code.add("")
        try:
            returned = self.apply_rule(op)
            results = [self.arrays.keep(held) for held in returned]
            if code.is_guarded:
                code.lines[start] = f"block {done} block {code.slow_path}"
                results = self._join_slow_path(op, results, first_cell, done)
            self.ops += 1
        except Unsuited:
            if op is self.root:
                raise
            del code.lines[start:]
            results = self.hand_over_op(op)
            self.hand_overs, self.ops = before[0] + 1, before[1] + 1
        code.slow_path, code.is_guarded = outer
        self.bind(op.results, results)

    def apply_rule(self, op: Op) -> list[Held]:
        if (write := _RULES.get(self.compiler.definitions[op])) is None:
            raise Unsuited
        values = (*op.operands, *op.results)
        if not op.regions and "call" not in op.name and not all(form_of(v.type) for v in values):
            raise Unsuited
        returned = write(self, op)
        return [] if returned is None else returned if isinstance(returned, list) else [returned]

    def _join_slow_path(
        self, op: Op, results: list[Held], first_cell: int, done: str
    ) -> list[Held]:
        targets = [
            held if _is_own(held, first_cell) else self.arrays.variable(value.type)
            for held, value in zip(results, op.results, strict=True)
        ]
        self.arrays.assign(targets, results)
        self.code.add(f"br {done} end")
        self.arrays.assign(targets, self.hand_over_op(op, targets))
        self.code.add("end")
        return targets

    def hand_over_op(self, op: Op, targets: Sequence[Held] = ()) -> list[Held]:
        """Writes a call of the op's plain meaning. A vector goes straight to its target."""
        vectors = {at: target for at, target in enumerate(targets) if isinstance(target, Lanes)}
        cells = [vectors.get(v.index) or self.frame.cells(form_of(v.type)) for v in op.results]
        return self.hand_over(op, [self[value] for value in self.compiler.uses(op)], cells)

    def hand_over(
        self,
        op: Op,
        operands: Sequence[Held],
        cells: Sequence[Held],
        prepare: Callable[[Site], Meaning] | None = None,
    ) -> list[Held]:
        self.ask(HandOver(op, list(map(self.arrays.spill, operands)), cells, prepare))
        return [self.arrays.fetch(held) for held in cells]

    def ask(self, service: Service | HandOver) -> None:
        self.loop.services.append(service)
        self.code.add(f"(br_if $stop (call $ask (i64.const {len(self.loop.services)})))")

    def tick(self) -> None:
        """Lets Python see the clock and interrupts now and then. Every loop calls it."""
        fuel = self.arrays.fuel
        with self.code.when(f"(i64.lt_s {fuel} (i64.const 0))", is_rare=True):
            self.code.add(write_bytes(FUEL, 8, fuel))
            self.code.set((fuel, number(STEPS_BETWEEN_TICKS)))
            self.ask(LoopRunner.refuel)

    def leave(self, block: Block | None, passed: Sequence[Held], needed: Sequence[Value]) -> None:
        """Writes a way out of the loop."""
        kept = {value: self.arrays.spill(self[value]) for value in needed}
        self.loop.exits.append((block, list(map(self.arrays.spill, passed)), kept))
        self.code.add(f"(local.set $way (i32.const {len(self.loop.exits) - 1})) br $stop")

    def finish(self) -> CompiledLoop:
        body = "\n".join(self.code.lines)
        helpers = "\n".join(f"(func {name} {text})" for text, name in self.code.helpers.items())
        self.loop.text = f"""(module
          (import "" "" (memory $data 1)) (import "" "" (memory $notes 1))
          (import "" "" (func $out))
          (func $ask (param i64) (result i32)
            {write_bytes(REQUEST, 8, "(local.get 0)")} (call $out)
            (i32.load $data (i32.const {REQUEST})))
          {helpers}
          (func (export "run") (result i32) (local $way i32) {declare_locals(body)}
            block $stop {body} end {write_bytes(FUEL, 8, self.arrays.fuel)} (local.get $way)))"""
        return self.loop

    def _is_constant(self, op: Op) -> bool:
        definition = self.compiler.definitions.get(op)
        if op.operands or op.regions or len(op.results) != 1 or not definition:
            return False
        form = form_of(op.results[0].type)
        is_held = form is not None and not isinstance(form, MemRefType | TensorType)
        return is_held and op.name in _CONSTANTS and definition is DEFINITIONS[op.name]

    def _constant(self, value: Any, form: Any) -> Held:
        if isinstance(value, Aggregate):
            fields = [form.field(index)[0] for index in range(form.count)]
            items = zip(value.items, fields, strict=True)
            return Record(form, tuple(self._constant(x, field.leaf or field) for x, field in items))
        type_ = element_of(form)
        if isinstance(value, Undefined):
            return Lanes(
                np.full(np.shape(value.data), self.frame.poison(value.cause, type_))[()], type_
            )
        return (
            elements.constant(value, type_) if form == type_ else self.frame.constant(value, type_)
        )


_CONSTANTS = [
    "arith.constant",
    "index.constant",
    "index.bool.constant",
    "llvm.mlir.constant",
    "llvm.mlir.zero",
    "llvm.mlir.poison",
    "llvm.mlir.undef",
    "ub.poison",
    "vector.step",
    "vector.constant_mask",
    "llvm.intr.stepvector",
]


def _is_own(held: Held, first_cell: int) -> bool:
    """Whether it is a whole vector that the op has just made room for."""
    if isinstance(held, Opaque):
        raise Unsuited
    if not isinstance(held, Lanes) or held.addresses.min() < first_cell:
        return False
    return bool(np.unique(held.addresses).size == held.addresses.size)
