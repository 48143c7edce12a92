"""Lowers a whole run: the entry, its arguments and its results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from math import prod
from typing import Any

import numpy as np

from workbench import limits
from workbench.backends.buffers import Bytes, Placement, Word
from workbench.backends.codegen.cpu import GpuHost, Host
from workbench.backends.codegen.dialects.builtin import converted, passed
from workbench.backends.codegen.dialects.func import in_memory, inline, needs_the_host
from workbench.backends.codegen.dialects.llvm import initial_bytes
from workbench.backends.codegen.dialects.memref import allocate, is_shared, laid_out
from workbench.backends.codegen.emit import NULL, POINTER, Function, Root, Scalar, compare, size_of
from workbench.backends.codegen.flow import when
from workbench.backends.codegen.frame import Unit
from workbench.backends.codegen.geometry import geometry_of
from workbench.backends.codegen.gpu import GpuKernel
from workbench.backends.codegen.moves import copy
from workbench.backends.codegen.numbers import from_parts
from workbench.backends.codegen.offload import ALONE, offloading
from workbench.backends.codegen.pointers import advance, load
from workbench.backends.codegen.target import Output, Site, described, machine, team
from workbench.backends.codegen.tiles import Shape, StridedView, Unlowerable, held_as
from workbench.backends.jit import MAIN
from workbench.ir.arrays import respell
from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.ir.types import ComplexType, MemRefType, TensorType, Type, VectorType, dtype_of
from workbench.lowering.stage import Stage
from workbench.runs.convention import Convention, convention_of
from workbench.runs.entry import ops_run_by, own_signature
from workbench.runs.launch import Launch, is_kernel, launch_of
from workbench.runs.request import RunRequest, Unsupported

_AFTER_THE_GLOBALS = 1024


@dataclass(frozen=True)
class Lowered:
    host: str
    """llvm-dialect text. `@main` takes the address of the `inputs`."""
    device: str
    sites: list[Site]
    stack_bytes: int
    inputs: list[Word]
    buffers: dict[str, Bytes]
    placements: dict[int, Placement]
    """Of the arguments that are memrefs, by position."""
    only_launch: dict[str, Any] | None
    """When the run is one kernel on a GPU, and no host code."""
    launches: list[Launch]


def lower(
    stage: Stage,
    request: RunRequest,
    on: str,
    arguments: Sequence[Any] | None,
    recording: bool = False,
) -> Lowered:
    """`arguments` are NumPy values that fit the entry, or `None` when only the code is wanted."""
    convention = convention_of(stage, request.entry)
    entry = convention.function
    try:
        has_atomics = any("atomic" in op.name for op in stage.snapshot.module.walk())
        output = Output(on, recording, has_atomics)
        return _Entry(stage, request, convention, output).lower(arguments)
    except Unlowerable as reason:
        message = f"line {entry.line}: cannot compile @{entry.symbol}: {reason.message}."
    except RecursionError:
        message = f"line {entry.line}: cannot compile @{entry.symbol}: it is nested too deeply."
    raise Unsupported(message, entry.line)


class _Entry:
    def __init__(
        self, stage: Stage, request: RunRequest, convention: Convention, output: Output
    ) -> None:
        self.convention, self.entry, self.output = convention, convention.function, output
        self.unit = Unit(
            stage, request, {op: n for n, op in enumerate(stage.snapshot.module.walk())}
        )
        self.host = (GpuHost if output.on == "gpu" else Host)(output, Function(output.host, MAIN))
        self.slots = self.host.function.parameter(POINTER)
        self.inputs: dict[str, Word] = {}
        """By the name of the host's value that is loaded from each."""
        self.buffers: dict[str, Bytes] = {}
        self.placements: dict[int, Placement] = {}
        self.pointers: dict[int, Scalar] = {}
        self.starts: list[Scalar] = []

    def lower(self, arguments: Sequence[Any] | None) -> Lowered:
        unit, entry, only_launch, launches = self.unit, self.entry, None, []
        request, on_gpu = unit.request, self.output.on == "gpu"
        for_host = [op for op in ops_run_by(entry) if needs_the_host(op, request)]
        if is_kernel(entry):
            options = request.grid, request.block, request.level, request.lanes
            launches = [launch_of(unit.stage, entry, *options)]
        with self.host.writing():
            self.host.line = entry.line
            self._place_globals()
            given = zip_longest(self.convention.buffered.inputs, arguments or ())
            values = [self._argument(position, *pair) for position, pair in enumerate(given)]
            if launches or (on_gpu and not for_host):
                only_launch = self._launch(launches[0] if launches else ALONE, values)
            else:
                if on_gpu and not any(op.name.startswith("gpu.launch") for op in for_host):
                    unit.around = offloading
                self._call(values)
                if on_gpu and not self.output.device.definitions:
                    reason = f"{for_host[0].name} at line {for_host[0].line} needs the host"
                    raise Unlowerable(f"nothing in it would run on the GPU: {reason}")
            self.host.finish()
        output = self.output
        return Lowered(
            output.host.text(), output.device.text(), output.sites, output.stack_bytes,
            list(self.inputs.values()), self.buffers, self.placements, only_launch, launches,
        )  # fmt: skip

    def _launch(self, launch: Launch, values: Sequence[Any]) -> dict[str, Any] | None:
        # The grid's sizes are inputs, so that the same code serves for a larger one.
        grid = [
            size if size == 1 and self.unit.request.grid else self._number(size)
            for size in launch.grid
        ]
        geometry = geometry_of(
            launch, self.entry, launch.grid if launch is ALONE else grid, launch.block
        )
        if self.output.on == "cpu":
            self.host.launch(geometry, lambda: self._call(values))
            return None
        kernel = GpuKernel(self.output, geometry, self.entry.line)
        site, captured = kernel.write(lambda: self._call(values), self.starts)
        parameters = [self.inputs[value.name] for value in captured]
        return site | {
            "blocks": prod(launch.grid),
            "threads": kernel.threads().known,
            "parameters": parameters,
        }

    def _input(self, word: Word, type_: str) -> Scalar:
        value = load(advance(self.slots, len(self.inputs), "i64"), type_)
        self.inputs[value.name] = word
        return value

    def _number(self, number: int) -> Scalar:
        return self._input((None, number), "i64")

    def _pointer(self, placement: Placement, array: Any, root: Root) -> Scalar:
        self.buffers[placement.buffer] = _packed(placement, array)
        self.starts.append(replace(self._input((placement.buffer, 0), POINTER), root=root))
        return self.starts[-1]

    def _buffer(self, name: str, type_: Any, array: Any) -> tuple[StridedView, Placement]:
        """What the type leaves open is passed when the code runs."""
        vector = type_.element.shape if isinstance(type_.element, VectorType) else None
        if array is None and type_.shape is None:
            raise Unlowerable(f"the rank of {type_} is not known without an argument")
        if array is None:
            shape = tuple(1 if size is None else size for size in type_.shape)
        else:
            shape = array.shape[: array.ndim - len(vector or ())]
        placement, unit = Placement.of(name, type_, shape), prod(vector or ())
        root = Root(holds_value=not isinstance(type_, MemRefType))
        pointer = self._pointer(placement, array, root)
        declared = getattr(type_, "strides", None) or _dense(type_.shape)
        strides = self._fixed(declared, [step // unit for step in placement.strides[: len(shape)]])
        sizes, offset = self._fixed(type_.shape, shape), placement.offset // unit
        return StridedView(pointer, held_as(type_), sizes, strides, offset, vector), placement

    def _fixed(self, static: Sequence[int | None] | None, actual: Sequence[int]) -> Shape:
        pairs = zip_longest(static or (), actual)
        return tuple(self._number(given) if fixed is None else fixed for fixed, given in pairs)

    def _argument(self, position: int, type_: Type, given: Any) -> Any:
        """`given` is `None` for a buffer that takes a result, and when only the code is wanted."""
        name, originals = f"argument {position}", self.convention.original.inputs
        if position >= len(originals) and "?" in type_.text.partition(",")[0]:
            raise Unlowerable("the size of a buffer for its results is not known")
        if type_.text.startswith(POINTER):
            self.placements[position] = Placement.dense(
                name, np.zeros(0) if given is None else given
            )
            return self._pointer(self.placements[position], given, Root())
        held = held_as(type_)
        if given is not None:
            given = respell(given, type_)
        if isinstance(type_, ComplexType):  # in parts, as a word may not hold it
            parts = (None, None) if given is None else (given.real, given.imag)
            return tuple(self._argument(position, type_.part, part) for part in parts)
        if not isinstance(type_, MemRefType | TensorType | VectorType):
            data = b"" if given is None else given.tobytes()
            return self._input((None, int.from_bytes(data, "little", signed=True)), held)
        view, placement = self._buffer(name, type_, given)
        if not isinstance(type_, MemRefType):
            return replace(view.tile(), reads=frozenset())  # nothing writes to it
        if position < len(originals) and isinstance(originals[position], MemRefType):
            if (twin := self._first_twin(position, placement)) != position:
                view, placement = replace(view, pointer=self.pointers[twin]), self.placements[twin]
            self.placements[position], self.pointers[position] = placement, view.pointer
        return view

    def _first_twin(self, position: int, placement: Placement) -> int:
        """One array that is given for two memrefs of one layout is one buffer."""
        given = self.unit.request.args
        for earlier, placed in self.placements.items() if given else ():
            is_same_array = (
                isinstance(given[earlier], np.ndarray) and given[earlier] is given[position]
            )
            if is_same_array and replace(placed, buffer=placement.buffer) == placement:
                return earlier
        return position

    def _place_globals(self) -> None:
        """In order, in one buffer: programs count on what a linker puts just past a global."""
        segment, views = bytearray(), {}
        for op in self.unit.numbers:
            if (found := _global(op)) is not None:
                view, data = found
                natural = 16 if data.size > 16 else size_of(view.type)
                segment += bytes(-len(segment) % max(op.attributes.get("alignment", 1), natural, 8))
                views[op] = view, len(segment)
                segment += data.tobytes()
        if views:
            data = np.frombuffer(segment + bytes(-len(segment) % 64 + _AFTER_THE_GLOBALS), np.uint8)
            self.buffers["globals"] = data
            for op, (view, start) in views.items():
                pointer = replace(self._input(("globals", start), POINTER), root=Root())
                self.unit.globals[op] = replace(view, pointer=pointer)

    def _call(self, values: Sequence[Any]) -> None:
        """Calls the entry by its own signature, which lowering may have changed."""
        here, convention, own = machine(), self.convention, own_signature(self.entry)
        types = convention.buffered
        values = [from_parts(*value) if isinstance(value, tuple) else value for value in values]
        staged = [
            _in_its_space(value, type_) for value, type_ in zip(values, types.inputs, strict=True)
        ]
        returned = inline(self.unit, self.entry, passed(staged, types.inputs, own.inputs))
        for given, used in zip(values, staged, strict=True):
            if used is not given:
                _copy_as_workgroup(used, given)
        if len(types.results) > len(returned):
            returned = list(returned[0])
        returned = [
            converted(r, t, t) if isinstance(r, tuple) else r
            for r, t in zip(returned, types.results, strict=True)
        ]
        results = [
            (returned if kind == "result" else values)[at] for kind, at in convention.results
        ]
        if not results:
            return
        first = here.position.workgroup | here.position.instance if here.in_kernel else 0
        with when(compare("eq", first, 0)), team().perhaps():
            parts = [in_memory(result) for result in results]
            wanted = [
                (dtype_of(t).name, isinstance(t, MemRefType | TensorType))
                for t in convention.original.results
            ]
            here.call_out(
                {"do": "return", "values": list(map(described, parts)), "as": wanted}, parts
            )


def _global(op: Op) -> tuple[StridedView, Bytes] | None:
    """A global's view, still without an address, and its bytes; if it is one that has data."""
    if op.name == "llvm.mlir.global" and (data := initial_bytes(op)) is not None:
        return StridedView.dense(NULL, "i8", data.shape), data
    value = op.attributes.get("initial_value") if op.name == "memref.global" else None
    if value is None or (isinstance(value, Elements) and value.values is None):
        return None
    type_ = op.attributes["type"]
    placement = Placement.of("global", type_, type_.shape)
    data = _packed(placement, value.array() if isinstance(value, Elements) else None)
    return laid_out(NULL, type_, type_.shape), data


def _packed(placement: Placement, array: Any) -> Bytes:
    if placement.size > limits.ALLOCATION_BYTES:
        raise Unlowerable(f"its {placement.buffer} is over {limits.allocation_limit()}")
    return placement.pack(array)


def _in_its_space(value: Any, type_: Type) -> Any:
    """An argument that its type puts in shared memory is copied there."""
    if not (machine().in_kernel and isinstance(type_, MemRefType) and is_shared(type_.space)):
        return value
    if type_.shape is None or None in type_.shape:
        return value
    shared = allocate(type_)
    _copy_as_workgroup(value, shared)
    return shared


def _copy_as_workgroup(source: StridedView, target: StridedView) -> None:
    here = machine()
    here.barrier()
    with when(compare("eq", here.position.instance, 0)), team().perhaps():
        copy(source.of_scalars().tile(), target.of_scalars())
    here.barrier()


def _dense(shape: Sequence[int | None] | None) -> list[int | None]:
    later = [(shape or ())[axis + 1 :] for axis in range(len(shape or ()))]
    return [None if None in sizes else prod(size or 0 for size in sizes) for sizes in later]
