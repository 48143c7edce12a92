"""One execution of a stage's entry: arguments in, results out, and faults caught."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.arguments import CopiedWhenRead, frozen_copies
from workbench.interpreter.dialects.llvm import abi
from workbench.interpreter.engine.kernels import launch_function
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.process import raise_recursion_limit
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.hot_loops import HotLoops
from workbench.interpreter.memory.buffers import (
    allocate_argument,
    allocation_of,
    uninitialized_cause,
    view_of,
)
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import Undefined, split
from workbench.interpreter.representations import as_parameter, as_result, with_layout_of
from workbench.ir.gpu_types import space_of
from workbench.ir.types import MemRefType, TensorType, Type, dtype_of, is_pointer
from workbench.lowering.stage import Stage
from workbench.runs.convention import Convention, checked_arguments, convention_of
from workbench.runs.entry import own_signature
from workbench.runs.launch import is_kernel, launch_of
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Finished, Run, Trap
from workbench.runs.stand_ins import StandIn


class Execution:
    def __init__(self, stage: Stage, request: RunRequest) -> None:
        self.convention = convention_of(stage, request.entry)
        self.function = self.convention.function
        _require_plain_signature(self.convention)
        checked = checked_arguments(self.function, self.convention.original, request.args)
        self.args = frozen_copies(request.args, checked)
        """The arguments as they were given, which nothing can change."""
        self.machine = Machine(stage, request)
        self.machine.hot_loops = self.hot_loops = HotLoops(self.machine)
        self.buffers: dict[tuple[str, int], MemRef] = {}
        """The arguments and results that lie in memory."""
        self._handed_out: list[Any] = []
        self._entry = Site(self.function, self.machine)
        self._run = Run("interpreter", [], [], faults=self.machine.faults)

    def run(self) -> Run:
        machine, run, request = self.machine, self._run, self.machine.request
        started = perf_counter()
        with raise_recursion_limit, np.errstate(all="ignore"):
            launch = None
            if is_kernel(self.function):
                options = (request.grid, request.block, request.level, request.lanes)
                launch = launch_of(machine.stage, self.function, *options)
            call = machine.function(self.function)
            machine.compile_pending()
            run.compile_seconds = perf_counter() - started
            values = self._parameters()
            types = self.convention.buffered.inputs
            words = abi.passed(self._entry, values, types, own_signature(self.function).inputs)
            finished = False
            with self._catching():
                with closing(self.hot_loops):
                    if launch:
                        returned = launch_function(self._entry, self.function, call, launch, words)
                    else:
                        returned = list(call(*words))
                run.results = self._results(returned, values)
                finished = True
            machine.observers = []
            run.args = CopiedWhenRead(self._argument(at, finished) for at in range(len(self.args)))
        run.output, run.launches = machine.output, machine.launches
        run.kernel_lines = machine.kernel_lines
        run.run_seconds = perf_counter() - started - run.compile_seconds
        return run

    @contextmanager
    def _catching(self) -> Iterator[None]:
        try:
            yield
        except Trap as trap:
            self._run.faults.append(trap.fault)
        except Finished:
            pass
        except WorkbenchError:
            raise
        except Exception as error:
            op = self.machine.compiler.running_site(error.__traceback__) or self._entry
            if isinstance(error, RecursionError):
                self._run.faults.append(op.describe("crash", "overflows the stack"))
            elif isinstance(error, MemoryError):
                raise WorkbenchError(
                    f"line {op.line}: {op.name} ran out of memory.", op.line
                ) from None
            else:
                why = (
                    f"line {op.line}: cannot run {op.name} here ({type(error).__name__}: {error})."
                )
                raise Unsupported(why, op.line) from error

    def _parameters(self) -> list[Any]:
        """Values for the signature that the entry had just before any conversion to LLVM."""
        original, buffered = self.convention.original, self.convention.buffered
        names = [value.name for value in self.function.regions[0][0].arguments]
        if len(own_signature(self.function).inputs) != len(buffered.inputs):
            names = [f"argument {index}" for index in range(len(buffered.inputs))]
        values: list[Any] = []
        for index, type_ in enumerate(buffered.inputs):
            if index >= len(self.args):
                values.append(self._result_buffer(index, names[index], type_))
            elif isinstance(type_, MemRefType) or is_pointer(type_):
                memref = self._argument_buffer(index, names[index], type_)
                if not isinstance(original.inputs[index], TensorType):
                    self.buffers["arg", index] = memref
                values.append(memref if isinstance(type_, MemRefType) else np.int64(memref.address))
            else:
                values.append(as_parameter(self.args[index][()], original.inputs[index], type_))
        return values

    def _argument_buffer(self, index: int, name: str, type_: Type) -> MemRef:
        """One array that is passed for two memrefs is one buffer."""
        given, was = self.args[index], self.convention.original.inputs[index]
        earlier = (m for (_, at), m in self.buffers.items() if self.args[at] is given)
        array, shared = as_parameter(given, was, type_), next(earlier, None)
        is_buffer = isinstance(given, np.ndarray) and not isinstance(was, TensorType)
        if shared and is_buffer and _can_share(shared, type_, array):
            return replace(shared)
        return allocate_argument(self._entry, index, name, with_layout_of(given, type_), array)

    def _result_buffer(self, index: int, name: str, type_: Any) -> MemRef:
        """Where the type leaves its size open, the input program tells it."""
        shape, request = type_.shape, self.machine.request
        if shape is None or None in shape:
            first, results = self.machine.stage.lineage()[0], []
            if all(isinstance(each, StandIn) for each in request.externals.values()):
                results = Execution(first, replace(request, probe=None, watch=())).run().results
            if not results:
                self._entry.unsupported(f"the size of the result buffer {name} is not known")
            shape = np.shape(results[self.convention.results.index(("parameter", index))])
        return self.machine.memory.allocate_memref(self._entry, name, type_, shape)

    def _results(self, returned: list[Any], parameters: list[Any]) -> list[Any]:
        types = self.convention.buffered.results
        # A conversion that could not change the signature has still changed the return.
        if any(op.name == "llvm.return" for op in self.function.children()):
            items = returned[0].items if len(types) > 1 else returned
            returned = [abi.from_llvm(self._entry, *p) for p in zip(items, types, strict=True)]
        self.machine.observers = []
        pairs = zip(self.convention.results, self.convention.original.results, strict=True)
        return [
            self._plain(
                ("result", index), (returned if kind == "result" else parameters)[at], type_
            )
            for index, ((kind, at), type_) in enumerate(pairs)
        ]

    def _argument(self, index: int, finished: bool) -> Any:
        given, memref = self.args[index], self.buffers.get(("arg", index))
        if memref is None or allocation_of(self._entry, memref).freed_by:
            return given
        type_ = self.convention.original.inputs[index]
        return self._plain(("arg", index), memref, type_, finished).reshape(given.shape)

    def _type_now(self, key: tuple[str, int]) -> Type:
        """The type that an argument or a result has in this stage."""
        kind, at = ("parameter", key[1]) if key[0] == "arg" else self.convention.results[key[1]]
        buffered = self.convention.buffered
        return (buffered.results if kind == "result" else buffered.inputs)[at]

    def _unshared(self, array: Any) -> Any:
        """The caller may write to what it gets."""
        taken = any(np.may_share_memory(array, other) for other in (*self.args, *self._handed_out))
        usable = array.flags.writeable and (array.flags.c_contiguous or array.flags.f_contiguous)
        self._handed_out.append(array if usable and not taken else array.copy())
        return self._handed_out[-1]

    def _plain(self, key: tuple[str, int], value: Any, type_: Type, judge: bool = True) -> Any:
        """A value as the caller gets it. Handing over what was read uninitialized is a use."""
        cause = value.cause if isinstance(value, Undefined) else None
        if isinstance(value, MemRef):
            self.buffers[key] = value
            allocation = allocation_of(self._entry, value)
            if allocation.freed_by:
                text = f"returns {allocation.buffer.name}, which {allocation.freed_by} freed"
                self._entry.fault("use-after-free", text, buffer=allocation.buffer)
            if key[0] == "result" or allocation.undefined is not None:
                place, first = value.whole(), (0,) * np.ndim(allocation.copy)
                value = self.machine.of_thread(self._entry.load(place), len(place.shape), first)
            elif allocation.borrowed is self.args[key[1]]:
                return self.args[key[1]]
            elif allocation.borrowed is not None:
                value = (
                    allocation.borrowed.reshape(-1)
                    .view(value.dtype)
                    .reshape(value.sizes + value.cell)
                )
            else:
                value = view_of(allocation, value)
            cause = uninitialized_cause(allocation) if isinstance(value, Undefined) else None
        if not isinstance(value, np.ndarray | np.generic | Undefined):
            self._entry.unsupported(f"its {key[0]} {key[1]} cannot be turned back into {type_}")
        if isinstance(value, np.ndarray):
            value = self._unshared(value)
        shape = self.args[key[1]].shape if key[0] == "arg" else None
        data, where = split(as_result(value, type_, self._type_now(key), shape))
        if where is not None:
            self._run.undefined[key] = np.array(where)
            data = np.array(data)[()]
        if judge and cause and cause.kind == "uninitialized" and cause.buffer:
            title = f"{'argument' if key[0] == 'arg' else 'result'} {key[1]}"
            message = f"{cause.message} It reaches {title}."
            self.machine.report(replace(cause, message=message, at_exit=True))
        return np.asarray(data) if isinstance(type_, MemRefType | TensorType) else data


def _can_share(memref: MemRef, type_: Type, array: Any) -> bool:
    if not isinstance(type_, MemRefType):
        return bool(memref.dtype == array.dtype)
    pairs = zip(
        (type_.offset, *(type_.strides or ())), (memref.offset, *memref.strides), strict=False
    )
    is_alike = memref.dtype == array.dtype and memref.space == space_of(type_.space)
    return is_alike and all(wanted in (None, found) for wanted, found in pairs)


def _require_plain_signature(convention: Convention) -> None:
    function = convention.function
    for type_ in (*convention.original.inputs, *convention.original.results):
        try:
            if not type_.text.startswith("!llvm.ptr"):
                dtype_of(type_)
        except WorkbenchError as error:
            message = (
                f"line {function.line}: @{function.symbol} cannot be the entry. {error.message}"
            )
            raise Unsupported(message, function.line) from None
