"""IREE's globals, its calling convention, and the `flow` dialect's tensors and dispatches.

A `!hal.buffer_view` holds its tensor. A dispatch runs once, as it does until it is tiled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.interpreter.dialects import func
from workbench.interpreter.dialects.tensor.slices import Box, Slice, box_of, kept_dimensions
from workbench.interpreter.engine.data_movement import copy_for_writing, move_elements, shape_of
from workbench.interpreter.engine.definitions import (
    Meaning,
    Region,
    define,
    define_yields,
    operands_of,
    prepare,
)
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import batch_shape, expand, rank_of, reshape, retyped
from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.ir.types import TensorType, dtype_of
from workbench.runs.entry import find_entry, lookup


@dataclass
class IreeGlobals:
    values: dict[Op, Any] = field(default_factory=dict)
    is_initialized: bool = False


@dataclass
class Binding:
    """A tensor that a dispatch may read and write."""

    tensor: Any


define_yields("util.return", "flow.return")
prepare("util.call", effects=True, carries=True, variadic=True)(func.call)
prepare("util.optimization_barrier", "util.assume.int", carries=True, variadic=True)(
    lambda op: operands_of
)


@prepare("util.global.load", "util.global.store", effects=True, carries=True)
def global_access(op: Site) -> Meaning:
    """The module's initializers run when a global is first used."""
    variable = lookup(op.ir, op.attributes["global"]) or op.unsupported("there is no such global")
    siblings = variable.parent.children() if variable.parent else ()
    initializers = [
        op.machine.function(each) for each in siblings if each.name == "util.initializer"
    ]

    def run(*stored: Any) -> Any:
        state = op.machine.state(IreeGlobals)
        if not state.is_initialized:
            state.is_initialized = True
            for initialize in initializers:
                initialize()
        if stored:
            (state.values[variable],) = stored
        elif variable not in state.values:
            state.values[variable] = _initial_value(op, variable.attributes.get("initial_value"))
        return None if stored else state.values[variable]

    return run


def _initial_value(op: Site, value: object) -> Any:
    if isinstance(value, Elements):
        return value.array()
    if not isinstance(value, int | float):
        op.unsupported("the program does not hold the global's value")
    return np.array(value).astype(op.dtype)[()]


@define(
    "hal.tensor.export",
    "iree_tensor_ext.compute_barrier.start",
    "iree_tensor_ext.compute_barrier.end",
    "iree_tensor_ext.dispatch.workload.ordinal",
    "flow.dispatch.tie_shape",
    "flow.tensor.clone",
    "flow.tensor.tie_shape",
    carries=True,
)
def unchanged(op: Site, value: Any, *sizes: Any) -> Any:
    return value


@define("hal.tensor.import", carries=True)
def import_tensor(op: Site, view: Any, *sizes: Any) -> Any:
    return retyped(view, op.type)


@prepare("hal.buffer_view.dim", carries=True)
def view_size(op: Site) -> Meaning:
    """A view's rank is known from the tensor that it is imported as."""
    view, block = op.ir.operands[0], op.ir.block
    users = (each for each in (block.parent.walk() if block else ()) if view in each.operands)
    imported = next((each for each in users if each.name == "hal.tensor.import"), None)
    if imported is None:
        op.unsupported("the view's rank is not known")
    rank = rank_of(imported.results[0].type)
    return lambda tensor: np.int64(shape_of(tensor, rank)[op.attributes["index"]])


def _sizes(op: Site, type_: Any, dynamic: Sequence[Any]) -> list[int]:
    rest = iter(dynamic)
    sizes = [op.uniform(op.defined(next(rest))) if size is None else size for size in type_.shape]
    op.check_size(sizes, type_)
    return sizes


def _unwritten(op: Site, type_: Any, dynamic: Sequence[Any]) -> Any:
    zeros = np.zeros(_sizes(op, type_, dynamic), dtype_of(type_))
    return op.undefined(zeros, "leaves elements of its result unwritten")


@define("flow.tensor.empty")
def empty(op: Site, *sizes: Any) -> Any:
    return _unwritten(op, op.type, sizes)


@define("flow.tensor.constant")
def constant(op: Site) -> Any:
    return _initial_value(op, op.attributes["value"])


@define("flow.tensor.splat", carries=True)
def splat(op: Site, value: Any, *dynamic: Any) -> Any:
    sizes = _sizes(op, op.type, dynamic)
    return move_elements(
        lambda x: np.broadcast_to(expand(x, len(sizes)), (*np.shape(x), *sizes)), value
    )


