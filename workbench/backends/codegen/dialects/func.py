"""Calls. Defined functions are inlined; the others, and printing, call out to Python."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from workbench.backends.buffers import words_for
from workbench.backends.callouts import is_runner_function
from workbench.backends.codegen.c_memory import C_MEMORY, c_memory
from workbench.backends.codegen.cells import as_typed, leaves, refilled
from workbench.backends.codegen.cpu import Cpu
from workbench.backends.codegen.dialects.builtin import received, view_of
from workbench.backends.codegen.dialects.memref import allocate
from workbench.backends.codegen.emit import POINTER, Function, Root, Scalar, call, cast, is_complex
from workbench.backends.codegen.frame import BOTH, Frame, Unit, lowers
from workbench.backends.codegen.llvm_types import layout_of
from workbench.backends.codegen.moves import stored
from workbench.backends.codegen.numbers import C_MATH, c_math, convert
from workbench.backends.codegen.pointers import advance, load, stack, store
from workbench.backends.codegen.regions import run_region, types_of
from workbench.backends.codegen.target import described, machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    as_tile,
    held_as,
    preferring,
)
from workbench.ir.model import Op
from workbench.ir.types import MemRefType, TensorType, Type, VectorType
from workbench.runs.declarations import declared_type, only_forwards
from workbench.runs.entry import callee_of, ops_run_by, own_signature
from workbench.runs.request import RunRequest


def inline(unit: Unit, function: Op, arguments: Sequence[Any]) -> list[Any]:
    """The entry block's further arguments are the buffers that a `gpu.func` declares."""
    blocks = function.regions[0]
    given = [
        as_typed(value, a.type) for value, a in zip(arguments, blocks[0].arguments, strict=False)
    ]
    declared = attributions(function, types_of(blocks[0].arguments[len(given) :]))
    return run_region(
        Frame(unit, function), blocks, given + declared, own_signature(function).results
    )


def attributions(op: Op, types: Sequence[Type]) -> list[StridedView]:
    shared = op.attributes.get("workgroup_attributions", 0)
    return [allocate(type_, on_stack=True, shared=n < shared) for n, type_ in enumerate(types)]


def _is_recursive(function: Op) -> bool:
    return any(
        callee_of(op) is function for op in ops_run_by(function) if "callee" in op.attributes
    )


def _math_stem(name: str) -> str:
    name = name.removeprefix("__nv_")
    return name if name in C_MATH else name.removesuffix("f")


def _native(op: Op, name: str, arguments: Sequence[Scalar]) -> Scalar:
    if name in C_MEMORY:
        return c_memory(op, name, arguments)
    stem = _math_stem(name)
    precision = "f64" if name.endswith(stem) else "f32"
    if [value.type.text for value in op.operands + op.results] != [precision] * (C_MATH[stem] + 1):
        raise Unlowerable(f"@{name} is declared with other types than the C library's")
    return c_math(stem, *arguments)


def _is_supplied(function: Op, request: RunRequest) -> bool:
    """Python has it. Conversion to LLVM may have given it a body that only forwards."""
    is_known = function.symbol in request.externals or is_runner_function(str(function.symbol))
    return is_known and (not function.regions[0] or only_forwards(function))


def needs_the_host(op: Op, request: RunRequest) -> bool:
    """Printing does not, since it can be put off until the kernel has ended."""
    if op.name in ("gpu.launch", "gpu.launch_func"):
        return True
    if "callee" not in op.attributes or (callee := callee_of(op)) is None:
        return False
    name = str(callee.symbol)
    if not _is_supplied(callee, request):
        return _is_recursive(callee)
    return name in request.externals or not (
        name.startswith(("print", "vprintf")) or _is_native(name)
    )


def _is_native(name: str) -> bool:
    return name in C_MEMORY or _math_stem(name) in C_MATH


@lowers("func.call", "llvm.call", writes=BOTH)
def call_(frame: Frame, op: Op, *arguments: Any) -> Any:
    callee, request = callee_of(op), frame.unit.request
    if callee is None:
        raise Unlowerable("it calls through a pointer")
    name, is_supplied = str(callee.symbol), _is_supplied(callee, request)
    if callee.regions[0] and not is_supplied:
        return (_recursive if _is_recursive(callee) else inline)(frame.unit, callee, arguments)
    if name not in request.externals and _is_native(name):
        return _native(op, name, arguments)
    if not is_supplied:
        raise Unlowerable(
            f"@{name} is only declared. Compiled code may call the runner functions, the C "
            f"library's math and memory functions, and those given as externals={{'{name}': ...}}"
        )
    if declared := declared_type(frame.unit.stage, callee):
        return call_out(frame, op, *received(arguments, declared.inputs))
    if match := re.fullmatch(r"printMemref(B?F\d+|I\d+)", name):
        return call_out(frame, op, view_of(arguments, match[1].lower(), op.operands[0].type))
    return call_out(frame, op, *arguments)


