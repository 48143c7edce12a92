"""Which threads run an op, and what it means for them when it becomes an XeGPU op."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import remark
from workbench.passes.building import LeftAlone
from workbench.passes.calls import Calls, kernel_of

SUBGROUP_SIZE = 16
THREAD_IS_SUBGROUP = "VectorComputeFunctionINTEL"
PRINTS_AND_ATOMICS = ("vector.print", "gpu.printf", "memref.atomic_rmw", "memref.generic_atomic")
_THREAD_IDS = ("gpu.thread_id", "gpu.global_id")
_LANE_OPS = re.compile(r"gpu\.(lane_id|shuffle|rotate|subgroup_(reduce|broadcast|mma)|warp_)")


def ops_of(kernel: Any) -> list[Any]:
    """The ops that its threads run, which are not those inside a launch that it makes."""
    ops = build.nested_ops(kernel)
    launched = {inner for op in ops if op.name == "gpu.launch" for inner in build.nested_ops(op)}
    return [op for op in ops if op not in launched]


def tells_threads_apart(kernel: Any) -> bool:
    if kernel.name == "gpu.launch":
        thread_ids = list(kernel.regions[0].blocks[0].arguments)[3:6]
        if any(True for thread_id in thread_ids for _ in thread_id.uses):
            return True
    return any(op.name in _THREAD_IDS and build.is_used(op) for op in ops_of(kernel))


def lower_each(
    module: Any, ops: Sequence[Any], lower: Callable[[Any], None]
) -> Iterator[Diagnostic]:
    """Lowers each op to XeGPU, and yields a remark for each that raises `LeftAlone`."""
    kernels = [kernel_of(op) for op in ops]
    calls = Calls(module)
    known = {each: _Threads(calls.with_callers(each) if each else []) for each in set(kernels)}
    for op, threads in zip(ops, [known[kernel] for kernel in kernels], strict=True):
        try:
            threads.require_subgroups()
            lower(op)
        except LeftAlone as reason:
            yield remark(op, f"left as it is, because {reason}")
        else:
            for kernel in threads.working_alone:
                kernel.attributes[THREAD_IS_SUBGROUP] = ir.UnitAttr.get()


class _Threads:
    """Those of a kernel and its callers. An XeGPU access is a subgroup's, not one thread's."""

    def __init__(self, kernels: list[Any]) -> None:
        self.working_alone: list[Any] = []
        """The kernels in which each thread must become a subgroup, to keep its own work."""
        self._lane_op = None
        for each in kernels:
            names = [op.name for op in ops_of(each)]
            if any(name.startswith("xegpu.") for name in names):
                continue
            is_apart = tells_threads_apart(each)
            is_counted = each.name != "func.func" and any(
                name.startswith(PRINTS_AND_ATOMICS) for name in names
            )
            self._lane_op = next(filter(_LANE_OPS.match, names), self._lane_op)
            if "gpu.subgroup_id" in names:
                self._lane_op = "gpu.thread_id" if is_apart else self._lane_op
            elif is_apart or is_counted:
                self.working_alone.append(each)

    def require_subgroups(self) -> None:
        if self._lane_op:
            raise LeftAlone(
                f"its kernel tells the lanes of a subgroup apart with {self._lane_op}, "
                "and an XeGPU access is the whole subgroup's"
            )
