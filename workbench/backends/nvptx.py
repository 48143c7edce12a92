"""From lowered kernels to PTX, and launches on this machine's GPU."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from workbench import limits
from workbench.backends.jit import compiling, optimization_level
from workbench.backends.launcher import ptx
from workbench.backends.launcher.cuda import OLDEST_ARCHITECTURE, NoDevice, probe
from workbench.contexts import holding
from workbench.errors import WorkbenchError
from workbench.ir.bindings import mlir_module, passmanager
from workbench.ir.native.modules import opened
from workbench.ir.native.worker import Job, Pool, WorkerDied, private_pool
from workbench.ir.native.worker_main import tell
from workbench.runs.request import Unsupported

OLDEST = f"sm_{OLDEST_ARCHITECTURE}"
_ARCHITECTURES = (
    "sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_90a", "sm_100",
    "sm_100a", "sm_101", "sm_103", "sm_110", "sm_120", "sm_120a", "sm_121",
)  # fmt: skip
_UNLINKED_MATH = re.compile(r"^\.extern \.func\b[^;]*?\b(__nv_\w+)", re.MULTILINE)
_gpu_workers: ContextVar[Pool | None] = ContextVar("GPU workers", default=None)


class NoGpu(Unsupported):
    pass


@cache
def gpu_name() -> str:
    """This machine's GPU and its architecture. Raises `NoGpu` if there is none."""
    try:
        return Job(probe, timeout=limits.PASS_SECONDS)()
    except NoDevice as reason:
        raise NoGpu(
            f'on="gpu" needs an NVIDIA GPU, and there is none here. {reason} Use on="cpu", or save '
            'the run with program.save_bundle("run.zip", ...), run `python run.zip` on a machine '
            'that has a GPU, and load its result with workbench.load_run("run.result.zip").'
        ) from None


def nvvm_module(device: str, arch: str) -> str:
    """The NVVM stage: the kernels in a `gpu.module` that has a target."""
    if arch not in _ARCHITECTURES:
        raise WorkbenchError(f"arch must be one of {', '.join(_ARCHITECTURES)}, not {arch!r}.")
    target = f'#nvvm.target<O = {optimization_level(device)}, chip = "{arch}">'
    return f"gpu.module @kernels [{target}] {{\n{device}\n}}"


@lru_cache(maxsize=32)
def assemble(device: str, arch: str) -> str:
    try:
        text = Job(_translate, timeout=limits.PASS_SECONDS)(nvvm_module(device, arch))
    except WorkerDied as death:
        raise Unsupported(f"LLVM could not make PTX of this stage: it {death.message}") from None
    if unlinked := _UNLINKED_MATH.findall(text):
        raise Unsupported(
            f"The PTX of this stage needs {', '.join(unlinked)} from NVIDIA's libdevice, which "
            "this build of MLIR does not have. The builds for Linux do: make the PTX or the "
            'bundle there, or use on="cpu".'
        )
    return text


def _translate(text: str) -> str:
    with compiling(), opened(text) as module:
        pipeline = "builtin.module(gpu-module-to-binary{format=isa})"
        passmanager.PassManager.parse(pipeline).run(module)
        (binary,) = module.regions[0].blocks[0]
        made = mlir_module("dialects.gpu").ObjectAttr(binary.attributes["objects"][0])
        return str(made.object.decode())


@contextmanager
def holding_gpu() -> Iterator[Pool]:
    """Launches inside share one worker and its CUDA context, which end with the outermost block."""
    if (pool := _gpu_workers.get()) is not None:
        yield pool
        return
    with private_pool() as pool, holding(_gpu_workers, pool):
        yield pool


def launch_here(content: dict[str, Any]) -> dict[str, Any]:
    """What the launcher makes of a bundle's content, on this machine."""
    told: list[dict[str, Any]] = []
    timeout = content["timeout"] + limits.PASS_SECONDS
    try:
        with holding_gpu() as pool:
            return Job(_launch, timeout=timeout, on_message=told.append, pool=pool)(content)
    except NoDevice as reason:
        raise NoGpu(f"The GPU can no longer be used. {reason}") from None
    except WorkerDied as death:
        if told:
            return told[0]
        fault = ["crash", f"The process that ran the kernel {death.message}", None]
        return {"launches": [], "faults": [fault], "compile_seconds": 0.0, "facts": {}}


def _launch(content: dict[str, Any]) -> dict[str, Any]:
    result = ptx.run(content)
    if result["faults"]:  # only the end of the process stops a kernel, or clears the driver's error
        tell(result)
        os._exit(1)
    return result
