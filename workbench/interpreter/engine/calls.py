"""What a call runs: a function of the module, a Python callable of the user's, or the runtime's."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.dialects.llvm import abi
from workbench.interpreter.engine.definitions import RUNNER_FUNCTIONS, Region
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.process import capture_output
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.buffers import allocate_holding, allocation_of
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import bits, cause_of, rank_of, split
from workbench.interpreter.representations import as_parameter, as_result, is_split
from workbench.ir.model import Op
from workbench.ir.types import FunctionType, MemRefType, Type, dtype_of
from workbench.runs.convention import checked_value
from workbench.runs.declarations import declared_type, only_forwards
from workbench.runs.result import Call
from workbench.runs.stand_ins import StandIn


def resolve_callee(op: Site, function: Op) -> Region:
    """Finds what a call runs. That takes the call's operands and returns a sequence of results."""
    name, externals = str(function.symbol), op.machine.request.externals
    if runs_own_body(op.machine, function):
        return op.machine.function(function)
    if not _is_supplied(op.machine, function):
        op.unsupported(
            f"@{name} is only declared. Supply it with externals={{{name!r}: a Python function}}"
        )
    declared = declared_type(op.machine.stage, function)
    if not declared and isinstance(stand_in := externals.get(name), StandIn):
        declared = stand_in.type  # it knows what its bare pointers point to
    types = declared.inputs if declared else op.operand_types
    results = declared.results if declared else op.result_types
    if name in externals:
        external = _logging(op.machine, name)
        if isinstance(stand_in := externals[name], StandIn):
            external = _with_representations(external, stand_in.type, types, results)
        run = partial(call_python, op, f"@{name}", external, types, results)
    else:
        run = partial(_call_runtime, op, name)
    if function.name != "llvm.func" or not declared:
        return run

    def converted(*words: Any) -> tuple[Any, ...]:
        returned = run(*abi.received(op, words, types))
        if len(results) <= 1:
            triples = zip(returned, results, op.result_types, strict=True)
            return tuple(abi.to_llvm(op, *triple) for triple in triples)
        return (abi.packed(op, returned, results, op.type),)

    return converted


def _with_representations(
    function: Callable[..., Any], was: FunctionType, inputs: Sequence[Type], results: Sequence[Type]
) -> Callable[..., Any]:
    """The function, for a declaration in which a pass has split the wide integers."""
    pairs = list(zip(was.inputs + was.results, (*inputs, *results), strict=False))
    if len(was.inputs) != len(inputs) or not any(is_split(*pair) for pair in pairs):
        return function

    def call(*arguments: Any) -> Any:
        triples = zip(arguments, was.inputs, inputs, strict=True)
        returned = function(
            *(as_result(*each) if is_split(*each[1:]) else each[0] for each in triples)
        )
        if len(results) == 1:
            return as_parameter(returned, was.results[0], results[0])
        return list(map(as_parameter, returned, was.results, results))

    return call


class CallLog(list[Call]):
    """The calls of Python functions that a check compares."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()


def _logging(machine: Machine, name: str) -> Callable[..., Any]:
    """The external of that name. A check notes its calls, and a stand-in is told their number."""
    function, log = machine.request.externals[name], machine.state(CallLog)
    if not (isinstance(function, StandIn) or machine.request.probe):
        return function

    def call(*arguments: Any) -> Any:
        log.append(Call(name, tuple(map(np.array, arguments))))
        log.counts[name] += 1
        if isinstance(function, StandIn):
            return function(*arguments, call=log.counts[name] - 1)
        return function(*arguments)

    return call


def runs_own_body(machine: Machine, function: Op) -> bool:
    is_stand_in = _is_supplied(machine, function) and only_forwards(function)
    return bool(function.regions[0]) and not is_stand_in


def _is_supplied(machine: Machine, function: Op) -> bool:
    return function.symbol in machine.request.externals or function.symbol in RUNNER_FUNCTIONS


def _call_runtime(op: Site, name: str, *arguments: Any) -> tuple[Any, ...]:
    try:
        returned = RUNNER_FUNCTIONS[name](op, *arguments)
    except (AttributeError, TypeError, ValueError):
        op.unsupported(
            f"the supplied @{name} does not take ({', '.join(map(str, op.operand_types))}). "
            f"Give your own with externals={{{name!r}: a Python function}}"
        )
    return (returned,) if len(op.result_types) == 1 else tuple(returned or ())


def call_python(
    op: Site,
    title: str,
    function: Callable[..., Any],
    types: Sequence[Type],
    result_types: Sequence[Type],
    *arguments: Any,
) -> tuple[Any, ...]:
    """Calls the user's function once for each running thread, with plain NumPy values."""
    machine = op.machine
    arguments = tuple(op.defined(v, rank_of(t)) for v, t in zip(arguments, types, strict=True))
    if not machine.shape:
        return _call_once(op, title, function, result_types, arguments)
    gathered: list[Any] = [None] * len(result_types)
    for position in machine.running_threads():
        own = [
            machine.of_thread(v, rank_of(t), position)
            for v, t in zip(arguments, types, strict=True)
        ]
        only = None
        if any(isinstance(value, MemRef) for value in own):
            only = np.zeros(machine.shape, bool)
            only[position] = True
        with machine.restrict_to(only):
            values = _call_once(op, title, function, result_types, own, position)
        for index, value in enumerate(values):
            if isinstance(value, MemRef):
                op.unsupported("a Python function cannot return a memref inside a kernel")
            if gathered[index] is None:
                gathered[index] = np.zeros(
                    machine.shape + value.shape, dtype_of(result_types[index])
                )
            gathered[index][position] = value
        machine.tick(op.ir)
    return tuple(gathered)


