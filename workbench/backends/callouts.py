"""Answers compiled code when it calls out, and collects the run.

A site is one such place in the code, as JSON: `do` says what happens there, and `values` what is
handed over. Printing, runner functions and externals get the interpreter's meaning, so that
output and seeded data agree on every back end.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.backends.buffers import RECORD_HEADER, Bytes, Passed, Placement, decoded, word_count
from workbench.backends.launcher.archive import dtype_named
from workbench.backends.launcher.cuda import UNSUPPORTED
from workbench.interpreter.buffers import allocation_of, view_of
from workbench.interpreter.calls import callable_for
from workbench.interpreter.definitions import DEFINITIONS, Meaning
from workbench.interpreter.entry import callee_of
from workbench.interpreter.machine import Machine
from workbench.interpreter.place import MemRef, row_major
from workbench.interpreter.request import RunRequest, Unsupported
from workbench.interpreter.result import Buffer, Fault, Run
from workbench.interpreter.site import Site
from workbench.interpreter.values import bits, retyped, split
from workbench.lowering.stage import Stage

_MOST_WAITING = 10_000


class Callouts:
    def __init__(
        self, stage: Stage, request: RunRequest, sites: Sequence[Mapping[str, Any]], backend: str
    ) -> None:
        self.run = Run(backend, [], [])
        self.sites = sites
        self._machine = Machine(stage, replace(request, timeout=float("inf"), progress=None))
        self._ops = list(stage.snapshot.module.walk())
        self._meanings: dict[int, tuple[Site, Meaning]] = {}
        self._waiting: defaultdict[tuple[int, ...], deque[tuple[int, list[Any]]]] = defaultdict(
            deque
        )
        """What each thread of the running kernel has printed."""

    def answer(self, number: int, values: list[Any]) -> Any:
        site = self.sites[number]
        if site.get("threaded"):
            queue = self._waiting[tuple(map(int, values[-2:]))]
            queue.append((number, values[:-2]))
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
                return self._interpret(number, values)
        return None

    def fault(self, kind: str, message: str, line: int | None) -> None:
        message = f"line {line}: {message}" if line else message
        if kind == UNSUPPORTED:
            raise Unsupported(message, line)
        if not self.run.faults:
            self.run.faults.append(Fault(kind, message, line))

    def read_log(self, log: Bytes) -> None:
        """Acts on what a kernel recorded on a GPU."""
        while log.size:
            number, size = log[: 8 * RECORD_HEADER].view(np.int64).tolist()
            if not 0 < size <= log.size:
                return self.fault("crash", "The kernel wrote outside its buffers.", None)
            record, log, kinds = log[:size], log[size:], self.sites[number].get("values", ())

            def fetch(start: int, placement: Placement, record: Bytes = record) -> Any:
                return replace(placement, strides=row_major(placement.shape), offset=0).within(
                    record[start:]
                )

            words = record.view(np.int64)[RECORD_HEADER:][: word_count(kinds)]
            self.answer(number, list(decoded(kinds, words, fetch)))
        self.flush()

    def flush(self) -> None:
        """Threads print in the interpreter's order: all that are at the earliest op, in turn."""
        while self._waiting:
            first = min(self.sites[queue[0][0]]["op"] for queue in self._waiting.values())
            for thread in sorted(self._waiting):
                queue = self._waiting[thread]
                if self.sites[queue[0][0]]["op"] == first:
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

    def _interpret(self, number: int, given: list[Any]) -> tuple[dict[int, Any], list[Any]]:
        """Gives the new contents of the memrefs that changed, and the results."""
        site = self.sites[number]
        if site["op"] not in self._meanings:
            op = Site(self._ops[site["op"]], self._machine)
            callee = callee_of(op.ir)
            self._meanings[site["op"]] = (
                op,
                callable_for(op, callee) if callee else DEFINITIONS[op.name].prepare(op),
            )
        op, meaning = self._meanings[site["op"]]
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
                after = self._contents(op, value)
                if site["do"] == "call" and not np.array_equal(
                    bits(after), bits(given[position].array)
                ):
                    changes[position] = after
                self._machine.memory.free(allocation_of(op, value), op.actor())
        results = [
            self._contents(op, r) if isinstance(r, MemRef) else split(r)[0] for r in returned or ()
        ]
        shaped = (hasattr(type_, "shape") for type_ in op.result_types)
        return changes, [
            Passed(np.asarray(r), row_major(r.shape), 0) if s else r
            for r, s in zip(results, shaped, strict=False)
        ]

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

    @staticmethod
    def _contents(op: Site, memref: MemRef) -> Any:
        allocation = allocation_of(op, memref)
        return view_of(allocation, memref)


def _as_dtype(array: Any, dtype: np.dtype[Any]) -> Any:
    """Lowering may have changed how a number is spelled: index to i32, or f8 to i8."""
    return array.view(dtype).copy() if array.itemsize == dtype.itemsize else array.astype(dtype)


def _result(value: Any, dtype: str, is_array: bool) -> Any:
    array = _as_dtype(np.asarray(getattr(value, "array", value)), dtype_named(dtype))
    return array if is_array else array[()]
