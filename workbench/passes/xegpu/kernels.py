"""Which threads run an op, and what it means for them when it becomes an XeGPU op."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import remark
from workbench.passes.building import LeftAlone
from workbench.passes.calls import LAUNCHES, Calls, kernel_of, ops_run_by

SUBGROUP_SIZE = 16
THREAD_IS_SUBGROUP = "VectorComputeFunctionINTEL"
PRINTS_AND_ATOMICS = (
    "vector.print",
    "gpu.printf",
    "memref.atomic_rmw",
    "memref.generic_atomic_rmw",
    "xegpu.atomic_rmw",
)
_THREAD_IDS = ("gpu.thread_id", "gpu.global_id", "gpu.block_dim")
_LANE_OPS = re.compile(r"gpu\.(lane_id|shuffle|rotate|subgroup_(reduce|broadcast|mma)|warp_)")


def tells_threads_apart(kernel: Any) -> bool:
    """Whether it reads which thread it is, or how many there are."""
    if kernel.name == "gpu.launch":
        arguments = list(kernel.regions[0].blocks[0].arguments)
        if any(map(build.has_uses, arguments[3:6] + arguments[9:12])):
            return True
    return any(op.name in _THREAD_IDS and build.is_used(op) for op in ops_run_by(kernel))


def lower_each(
    module: Any, ops: Sequence[Any], lower: Callable[[Any], None]
) -> Iterator[Diagnostic]:
    """Lowers each op to XeGPU, and yields a remark for each that raises `LeftAlone`."""
    kernels = [kernel_of(op) for op in ops]
    calls = Calls(module)
    known = {each: _Threads(calls.with_callers(each) if each else []) for each in set(kernels)}
    for op, threads in zip(ops, [known[kernel] for kernel in kernels], strict=True):
        try:
            if threads.obstacle:
                raise LeftAlone(threads.obstacle)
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
        self.obstacle: str | None = None
        for each in kernels:
            names = [op.name for op in ops_run_by(each)]
            if any(name in LAUNCHES for name in names):
                self.obstacle = "it runs on the host, which launches kernels"
            elif not any(name.startswith("xegpu.") for name in names):
                self._add(each, names)

    def _add(self, kernel: Any, names: list[str]) -> None:
        is_apart = tells_threads_apart(kernel)
        effects = () if kernel.name == "func.func" else PRINTS_AND_ATOMICS
        counted = next((name for name in names if name in effects), None)
        apart_by = next(filter(_LANE_OPS.match, names), None)
        if "gpu.subgroup_id" in names:  # its threads are lanes already
            apart_by = apart_by or ("gpu.thread_id" if is_apart else counted)
        elif is_apart or counted:
            self.working_alone.append(kernel)
        if apart_by:
            self.obstacle = (
                f"its kernel tells the lanes of a subgroup apart with {apart_by}, "
                "and an XeGPU access is the whole subgroup's"
            )
