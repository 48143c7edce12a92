"""Workgroup-level code whose subgroups take different branches, by `sg_id_range`.

The workgroup takes such a branch once for each range, with the id of that range's first subgroup.
"""

from workbench.backends.codegen.tiles import Unlowerable
from workbench.ir.model import Op, Value
from workbench.ir.types import IntegerType
from workbench.runs.entry import ops_run_by
from workbench.runs.launch import is_in_subgroup_range

_IDS = ("gpu.subgroup_id", "gpu.thread_id", "gpu.global_id")
_ARITHMETIC = ("arith.", "index.", "affine.apply", "affine.min", "affine.max", *_IDS)


def is_outermost_range(op: Op) -> bool:
    return _is_range(op) and not is_in_subgroup_range(op)


def ids_needed_by(branch: Op) -> list[Op]:
    """The ops before it whose values differ between ranges, in the order to lower them again."""
    function = next(outer for outer in branch.ancestors() if outer.name.endswith("func"))
    needed = {value for op in branch.walk() for value in op.operands}
    earlier = []
    for op in reversed(_using_ids(function)):
        if not needed.isdisjoint(op.results):
            needed.update(op.operands)
            earlier.append(op)
    return earlier[::-1]


def require_ids_only_in_ranges(kernel: Op) -> None:
    ops = [kernel, *ops_run_by(kernel)]
    callees = {outer for op in ops for outer in op.ancestors() if outer.name == "func.func"}
    for function in [kernel, *(callees - set(kernel.ancestors()) - {kernel})]:
        for op in _using_ids(function):
            is_scalar = all(isinstance(value.type, IntegerType) for value in op.results)
            is_arithmetic = op.name.startswith(_ARITHMETIC) and is_scalar
            if not (is_arithmetic or (_is_range(op) and not op.results)):
                raise Unlowerable(
                    f"{op.name} at line {op.line} differs between ranges of subgroups; "
                    "distribute the kernel to subgroups first"
                )


def _is_range(op: Op) -> bool:
    return "sg_id_range" in op.attributes


def _using_ids(function: Op) -> list[Op]:
    """Those outside the ranges."""
    found, varying = [], set[Value]()
    for op in function.walk():
        if op.name == "gpu.launch":
            varying.update(op.regions[0][0].arguments[3:6])
        uses_ids = op.name in _IDS or not varying.isdisjoint(op.operands)
        if uses_ids and not is_in_subgroup_range(op):
            varying.update(op.results)
            found.append(op)
    return found
