"""Kernel launches, thread ids, barriers and the host's device memory."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm import abi
from workbench.interpreter.dialects.memref import ops as memref
from workbench.interpreter.engine import kernels
from workbench.interpreter.engine.definitions import Meaning, Region, define, define_yields, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads
from workbench.interpreter.memory.place import MemRef
from workbench.ir.model import Op
from workbench.runs.entry import callee_of, own_signature
from workbench.runs.launch import Launch, launch_of

TOKEN = np.int64(0)
"""Asynchronous work is done at once, in the order of the program, so a token says nothing."""

define_yields("gpu.return", "gpu.terminator", "gpu.yield")
define("gpu.barrier")(kernels.run_barrier)

ID_OPS: dict[str, Callable[[Threads, int], Any]] = {
    "gpu.block_id": lambda threads, axis: threads.block_id[axis],
    "gpu.thread_id": lambda threads, axis: threads.thread_id[axis],
    "gpu.grid_dim": lambda threads, axis: threads.launch.grid[axis],
    "gpu.block_dim": lambda threads, axis: threads.launch.block[axis],
    "gpu.global_id": lambda threads, axis: (
        threads.block_id[axis] * threads.launch.block[axis] + threads.thread_id[axis]
    ),
    "gpu.subgroup_id": lambda threads, _: threads.subgroup_seen,
    "gpu.lane_id": lambda threads, _: threads.lane_id,
    "gpu.num_subgroups": lambda threads, _: threads.launch.subgroups,
    "gpu.subgroup_size": lambda threads, _: threads.launch.lanes,
}


@prepare(*ID_OPS)
def id_(op: Site) -> Meaning:
    axis = "xyz".index(op.attributes["dimension"].word) if "dimension" in op.attributes else 0
    bound, is_id = op.attributes.get("upper_bound"), op.name.endswith("_id")

    def run() -> Any:
        value = np.asarray(ID_OPS[op.name](kernels.threads_of(op), axis), np.int64)[()]
        if bound is not None:  # it bounds the size, which an id stays below
            text = f"is in a launch that is larger than its upper_bound of {bound} allows"
            op.fault_if(value + is_id > bound, "undefined", text)
        return value

    return run


def _launch(op: Site, kernel: Op, sizes: Sequence[Any]) -> Launch | None:
    """`None` for an empty grid, which runs nothing."""
    numbers = [op.uniform(op.defined(size), "the size of the launch") for size in sizes]
    if min(numbers) < 0 or 0 in numbers[3:]:
        op.fault("undefined", f"has the grid {tuple(numbers[:3])} and block {tuple(numbers[3:])}")
    if 0 in numbers:
        return None
    stage, request = op.machine.stage, op.machine.request
    return launch_of(stage, kernel, numbers[:3], numbers[3:], request.level, request.lanes)


@prepare("gpu.launch_func", effects=True, carries=True)
def launch_func(op: Site) -> Meaning:
    kernel = callee_of(op.ir)
    if kernel is None or not kernel.regions[0]:
        op.unsupported("its kernel is no longer IR. Run a stage before it became a binary")
    call, types = op.machine.function(kernel), op.groups(op.operand_types)

    def run(*operands: Any) -> Any:
        groups = op.groups(operands)
        _prepare_launch(op, groups[7:10], groups[10])
        arguments = abi.passed(op, groups[11], types[11], own_signature(kernel).inputs)
        if launch := _launch(op, kernel, [size for (size,) in groups[1:7]]):
            kernels.launch_function(op, kernel, call, launch, arguments)
        return TOKEN

    return run


@define("gpu.launch", effects=True)
def launch(op: Site, *operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
    groups = op.groups(operands)
    _prepare_launch(op, groups[7:10], groups[10])

    def body(threads: Threads) -> tuple[Any, ...]:
        sizes = map(np.int64, threads.launch.grid + threads.launch.block)
        buffers = kernels.allocate_attributions(op, op.ir.regions[0][0].arguments[12:])
        return regions[0](*threads.block_id, *threads.thread_id, *sizes, *buffers)

    if launch := _launch(op, op.ir, [size for (size,) in groups[1:7]]):
        kernels.run_kernel(op, op.ir, launch, body)
    return [TOKEN] * len(op.result_types)


def _prepare_launch(op: Site, cluster: Sequence[Sequence[Any]], shared: Sequence[Any]) -> None:
    if any(map(len, cluster)):
        op.unsupported("clusters of workgroups are not modelled")
    op.machine.state(kernels.DynamicSharedMemory).bytes = (
        int(op.defined(shared[0])) if shared else 0
    )


@define("gpu.dynamic_shared_memory", effects=True)
def dynamic_shared_memory(op: Site) -> MemRef:
    size = op.machine.state(kernels.DynamicSharedMemory).bytes
    return kernels.allocate_scoped(op, "dynamic", "dynamic shared memory", op.type, [size])


@define("gpu.alloc", effects=True, variadic=True)
def alloc(op: Site, *operands: Any) -> Sequence[Any]:
    buffer = memref.heap_memref(op, memref.sizes_of(op, op.groups(operands)[1]))
    return [buffer, TOKEN][: len(op.result_types)]


@define("gpu.dealloc", effects=True)
def dealloc(op: Site, *operands: Any) -> Any:
    memref.dealloc(op, operands[-1])
    return TOKEN


@define("gpu.memcpy", effects=True)
def memcpy(op: Site, *operands: Any) -> Any:
    memref.copy(op, operands[-1], operands[-2])
    return TOKEN


@define("gpu.memset", effects=True, carries=True)
def memset(op: Site, *operands: Any) -> Any:
    op.store(operands[-2].whole(), operands[-1])
    return TOKEN


@define("gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device")
def nothing_to_do(op: Site, *operands: Any) -> Any:
    return TOKEN