@define("flow.tensor.reshape", carries=True)
def reshape_tensor(op: Site, *operands: Any) -> Any:
    sizes, rank = _sizes(op, op.type, op.groups(operands)[2]), rank_of(op.operand_types[0])
    return move_elements(lambda x: reshape(x, rank, sizes), operands[0])


def _box(op: Site, tensor: Any, starts: Sequence[Any], sizes: Sequence[Any]) -> Box:
    starts, sizes = ([op.uniform(op.defined(n)) for n in each] for each in (starts, sizes))
    return _inside(op, box_of(shape_of(tensor, len(sizes)), starts, sizes, [1] * len(sizes)))


def _inside(op: Site, box: Box | None) -> Box:
    return op.fault("out-of-bounds", "names elements outside its tensor") if box is None else box


def _updated(tensor: Any, box: Box, part: Any) -> Any:
    def update(old: Any, new: Any) -> Any:
        result = copy_for_writing(old, len(box), batch_shape(new, len(box)))
        result[..., *box] = new
        return result

    return move_elements(update, tensor, part)


@define("flow.tensor.load", carries=True)
def load_element(op: Site, *operands: Any) -> Any:
    (tensor,), _, at = op.groups(operands)
    box = _box(op, tensor, at, [1] * len(at))
    return move_elements(lambda x: reshape(x[..., *box], len(box), ())[()], tensor)


@define("flow.tensor.slice", carries=True)
def slice_tensor(op: Site, *operands: Any) -> Any:
    (tensor,), _, starts, sizes, _ = op.groups(operands)
    box = _box(op, tensor, starts, sizes)
    return move_elements(lambda x: x[..., *box], tensor)


@define("flow.tensor.update", carries=True)
def update_tensor(op: Site, *operands: Any) -> Any:
    (tensor,), _, starts, (part,), _ = op.groups(operands)
    return _updated(tensor, _box(op, tensor, starts, shape_of(part, len(starts))), part)


@define("flow.dispatch.region", carries=True)
def dispatch_region(op: Site, *sizes: Any, regions: Sequence[Region]) -> Sequence[Any]:
    return regions[0]()


@define("flow.dispatch.workgroups", effects=True, carries=True)
def dispatch_workgroups(op: Site, *operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
    return _dispatched(op, operands, regions[0])


@prepare("flow.dispatch", effects=True, carries=True, variadic=True)
def dispatch(op: Site) -> Meaning:
    executable, name = op.attributes["entry_points"][0].path
    top = [*op.ir.ancestors()][-1]
    inside = next(each for each in top.children() if each.symbol == executable).children()
    parts = {each.symbol or each.name: each for each in inside}
    (function,) = parts[name].attributes["function_ref"].path
    body = op.machine.function(find_entry(parts["builtin.module"], function))
    return lambda *operands: _dispatched(op, operands, body)


def _dispatched(op: Site, operands: Sequence[Any], body: Callable[..., Any]) -> list[Any]:
    """The body takes the arguments, and then each result that is not tied to one of them."""
    _, arguments, _, sizes = op.groups(operands)
    pairs = zip(arguments, op.groups(op.operand_types)[1], strict=True)
    given = [Binding(value) if isinstance(type_, TensorType) else value for value, type_ in pairs]
    results = []
    tied = op.attributes.get("tied_operands") or [-1] * len(op.result_types)
    for type_, index in zip(op.result_types, tied, strict=True):
        own, sizes = sizes[: type_.shape.count(None)], sizes[type_.shape.count(None) :]
        if index < 0:
            given.append(Binding(_unwritten(op, type_, own)))
        results.append(given[index])
    body(*given)
    return [binding.tensor for binding in results]


@define(
    "iree_tensor_ext.dispatch.workgroup_count_from_slice",
    "iree_tensor_ext.dispatch.workgroup_count_from_dag_root",
)
def workgroup_count(op: Site, *workload: Any) -> Sequence[Any]:
    return [np.int64(1)] * 3


@define("iree_tensor_ext.dispatch.tensor.load", effects=True)
def load_part(op: Site, binding: Binding, *rest: Any) -> Any:
    part = Slice(op, binding.tensor, (binding, *rest))
    box, kept = _inside(op, part.box), [part.sizes[dim] for dim in kept_dimensions(op)]
    return move_elements(lambda x: reshape(x[..., *box], len(box), kept), binding.tensor)


@define("iree_tensor_ext.dispatch.tensor.store", carries=True)
def store_part(op: Site, value: Any, binding: Binding, *rest: Any) -> None:
    part, rank = Slice(op, binding.tensor, (value, binding, *rest)), rank_of(op.operand_types[0])
    value = move_elements(lambda x: reshape(x, rank, part.sizes), value)
    binding.tensor = _updated(binding.tensor, _inside(op, part.box), value)
