"""What else changes when code that one thread ran is run by all subgroups of a workgroup."""

from collections.abc import Iterator
from math import prod
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import remark
from workbench.passes.calls import LAUNCHES, Calls, callee_of, ops_run_by, with_callees
from workbench.passes.xegpu import kernels
from workbench.passes.xegpu.buffers import is_private_space, is_shared
from workbench.passes.xegpu.distribution.aliasing import Buffer, buffers_behind, is_address
from workbench.passes.xegpu.distribution.barriers import Barriers
from workbench.passes.xegpu.distribution.effects import (
    effects_of,
    is_allocated_in,
    only_stores,
    statements,
)

_SUBGROUP_IDS = ("gpu.subgroup_id", "gpu.num_subgroups", "gpu.lane_id")
_BLOCK_SIZES = slice(4, 7)
"""Among the operand groups of `gpu.launch` and `gpu.launch_func`."""


class Workgroup:
    """The kernels that all subgroups run: those that are distributed, and their callers."""

    def __init__(self, distributed: list[Any], calls: Calls) -> None:
        self.kernels = calls.with_callers(*distributed)
        self._distributed = distributed
        self._calls = calls
        self._allocators = [each for kernel in self.kernels for each in with_callees(kernel)]

    def may_be_private(self, address: Any) -> bool:
        return any(map(self._is_private, buffers_behind(address, self._calls)))

    def _is_private(self, buffer: Buffer) -> bool:
        """Whether each subgroup has its own copy."""
        if isinstance(buffer, str) or not isinstance(buffer.type, ir.MemRefType):
            return False
        is_allocated_here = is_allocated_in(self._allocators, buffer)
        return is_private_space(buffer) or (is_allocated_here and not is_shared(buffer))

    def obstacle(self, kernel: Any) -> str | None:
        """Why the kernel would give another answer if all subgroups ran it."""
        return next(filter(None, map(self._own_obstacle, self._calls.with_callers(kernel))), None)

    def _own_obstacle(self, kernel: Any) -> str | None:
        ops = ops_run_by(kernel)
        names = {op.name for op in ops}
        is_workgroup_level = any(map(_has_subgroup_layout, ops))
        if kernels.tells_threads_apart(kernel):
            return "it divides its work by thread id"
        if any("sg_id_range" in op.attributes for op in ops) or (
            not is_workgroup_level and names.intersection(_SUBGROUP_IDS)
        ):
            return "it divides its work by subgroup or lane id"
        if names.intersection(LAUNCHES):
            return "it runs on the host, which launches kernels"
        for op in filter(self._must_happen_once, statements(kernel)):
            if need := self._needs_every_subgroup(op):
                return f"its {op.name} must happen only once, but {need}"
            if not is_workgroup_level and self._has_several_runners(kernel):
                return f"each of the threads that it is launched with runs its {op.name}"
        return None

    def _must_happen_once(self, op: Any) -> bool:
        if only_stores(op) or (op.name == "func.call" and callee_of(op) in self.kernels):
            return False
        return any(map(_is_counted, (op, *ops_run_by(op)))) or not all(self._written_privately(op))

    def _written_privately(self, op: Any) -> list[bool]:
        """For each buffer that the op may write."""
        return [self._is_private(e.buffer) for e in effects_of(op, self._calls) if e.writes]

    def _needs_every_subgroup(self, op: Any) -> str | None:
        if build.is_used(op):
            return "every subgroup would need its result"
        if any(self._written_privately(op)):
            return "it also writes a buffer of which each subgroup has its own copy"
        if any(inner.name == "gpu.barrier" for inner in ops_run_by(op)):
            return "every subgroup must reach its barrier"
        return None

    def _has_several_runners(self, kernel: Any) -> bool:
        one = 1 if kernels.THREAD_IS_SUBGROUP in kernel.attributes else kernels.SUBGROUP_SIZE
        counts = map(_threads_of, self._calls.launches_of(kernel))
        return any(count is None or count > one for count in counts)

    def prepare(self, threads: int) -> Iterator[Diagnostic]:
        """Readies the kernels for workgroups of that many threads."""
        for kernel in self.kernels:
            if kernel not in self._distributed:
                yield from map(wait_before, Barriers(kernel, self._calls).needed(lambda _: None))
            if kernels.THREAD_IS_SUBGROUP in kernel.attributes:
                del kernel.attributes[kernels.THREAD_IS_SUBGROUP]
            for op in list(filter(self._must_happen_once, statements(kernel))):
                _in_first_subgroup(op)
                yield remark(op, "now runs in subgroup 0 alone, so that it happens once")
            if "known_block_size" in kernel.attributes:
                kernel.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([threads, 1, 1])
            for launch in self._calls.launches_of(kernel):
                if _threads_of(launch) != threads:
                    yield _resize(launch, threads)


def wait_before(op: Any) -> Diagnostic:
    with build.before(op):
        build.emit("gpu.barrier")
    return remark(op, "follows a new barrier, as other subgroups use the same buffer")


def _has_subgroup_layout(op: Any) -> bool:
    carriers = [*build.attributes_of(op).values(), *(result.type for result in op.results)]
    return op.name.startswith("xegpu.") and any("sg_layout" in str(each) for each in carriers)


def _is_counted(op: Any) -> bool:
    """A print, an atomic, or a call to a declared function that is made for more than a number."""
    if op.name == "func.call" and not len(callee_of(op).regions[0].blocks):
        return not build.is_used(op) or any(map(is_address, op.operands))
    return op.name in kernels.PRINTS_AND_ATOMICS


def _in_first_subgroup(op: Any) -> None:
    with build.before(op):
        subgroup = build.emit("gpu.subgroup_id", [], ir.IndexType.get())
        is_first = build.compare("eq", subgroup, build.index_value(0))
        branch = ir.Operation.create("scf.if", [], [is_first], regions=2)
        with ir.InsertionPoint(branch.regions[0].blocks.append()):
            op.move_before(build.emit("scf.yield"))


def _threads_of(launch: Any) -> int | None:
    sizes = [build.folded(size) for (size,) in build.operand_groups(launch)[_BLOCK_SIZES]]
    return prod(sizes) if all(isinstance(size, int) for size in sizes) else None


def _resize(launch: Any, threads: int) -> Diagnostic:
    first = sum(map(len, build.operand_groups(launch)[: _BLOCK_SIZES.start]))
    with build.before(launch):
        for at, size in enumerate((threads, 1, 1), first):
            launch.operands[at] = build.constant(size, launch.operands[at].type)
    return remark(launch, f"now starts {threads} threads a workgroup, as the layout needs")
