"""Answers compiled code when it calls out, and collects the run.

A site is one such place in the code, as JSON: `do` says what happens there, and `values` what is
handed over. Printing, runner functions and externals get the interpreter's meaning, so that
output and seeded data agree on every back end.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.backends.buffers import RECORD_HEADER, Bytes, Passed, Placement, decoded, word_count
from workbench.backends.launcher.archive import dtype_named
from workbench.backends.launcher.cuda import UNSUPPORTED
from workbench.interpreter.dialects.stablehlo.custom_calls import CHECKS, check_failure
from workbench.interpreter.engine.calls import resolve_callee
from workbench.interpreter.engine.definitions import (
    DEFINITIONS,
    RUNNER_FUNCTIONS,
    Meaning,
    load_dialects,
)
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.buffers import allocation_of, view_of
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import bits, retyped, split
from workbench.ir.arrays import row_major
from workbench.ir.model import Op
from workbench.ir.types import Type
from workbench.lowering.stage import Stage
from workbench.runs.entry import callee_of
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Buffer, Fault, Run

_MOST_WAITING = 10_000

_Described = Mapping[str, Any]
_Print = tuple[_Described, list[Any]]


def is_runner_function(name: str) -> bool:
    """Whether the interpreter supplies a function of this name, for compiled code to call."""
    load_dialects()
    return name in RUNNER_FUNCTIONS


def is_check(op: Op) -> bool:
    """Whether it is an assertion of StableHLO's tests, which XLA leaves to `failed_checks`."""
    return op.attributes.get("call_target_name") in CHECKS and not op.results


def failed_checks(checks: Sequence[Op], values: Sequence[Any]) -> list[Fault]:
    """The faults of those assertions, given the actual and the expected value of each in turn."""
    return [
        Fault("assertion", f"line {check.line}: {failure}.", check.line)
        for check, actual, expected in zip(checks, values[::2], values[1::2], strict=False)
        if (failure := check_failure(check, actual, expected))
    ]