def in_memory(value: Any) -> Scalar | StridedView:
    if isinstance(value, Scalar) and is_complex(value.type):  # it may not fit a word
        value = as_tile(value)
    if isinstance(value, Tile):
        value = value.buffer or stored(value).buffer
    if not isinstance(value, Scalar | StridedView):
        raise Unlowerable("a value of this type cannot leave compiled code")
    return value.of_scalars() if isinstance(value, StridedView) else value


@lowers("vector.print", "gpu.printf")
def call_out(frame: Frame, op: Op, *operands: Any) -> list[Any]:
    """Leaves the op to the interpreter's meaning of it."""
    here, values = machine(), [in_memory(operand) for operand in operands]
    forms = ["memref" if isinstance(operand, StridedView) else "value" for operand in operands]
    for position, value in enumerate(values):
        if isinstance(value, Scalar) and value.type == POINTER:
            values[position], forms[position] = _pointed_to(frame, op, value), "pointer"
    if any(result.type.text.startswith("!") for result in op.results):
        raise Unlowerable("Python cannot give compiled code a pointer or a struct")
    action = "call" if needs_the_host(op, frame.unit.request) else "print"
    if is_threaded := action == "print" and here.in_kernel:
        values += [here.position.workgroup, here.position.instance]
    site = {
        "do": action,
        "op": frame.unit.numbers[op],
        "values": [described(value) for value in values],
        "forms": forms,
        "threaded": is_threaded,
    }
    ranks = [_rank(result.type) for result in op.results]
    *starts, length = accumulate((words_for(rank) for rank in ranks), initial=0)
    answer = here.call_out(site, values, length)
    return [
        _answered(advance(answer, start, "i64"), result.type)
        for start, result in zip(starts, op.results, strict=True)
    ]


def _answered(words: Scalar, type_: Type) -> Scalar | Tile | StridedView:
    """One result, from the words in which Python left it."""
    rank = _rank(type_)
    if rank is None:
        return load(words, held_as(type_))
    offset, *sizes = (load(advance(words, n, "i64"), "i64") for n in range(1, words_for(rank)))
    static, is_memref = getattr(type_, "shape", ()), isinstance(type_, MemRefType)
    pointer = replace(load(words, POINTER), root=Root(holds_value=not is_memref))
    view = StridedView(
        pointer, held_as(type_), preferring(static, sizes[:rank]), tuple(sizes[rank:]), offset
    )
    return view if is_memref else view.tile()


def _pointed_to(frame: Frame, op: Op, pointer: Scalar) -> StridedView:
    for owner in (value.owner for value in op.operands if frame.values[value] is pointer):
        if isinstance(owner, Op) and owner.name == "llvm.alloca":  # as vprintf's arguments are
            count = convert(frame.values[owner.operands[0]], "i64")
            size = layout_of(owner.attributes["elem_type"].text).size
            return StridedView.dense(pointer, "i8", [count * size])
    return _global_from(frame.unit, pointer)


def _global_from(unit: Unit, pointer: Scalar) -> StridedView:
    """The rest of the global that a pointer is into, such as a string to print."""
    whole = next((view for view in unit.globals.values() if view.root is pointer.root), None)
    if whole is None or whole.type != "i8" or len(whole.shape) != 1:
        raise Unlowerable("a bare pointer cannot leave compiled code")
    start, here = (cast("ptrtoint", address, "i64") for address in (whole.pointer, pointer))
    return StridedView.dense(pointer, "i8", [start - here + whole.shape[0]])


def _rank(type_: Type) -> int | None:
    if not isinstance(type_, MemRefType | TensorType | VectorType):
        return None
    if type_.shape is None:
        raise Unlowerable("it returns an unranked value")
    return len(type_.shape)


def _recursive(unit: Unit, callee: Op, arguments: Sequence[Any]) -> list[Any]:
    """A function that reaches itself cannot be inlined. It stores its results through a pointer."""
    here, results = machine(), own_signature(callee).results
    passed = (tuple(arguments), tuple(unit.globals.values()))
    parts = leaves(passed)
    scalars = [part for part in parts if isinstance(part, Scalar)]
    if (
        not isinstance(here, Cpu)
        or len(scalars) < len(parts)
        or any(_rank(t) is not None for t in results)
    ):
        raise Unlowerable("recursion is supported only on the CPU, on scalars and memrefs")
    if callee not in unit.outlined:
        function = Function(here.function.module, here.function.module.fresh("recursive"))
        unit.outlined[callee] = function.name
        inner = Cpu(here.output, function)
        with inner.writing():
            answers = function.parameter(POINTER)
            own, globals_ = refilled(passed, (function.parameter(part.type) for part in scalars))
            inside = replace(unit, globals=dict(zip(unit.globals, globals_, strict=True)))
            for index, value in enumerate(inline(inside, callee, own)):
                store(value, advance(answers, index, "i64"))
            inner.finish()
    answers = stack(len(results), "i64")
    call(unit.outlined[callee], None, answers, *scalars, declare=False)
    return [
        load(advance(answers, index, "i64"), held_as(type_)) for index, type_ in enumerate(results)
    ]
