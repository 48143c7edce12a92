"""Gives a stand-in to each function that a program declares and nothing supplies."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from workbench.errors import WorkbenchError
from workbench.interpreter.engine.definitions import RUNNER_FUNCTIONS, load_dialects
from workbench.ir.model import Op, Value
from workbench.ir.types import FunctionType, MemRefType, Type, dtype_of, scalar_type
from workbench.lowering.stage import Stage
from workbench.runs.entry import callee_of, functions_in
from workbench.runs.launch import is_kernel
from workbench.runs.request import RunRequest
from workbench.runs.stand_ins import StandIn

_UNORDERED = ("parallel", "forall", "gpu.launch", "linalg.", "omp.", "tensor.generate", "hlo.")
_SLOT = re.compile(r"(?:!llvm.array<(\d+) x )?(b?[if]\d+)>?")
_NO_EFFECTS = ("readnone", "readonly", "memory_effects")


def with_stand_ins(stage: Stage, request: RunRequest, seed: int = 0) -> RunRequest:
    """Only the input's declarations get one: what a pass declares must have its real meaning."""
    module = _input_module(stage)
    made = {each.name: _seeded(each, seed) for each in _stand_ins_of(module)} if module else {}
    return replace(request, externals=made | dict(request.externals)) if made else request


def call_orders(stage: Stage) -> dict[str, str]:
    """For each function that the input declares, what a pass may do with its calls.

    It may not touch `ordered` ones, may reorder `unordered` ones, and may also drop `pure` ones.
    """
    module = _input_module(stage)
    return {name: order for name, (_, order) in _declared_in(module).items()} if module else {}


def _input_module(stage: Stage) -> Op | None:
    for earlier in stage.lineage():
        with suppress(WorkbenchError):
            return earlier.snapshot.module
    return None


def _seeded(stand_in: StandIn, seed: int) -> StandIn:
    """One seed in four leaves the buffers alone, since a function may only read them."""
    return replace(stand_in, seed=seed, written=() if seed % 4 == 3 else stand_in.written)


@lru_cache(maxsize=8)
def _declared_in(module: Op) -> dict[str, tuple[list[Op], str]]:
    """The calls of each declared function, and their order."""
    declared = {f for f in functions_in(module, declared_too=True) if not f.regions[0]}
    calls: dict[Op, list[Op]] = {}
    for op in module.walk() if declared else ():
        if (callee := callee_of(op)) and callee in declared:
            calls.setdefault(callee, []).append(op)
    found = {}
    for function, ops in calls.items():
        is_pure = any(word in name for name in function.attributes for word in _NO_EFFECTS)
        order = "pure" if is_pure else "ordered" if all(map(_runs_in_order, ops)) else "unordered"
        found[str(function.symbol)] = ops, order
    return found


@lru_cache(maxsize=8)
def _stand_ins_of(module: Op) -> list[StandIn]:
    load_dialects()
    made = []
    for name, (calls, order) in _declared_in(module).items():
        if name not in RUNNER_FUNCTIONS and (type_ := _plain_signature(calls)):
            buffers = (at for at, each in enumerate(type_.inputs) if isinstance(each, MemRefType))
            written = tuple(
                at for at in buffers if order == "ordered" and _may_be_written(calls, at)
            )
            made.append(StandIn(name, type_, 0, written, order == "ordered"))
    return made


def _runs_in_order(op: Op, seen: frozenset[Op] = frozenset()) -> bool:
    """Whether no parallel loop or kernel leads to the op."""
    *around, module = op.ancestors()
    if any(word in outer.name for outer in around for word in _UNORDERED):
        return False
    function = next(outer for outer in around if "function_type" in outer.attributes)
    callers = (each for each in module.walk() if callee_of(each) is function and each not in seen)
    return not is_kernel(function) and all(_runs_in_order(each, seen | {op}) for each in callers)


def _plain_signature(calls: list[Op]) -> FunctionType | None:
    """`None` if it takes or gives something other than numbers, or a buffer of unknown size."""
    inputs, *others = {tuple(map(_type_handed_over, call.operands)) for call in calls}
    results = tuple(value.type for value in calls[0].results)
    try:
        for type_ in inputs + results:
            dtype_of(type_)
    except WorkbenchError:
        return None
    return None if others else FunctionType(f"{inputs} -> {results}", inputs, results)


def _type_handed_over(value: Value) -> Type:
    """A bare pointer to a stack slot of numbers stands for that slot."""
    match value.owner:
        case Op(name="llvm.alloca", operands=[Value(owner=Op(attributes={"value": int(count)}))]):
            slot = _SLOT.fullmatch(value.owner.attributes["elem_type"].text)
            if slot and (size := count * int(slot[1] or 1)) > 0:
                element = scalar_type(slot[2])
                return MemRefType(f"memref<{size}x{element}>", (size,), element, (1,), 0)
    return value.type


def _may_be_written(calls: list[Op], position: int) -> bool:
    """Not the buffer of a global or of a tensor, which may be read-only."""
    for call in calls:
        source = call.operands[position].owner
        while isinstance(source, Op) and source.name.startswith("memref.") and source.operands:
            source = source.operands[0].owner
        is_constant = isinstance(source, Op) and source.name.endswith(("get_global", "to_buffer"))
        if is_constant:
            return False
    return True
