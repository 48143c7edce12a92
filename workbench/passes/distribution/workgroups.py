"""What else changes when code that one thread ran is run by all subgroups of a workgroup."""

from collections.abc import Iterator
from math import prod
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes import scattering
from workbench.passes.base import remark
from workbench.passes.buffers import is_shared
from workbench.passes.distribution.barriers import allocation_behind, memrefs_of

_NOT_REPEATABLE = ("vector.print", "gpu.printf", "memref.atomic_rmw", "linalg.")
_BLOCK_SIZES = slice(4, 7)
"""Among the operand groups of `gpu.launch` and `gpu.launch_func`."""


def is_private(address: Any, user: Any) -> bool:
    """Whether the kernel allocates the buffer itself, so that each subgroup has its own."""
    buffer = allocation_behind(address)
    if isinstance(buffer, str) or build.producer_name(buffer) not in (
        "memref.alloc",
        "memref.alloca",
    ):
        return False
    is_local = scattering.kernel_of(build.producer(buffer)) == scattering.kernel_of(user)
    return is_local and not is_shared(buffer)


def run_effects_once(kernel: Any) -> Iterator[Diagnostic]:
    for op in build.nested_ops(kernel):
        once = op.name.startswith(_NOT_REPEATABLE) and not op.parent.name.startswith("linalg.")
        if once and not build.is_used(op) and not any(is_private(m, op) for m in memrefs_of(op)):
            with build.before(op):
                subgroup = build.emit("gpu.subgroup_id", [], ir.IndexType.get())
                is_first = build.compare("eq", subgroup, build.index_value(0))
                branch = ir.Operation.create("scf.if", [], [is_first], regions=2)
                with ir.InsertionPoint(branch.regions[0].blocks.append()):
                    op.move_before(build.emit("scf.yield"))
            yield remark(op, "now runs in subgroup 0 alone, so that it happens once")


def resize_launches(kernel: Any, threads: int) -> Iterator[Diagnostic]:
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
