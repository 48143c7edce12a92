"""Which buffers a memref, a descriptor or an address may lead to."""

from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.calls import Calls, callee_of
from workbench.passes.xegpu.distribution import carrying

Buffer = Any
"""The value that first holds it, or a global's name."""

ALLOCATIONS = (
    "memref.alloc",
    "memref.alloca",
    "memref.realloc",
    "gpu.alloc",
    "bufferization.clone",
)
_ADDRESS_TYPES = ("memref<", "!xegpu.tensor_desc<", "!xegpu.mem_desc<", "!llvm.ptr")
_KERNEL_OPERANDS = 11
"""Among the operand groups of `gpu.launch_func`."""


def is_address(value: Any) -> bool:
    return str(value.type).startswith(_ADDRESS_TYPES)


def buffers_behind(address: Any, calls: Calls) -> set[Buffer]:
    """Follows views, control flow, calls and launches back to where each buffer first appears.

    The arguments of a function that nothing in the file calls are different buffers, as in a run.
    """
    found, pending, seen = set(), [address], {address}
    for value in pending:
        if build.producer_name(value) == "memref.get_global":
            found.add(build.producer(value).attributes["name"].value)
        elif sources := _sources(value, calls):
            pending += set(sources) - seen
            seen.update(sources)
        elif is_address(value) or _may_be_pointer(value):
            found.add(value)
    return found


def _may_be_pointer(value: Any) -> bool:
    return str(value.type) in ("i64", "ui64") and build.producer_name(value) != "arith.constant"


def _sources(value: Any, calls: Calls) -> list[Any]:
    op = build.producer(value)
    if slot := carrying.slot_of(value):
        return [source for source, _ in carrying.sources(*slot)]
    if op is None:
        return _sources_of_argument(value, calls)
    if op.name in ALLOCATIONS:
        return []
    if op.name == "func.call":
        callee = callee_of(op)
        return _passed_within(callee, value.type) or list(filter(is_address, op.operands))
    if len(op.regions):
        return _passed_within(op, value.type)
    addresses = list(filter(is_address, op.operands))
    if is_address(value):
        return addresses or list(op.operands)[:1]
    if op.name.startswith(("arith.", "index.")):
        return list(op.operands)
    return addresses if op.name == "memref.extract_aligned_pointer_as_index" else []


def _sources_of_argument(value: Any, calls: Calls) -> list[Any]:
    owner, at = value.owner.owner.operation, ir.BlockArgument(value).arg_number
    is_parameter = value.owner == owner.regions[0].blocks[0]
    if is_parameter and owner.name == "gpu.launch":
        return []
    if not (is_parameter and owner.name.endswith(".func")):
        return _passed_within(owner, value.type)
    given = [list(call.operands) for call in calls.to(owner)]
    given += [build.operand_groups(each)[_KERNEL_OPERANDS] for each in calls.launches_of(owner)]
    return [operands[at] for operands in given if at < len(operands)]


def _passed_within(op: Any, type_: Any) -> list[Any]:
    """All values of that type that the op takes, or that its blocks hand on."""
    ends = [list(block.operations)[-1] for region in op.regions for block in region.blocks]
    return [value for each in (op, *ends) for value in each.operands if value.type == type_]
