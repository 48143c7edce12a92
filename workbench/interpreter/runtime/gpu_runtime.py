"""The functions that `gpu-to-llvm` calls in place of the host's gpu ops. All finish at once."""

from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import Place
from workbench.interpreter.runtime import libc


@runner_function(
    *(f"mgpuStream{verb}" for verb in ("Create", "Destroy", "Synchronize", "WaitEvent")),
    *(f"mgpuEvent{verb}" for verb in ("Create", "Destroy", "Synchronize", "Record")),
    *(f"mgpuMemHost{verb}MemRef" for verb in ("Register", "Unregister")),
    "mgpuSetDefaultDevice",
)
def nothing_to_do(op: Site, *arguments: Any) -> Any:
    return np.int64(0) if op.result_types else None


@runner_function("mgpuMemAlloc")
def allocate(op: Site, size: Any, *stream_and_sharing: Any) -> Any:
    return libc.malloc(op, size)


@runner_function("mgpuMemFree")
def free(op: Site, address: Any, stream: Any) -> None:
    libc.free(op, address)


@runner_function("mgpuMemcpy")
def copy(op: Site, target: Any, source: Any, size: Any, stream: Any) -> None:
    libc.memcpy(op, target, source, size)


@runner_function("mgpuMemset16", "mgpuMemset32")
def fill(op: Site, target: Any, value: Any, count: Any, stream: Any) -> None:
    shape = (op.uniform(op.defined(count)),)
    op.store(Place(op.defined(target), op.defined(value).dtype, shape=shape, strides=(1,)), value)
