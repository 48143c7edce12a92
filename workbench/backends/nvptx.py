"""From lowered kernels to PTX, and launches on this machine's GPU."""

import os
import re
from functools import cache, lru_cache
from typing import Any

from workbench import limits
from workbench.backends.jit import compiling, optimization_level
from workbench.backends.launcher import ptx
from workbench.backends.launcher.cuda import NoDevice, probe
from workbench.errors import WorkbenchError
from workbench.interpreter.request import Unsupported
from workbench.ir.bindings import mlir_module, passmanager
from workbench.ir.native import opened
from workbench.ir.worker import Job, WorkerDied
from workbench.ir.worker_main import tell

OLDEST = "sm_75"
"""PTX for this runs on every GPU that current drivers support."""
_ARCHITECTURES = "70 72 75 80 86 87 89 90 90a 100 100a 101 103 110 120 120a 121"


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
    if (
        not isinstance(arch, str)
        or arch.removeprefix("sm_") not in _ARCHITECTURES.split()
        or arch[0] != "s"
    ):
        listed = re.sub(r"\b(?=\d)", "sm_", _ARCHITECTURES).replace(" ", ", ")
        raise WorkbenchError(f"arch must be one of {listed}, not {arch!r}.")
    target = f'#nvvm.target<O = {optimization_level(device)}, chip = "{arch}">'
    return f"gpu.module @kernels [{target}] {{\n{device}\n}}"


@lru_cache(maxsize=32)
def assemble(device: str, arch: str) -> str:
    try:
        return Job(_translate, timeout=limits.PASS_SECONDS)(nvvm_module(device, arch))
    except WorkerDied as death:
        raise Unsupported(f"LLVM could not make PTX of this stage: it {death.message}") from None


def _translate(text: str) -> str:
    with compiling(), opened(text) as module:
        passmanager.PassManager.parse("builtin.module(gpu-module-to-binary{format=isa})").run(
            module
        )
        (binary,) = module.regions[0].blocks[0]
        return str(
            mlir_module("dialects.gpu").ObjectAttr(binary.attributes["objects"][0]).object.decode()
        )


def launch_here(content: dict[str, Any]) -> dict[str, Any]:
    """What the launcher makes of a bundle's content, on this machine."""
    told: list[dict[str, Any]] = []
    try:
        return Job(
            _launch, timeout=content["timeout"] + limits.PASS_SECONDS, on_message=told.append
        )(content)
    except WorkerDied as death:
        fault = ["crash", f"The process that ran the kernel {death.message}", None]
        return (
            told[0]
            if told
            else {"launches": [], "faults": [fault], "compile_seconds": 0.0, "facts": {}}
        )


def _launch(content: dict[str, Any]) -> dict[str, Any]:
    result = ptx.run(content)
    if result["faults"]:  # only the end of the process stops a kernel, or clears the driver's error
        tell(result)
        os._exit(1)
    return result