def _call_once(
    op: Site,
    title: str,
    function: Callable[..., Any],
    result_types: Sequence[Type],
    arguments: Sequence[Any],
    position: tuple[int, ...] = (),
) -> tuple[Any, ...]:
    loans = [_Loan(op, value, position) for value in arguments if isinstance(value, MemRef)]
    arrays = iter(loan.array for loan in loans)
    plain = [next(arrays) if isinstance(v, MemRef) else np.array(v)[()] for v in arguments]
    printed = io.StringIO()
    try:
        with capture_output(printed):
            returned = function(*plain)
    except Exception as error:
        message = f"line {op.line}: {title} raised {type(error).__name__}: {error}"
        raise WorkbenchError(message, op.line) from error
    finally:
        op.machine.print(printed.getvalue())
    for loan in loans:
        loan.give_back(title)
    values = [returned] if len(result_types) == 1 else returned if result_types else []
    if not isinstance(values, Sequence) or len(values) != len(result_types):
        message = f"line {op.line}: {title} must return {len(result_types)} values."
        raise WorkbenchError(message, op.line)
    return tuple(_returned(op, title, *pair) for pair in zip(values, result_types, strict=True))


def _returned(op: Site, title: str, value: Any, type_: Type) -> Any:
    if isinstance(value, np.ndarray) and np.can_cast(value.dtype, np.complex128):
        value = value.astype(dtype_of(type_))
    value = checked_value(f"the result of {title}", value, type_, op.line)
    if not isinstance(type_, MemRefType):
        return value
    memref = allocate_holding(op, title, type_, value.copy())
    allocation_of(op, memref).heap = True  # the caller owns what a function returns
    return memref


class _Loan:
    """A memref as a writable array. What the function changes in it counts as written."""

    def __init__(self, op: Site, memref: MemRef, position: tuple[int, ...]) -> None:
        self._op, self._place = op, memref.whole()
        with op.machine.pause_observers():
            value = op.machine.of_thread(op.load(self._place), len(self._place.shape), position)
        before, self._unwritten = split(value)
        self._before, self._cause = np.array(before), cause_of(value)
        if self._unwritten is not None:
            # An unlikely filling, so that writing zeros counts as a change too.
            pattern = np.full(memref.dtype.itemsize, 0xA5, np.uint8).view(memref.dtype)[0]
            self._before[self._unwritten] = pattern
        self.array = self._before.copy()

    def give_back(self, title: str) -> None:
        """A function that fills none of the unwritten elements took them as input: a use."""
        machine, cause = self._op.machine, self._cause
        changed = bits(self.array) != bits(self._before)
        is_input = cause and cause.kind == "uninitialized" and not changed[self._unwritten].any()
        # A stand-in cannot know which buffers the real function fills.
        if cause and is_input and not isinstance(machine.request.externals.get(title[1:]), StandIn):
            machine.report(replace(cause, message=f"{cause.message} It reaches {title}."))
        self._op.store(self._place, self.array, changed)
