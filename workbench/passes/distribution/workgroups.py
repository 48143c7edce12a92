"""What else changes when code that one thread ran is run by all subgroups of a workgroup."""

from collections.abc import Iterator
from math import prod
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes import kernels
from workbench.passes.base import remark
from workbench.passes.buffers import is_shared
from workbench.passes.calls import Calls, callee_of, kernel_of
from workbench.passes.distribution.barriers import Barriers, allocation_behind, memrefs_of

_NOT_REPEATABLE = (*kernels.PRINTS_AND_ATOMICS, "linalg.", "memref.copy", "func.call")
_BLOCK_SIZES = slice(4, 7)
"""Among the operand groups of `gpu.launch` and `gpu.launch_func`."""


def is_private(address: Any, user: Any, calls: Calls) -> bool:
    """Whether the kernel or a caller allocates the buffer, so that each subgroup has its own."""
    pending, seen = [(address, user)], set()
    for value, op in pending:
        buffer, kernel = allocation_behind(value), kernel_of(op)
        if isinstance(buffer, str) or buffer in seen:
            continue
        seen.add(buffer)
        if build.producer_name(buffer) in ("memref.alloc", "memref.alloca"):
            if kernel_of(build.producer(buffer)) == kernel and not is_shared(buffer):
                return True
        elif buffer in (arguments := list(kernel.regions[0].blocks[0].arguments)):
            at = arguments.index(buffer)
            pending += [(call.operands[at], call) for call in calls.to(kernel)]
    return False


def wait_before(op: Any) -> Diagnostic:
    with build.before(op):
        build.emit("gpu.barrier")
    return remark(op, "follows a new barrier, as other subgroups use the same buffer")


def run_in_all_subgroups(
    distributed: list[Any], threads: int, calls: Calls
) -> Iterator[Diagnostic]:
    """Readies these kernels, and those that call them, for workgroups of that many threads."""
    everywhere = list({each: None for k in distributed for each in calls.with_callers(k)})
    for kernel in everywhere:
        if kernel not in distributed:
            yield from map(wait_before, Barriers(kernel).needed(lambda _: None))
        if kernels.THREAD_IS_SUBGROUP in kernel.attributes:
            del kernel.attributes[kernels.THREAD_IS_SUBGROUP]
        for op in kernels.ops_of(kernel):
            if _must_happen_once(op, everywhere, calls):
                _in_first_subgroup(op)
                yield remark(op, "now runs in subgroup 0 alone, so that it happens once")
        yield from _resize_launches(kernel, threads)


def _must_happen_once(op: Any, everywhere: list[Any], calls: Calls) -> bool:
    is_nested = op.parent.name.startswith(_NOT_REPEATABLE)
    if not op.name.startswith(_NOT_REPEATABLE) or is_nested or build.is_used(op):
        return False
    written = memrefs_of(op)[-1:]
    if op.name == "func.call":
        if callee_of(op) in everywhere or _needs_all_subgroups(op):
            return False
        written = [] if op.attributes["callee"].value.startswith("print") else memrefs_of(op)
    return not any(is_private(memref, op, calls) for memref in written)


def _needs_all_subgroups(call: Any) -> bool:
    reached = [callee_of(call)]
    for function in reached:
        for op in build.nested_ops(function):
            if op.name in ("gpu.barrier", "gpu.subgroup_id"):
                return True
            if op.name == "func.call" and callee_of(op) not in reached:
                reached.append(callee_of(op))
    return False


def _in_first_subgroup(op: Any) -> None:
    with build.before(op):
        subgroup = build.emit("gpu.subgroup_id", [], ir.IndexType.get())
        is_first = build.compare("eq", subgroup, build.index_value(0))
        branch = ir.Operation.create("scf.if", [], [is_first], regions=2)
        with ir.InsertionPoint(branch.regions[0].blocks.append()):
            op.move_before(build.emit("scf.yield"))


def _resize_launches(kernel: Any, threads: int) -> Iterator[Diagnostic]:
    """Gives each launch of the kernel as many threads as the layout has lanes in all."""
    if "known_block_size" in kernel.attributes:
        kernel.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([threads, 1, 1])
    for launch in _launches_of(kernel):
        groups = build.operand_groups(launch)
        sizes = [size for (size,) in groups[_BLOCK_SIZES]]
        known = list(map(build.folded, sizes))
        if all(isinstance(size, int) for size in known) and prod(known) == threads:
            continue
        first = sum(map(len, groups[: _BLOCK_SIZES.start]))
        with build.before(launch):
            for at, size in enumerate((threads, 1, 1)):
                launch.operands[first + at] = build.constant(size, sizes[at].type)
        yield remark(launch, f"now starts {threads} threads a workgroup, as the layout needs")


def _launches_of(kernel: Any) -> list[Any]:
    if kernel.name != "gpu.func":
        return [kernel] if kernel.name == "gpu.launch" else []
    module, *_ = outer = list(build.ancestors(kernel))
    path = [ir.StringAttr(op.attributes["sym_name"]).value for op in (module, kernel)]
    launches = (op for op in build.nested_ops(outer[-1]) if op.name == "gpu.launch_func")
    return [op for op in launches if op.attributes["kernel"].value == path]
