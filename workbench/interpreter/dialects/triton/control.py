"""Programs, calls, barriers and debugging; and the ops that are refused."""

from typing import Any

import numpy as np

from workbench.interpreter.dialects.func import call
from workbench.interpreter.engine.definitions import define, define_yields, prepare, refuse
from workbench.interpreter.engine.kernels import run_barrier, threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import bits, rank_of

define_yields("tt.return")
prepare("tt.call", effects=True, carries=True, variadic=True)(call)


@define("tt.get_program_id")
def program_id(op: Site) -> Any:
    return threads_of(op).block_id[op.attributes["axis"]].astype(np.int32)


@define("tt.get_num_programs")
def program_count(op: Site) -> Any:
    return np.int32(threads_of(op).launch.grid[op.attributes["axis"]])


define("ttg.barrier")(run_barrier)


@define("tt.assert")
def assert_(op: Site, condition: Any) -> None:
    text = f"fails: {op.attributes['message'].rstrip('.')}"
    op.fault_if(~condition, "assertion", text, rank_of(op.operand_types[0]))


@define("tt.print")
def print_(op: Site, *values: Any) -> None:
    """A line for each element of each operand, as on the device."""
    machine, prefix = op.machine, op.attributes["prefix"]
    for position in machine.running_threads():
        program = f"pid {machine.thread_at(position)[0]}"
        if not values:
            machine.print(f"{program}{prefix}\n")
        for at, (value, type_) in enumerate(zip(values, op.operand_types, strict=True)):
            own = np.asarray(machine.of_thread(value, rank_of(type_), position))
            if op.attributes["hex"] or (
                own.dtype.kind == "i" and not op.attributes["isSigned"][at]
            ):
                own = bits(own)
            spell = (
                "{:#x}" if op.attributes["hex"] else "{:d}" if own.dtype.kind in "iub" else "{:f}"
            )
            label = f"{prefix}(operand {at}) " if len(values) > 1 else prefix
            for index in np.ndindex(own.shape):
                place = ", ".join(map(str, index))
                machine.print(f"{program} idx ({place}){label}{spell.format(own[index].item())}\n")
        machine.tick(op.ir)


@define(
    "tt.grid_dependency_wait",
    "tt.grid_dependency_launch_dependents",
    "ttng.fence_async_shared",
    "ttng.fence_mbarrier_init_release_cluster",
    "ttng.cluster_barrier",
    "ttng.tensormap_fenceproxy_acquire",
    "amdg.cond_barrier",
    "rocdl.s.barrier",
    "rocdl.s.setprio",
    "rocdl.sched.barrier",
    "rocdl.sched.group.barrier",
)
def order_warps(op: Site, *operands: Any) -> None:
    """Fences and hints for the scheduler, which mean nothing while a program's warps act as one."""


refuse("warp specialization", "ttg.warp_specialize", "ttg.warp_specialize.partitions")
refuse(
    "tensor memory",
    *(f"ttng.tmem_{name}" for name in ("alloc", "load", "store", "copy", "subslice", "wait")),
    *(f"ttng.tc_gen5_{name}" for name in ("mma", "mma_scaled", "commit")),
)
refuse("inline assembly", "tt.elementwise_inline_asm", "ttg.inline_asm")
