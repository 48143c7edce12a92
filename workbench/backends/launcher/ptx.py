"""Bundles of the kind `ptx`: a module, and its launches in order.

A launch names its buffers. `inputs` has the contents of those that the host wrote; the others are
as an earlier launch left them.
"""

import time
from typing import Any

from .cuda import UNSUPPORTED, Bytes, Device, DeviceFault, InvalidPtx


def run(content: dict[str, Any]) -> dict[str, Any]:
    device = Device()
    done: list[dict[str, Any]] = []
    faults = []
    memory: dict[str, Bytes] = {}
    start, compile_seconds = time.perf_counter(), 0.0
    try:
        module = device.load(content["ptx"])
        compile_seconds = time.perf_counter() - start
        for launch in content["launches"]:
            memory |= launch["inputs"]
            names = {name for name, _ in launch["parameters"] if name is not None}
            buffers = {name: memory[name].copy() for name in sorted(names)}
            log, seconds = device.launch(module, launch, buffers, content["timeout"])
            memory |= buffers
            done.append({"buffers": buffers, "log": log, "seconds": seconds})
        device.call("cuModuleUnload", module)
    except InvalidPtx as log:
        said = "The PTX that the workbench made does not assemble, which is a bug in the workbench."
        faults.append([UNSUPPORTED, f"{said} The driver says:\n{log}", None])
    except DeviceFault as fault:
        what = "cannot run on this" if fault.kind == UNSUPPORTED else "failed on the"
        faults.append([fault.kind, f"The kernel {what} GPU: {fault.message}", None])
    return {
        "about": content["about"],
        "launches": done,
        "faults": faults,
        "compile_seconds": compile_seconds,
        "facts": {"device": device.description},
    }