class Callouts:
    def __init__(self, stage: Stage, request: RunRequest, backend: str) -> None:
        self.run = Run(backend, [], [])
        self._machine = Machine(stage, replace(request, timeout=float("inf"), progress=None))
        self._ops = list(stage.snapshot.module.walk())
        self._meanings: dict[int, tuple[Site, Meaning]] = {}
        self._waiting: defaultdict[tuple[int, ...], deque[_Print]] = defaultdict(deque)
        """What each thread of the running kernel has printed."""

    def answer(self, site: _Described, values: list[Any]) -> Any:
        if site.get("threaded"):
            queue = self._waiting[tuple(map(int, values[-2:]))]
            queue.append((site, values[:-2]))
            if len(queue) > _MOST_WAITING:
                self.flush()
            return None
        self.flush()
        match site["do"]:
            case "fault":
                self.fault(site["kind"], site["message"], site["line"])
            case "return":
                self.run.results = [
                    _result(value, *form) for value, form in zip(values, site["as"], strict=True)
                ]
            case "print" | "call":
                return self._interpret(site, values)
        return None

    def fault(self, kind: str, message: str, line: int | None) -> None:
        message = f"line {line}: {message}" if line else message
        if kind == UNSUPPORTED:
            raise Unsupported(message, line)
        if not self.run.faults:
            self.run.faults.append(Fault(kind, message, line))

    def read_log(self, log: Bytes, sites: Sequence[_Described]) -> None:
        """Acts on what a kernel recorded on a GPU. `sites` are of the lowering that made it."""
        while log.size:
            number, size = log[: 8 * RECORD_HEADER].view(np.int64).tolist()
            if not 0 < size <= log.size:
                return self.fault("crash", "The kernel wrote outside its buffers.", None)
            record, log, kinds = log[:size], log[size:], sites[number].get("values", ())
            words = record.view(np.int64)[RECORD_HEADER:][: word_count(kinds)]
            self.answer(sites[number], list(decoded(kinds, words, partial(_recorded, record))))
        self.flush()

    def flush(self) -> None:
        """Threads print in the interpreter's order: all that are at the earliest op, in turn."""
        while self._waiting:
            first = min(queue[0][0]["op"] for queue in self._waiting.values())
            for thread in sorted(self._waiting):
                queue = self._waiting[thread]
                if queue[0][0]["op"] == first:
                    self._interpret(*queue.popleft())
                if not queue:
                    del self._waiting[thread]

    def finish(
        self,
        arguments: Sequence[Any],
        placements: Mapping[int, Placement],
        buffers: Mapping[str, Bytes],
    ) -> Run:
        self.flush()
        self.run.output = self._machine.output
        self.run.args = [argument.copy() for argument in arguments]
        for position, placement in placements.items():
            if placement.buffer in buffers:
                self.run.args[position] = _as_dtype(
                    placement.within(buffers[placement.buffer]), arguments[position].dtype
                )
        if self.run.faults:
            self.run.results = []
        return self.run

    def _meaning_at(self, number: int) -> tuple[Site, Meaning]:
        if number not in self._meanings:
            op = Site(self._ops[number], self._machine)
            callee = callee_of(op.ir)
            meaning = resolve_callee(op, callee) if callee else DEFINITIONS[op.name].prepare(op)
            self._meanings[number] = op, meaning
        return self._meanings[number]

    def _interpret(self, site: _Described, given: list[Any]) -> tuple[dict[int, Any], list[Any]]:
        """Gives the new contents of the memrefs that changed, and the results."""
        op, meaning = self._meaning_at(site["op"])
        values = [
            self._as(form, op, value, kind[0])
            for form, value, kind in zip(site["forms"], given, site["values"], strict=False)
        ]
        if len(values) == len(op.operand_types):
            values = [
                retyped(value, type_) for value, type_ in zip(values, op.operand_types, strict=True)
            ]
        try:
            with np.errstate(all="ignore"):
                returned = meaning(*values)
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            message = f"line {op.line}: cannot run {op.name} with these types ({error})."
            raise Unsupported(message, op.line) from error
        changes = {}
        for position, value in enumerate(values):
            if isinstance(value, MemRef):
                after, before = _contents(op, value), given[position].array
                if site["do"] == "call" and not np.array_equal(bits(after), bits(before)):
                    changes[position] = after
                self._machine.memory.free(allocation_of(op, value), op.actor())
        results = zip(returned or (), op.result_types, strict=False)
        return changes, [_for_compiled_code(op, *result) for result in results]

    def _as(self, form: str, op: Site, given: Any, element: str) -> Any:
        if form == "value":
            return getattr(given, "array", given)
        memref = self._memref(op, given, element)
        return memref if form == "memref" else np.int64(memref.address)

    def _memref(self, op: Site, given: Passed, element: str) -> MemRef:
        array = given.array
        low, high = Placement("", "", array.shape, given.strides, given.offset).extent
        allocation = self._machine.memory.allocate(
            op, Buffer("an argument", (high - low,), element), array.dtype
        )
        allocation.fill(0)
        memref = MemRef(
            allocation.base - low * array.itemsize,
            given.offset,
            array.shape,
            given.strides,
            array.dtype,
        )
        view_of(allocation, memref)[...] = array
        return memref


def _contents(op: Site, memref: MemRef) -> Any:
    return view_of(allocation_of(op, memref), memref)


def _for_compiled_code(op: Site, result: Any, type_: Type) -> Any:
    value = _contents(op, result) if isinstance(result, MemRef) else split(result)[0]
    return (
        Passed(np.asarray(value), row_major(value.shape), 0) if hasattr(type_, "shape") else value
    )


def _recorded(record: Bytes, start: int, placement: Placement) -> Any:
    """A view's elements lie densely in the record, however they lay in memory."""
    return replace(placement, strides=row_major(placement.shape), offset=0).within(record[start:])


def _as_dtype(array: Any, dtype: np.dtype[Any]) -> Any:
    """Lowering may have changed how a number is spelled: index to i32, or f8 to i8."""
    return array.view(dtype).copy() if array.itemsize == dtype.itemsize else array.astype(dtype)


def _result(value: Any, dtype: str, is_array: bool) -> Any:
    array = _as_dtype(np.asarray(getattr(value, "array", value)), dtype_named(dtype))
    return array if is_array else array[()]
