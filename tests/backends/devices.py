"""Stand-ins for a GPU: the interpreter runs the NVVM stage, and ptxas assembles the PTX."""

import re
import subprocess
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.backends import bundles, compiled, nvptx
from workbench.backends.launcher import cuda, ptx
from workbench.interpreter.engine.kernels import DynamicSharedMemory, launch_function
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.ir.types import dtype_of
from workbench.runs.entry import find_entry
from workbench.runs.launch import Launch
from workbench.runs.request import RunRequest
from workbench.runs.result import Buffer, Trap


def skip_without_gpu():
    try:
        nvptx.gpu_name()
    except nvptx.NoGpu:
        pytest.skip("needs an NVIDIA GPU")


def ptxas(text, folder, arch="sm_90"):
    """Assembles it, and gives what ptxas says of each kernel's resources."""
    (package,) = find_spec("nvidia.cuda_nvcc").submodule_search_locations
    (folder / "kernel.ptx").write_text(text)
    command = [Path(package, "bin", "ptxas"), "-v", f"-arch={arch}", "kernel.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def simulate_gpu(monkeypatch):
    """Everything above the driver is the real code, with NVVM text in place of PTX."""
    for module in compiled, bundles:
        monkeypatch.setattr(module, "assemble", nvptx.nvvm_module)
    monkeypatch.setattr(compiled, "gpu_name", lambda: SimulatedDevice.description)
    monkeypatch.setattr(compiled, "launch_here", ptx.run)
    monkeypatch.setattr(ptx, "Device", SimulatedDevice)


class SimulatedDevice(cuda.Device):
    description = "the interpreter"

    def __init__(self):
        pass

    def load(self, text):
        # The interpreter knows one kind of barrier.
        text = re.sub(r'llvm.call_intrinsic "llvm.nvvm.barrier.*', "nvvm.barrier0", text)
        self.machine = Machine(wb.load(text).stage, RunRequest())
        self.site = Site(self.machine.stage.snapshot.module, self.machine)

    def call(self, function, *arguments):
        return getattr(self, function, lambda *_: 0)(*arguments)

    def _bytes(self, address, size):
        allocation = self.machine.memory.owner(address)
        return allocation.bytes[address - allocation.base :][:size]

    def cuMemAlloc(self, size):
        buffer = Buffer("device memory", (-(-size // 16) * 16,), "i8")
        allocation = self.machine.memory.allocate(self.site, buffer, np.dtype("i1"))
        allocation.untyped = True
        allocation.fill(0)
        return allocation.base

    def upload(self, address, data):
        self._bytes(address, data.nbytes)[:] = data.view(np.uint8)

    def download(self, address, data):
        data.view(np.uint8)[:] = self._bytes(address, data.nbytes)

    def wait(self, event, timeout):
        pass

    def cuModuleGetFunction(self, module, name):
        return find_entry(self.machine.stage.snapshot.module, name.decode())

    def starter(self, kernel, blocks, threads, shared, words):
        self.machine.state(DynamicSharedMemory).bytes = shared
        return partial(self._run, kernel, blocks, threads, words)

    def _run(self, kernel, blocks, threads, words):
        machine, parameters = self.machine, kernel.regions[0][0].arguments
        call = machine.function(kernel)
        machine.compile_pending()
        values = [
            word[0] if "ptr" in value.type.text else word.view(dtype_of(value.type))[0]
            for word, value in zip(words[:, None], parameters, strict=True)
        ]
        # The race detector knows no barrier within a warp.
        in_step = any(op.name == "nvvm.bar.warp.sync" for op in kernel.walk())
        launch = Launch("lane", (blocks, 1, 1), (threads, 1, 1), lanes=32, lockstep=in_step)
        try:
            with np.errstate(all="ignore"):
                launch_function(Site(kernel, machine), kernel, call, launch, values)
        except Trap as trap:
            machine.faults.append(trap.fault)
        if machine.faults:  # a race here is a barrier that the lowering left out
            raise cuda.DeviceFault("crash", repr(machine.faults[0]))
