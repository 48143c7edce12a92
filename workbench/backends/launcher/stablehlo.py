"""Compiles StableHLO with XLA and runs it. Needs `jax`, and for a GPU `jax[cuda12]` or later."""

import os
import re
import time
from importlib import import_module
from typing import Any

import numpy as np

from .archive import BadArchive
from .cuda import NoDevice

_TIMING_SECONDS = 0.25
_MOST_REPEATS = 20
_FUSION = re.compile(r"^\s*(?:ROOT )?%?[\w.-]+ = .* fusion\(", re.MULTILINE)


class NotCompiled(Exception):
    """XLA refuses the module. The message is XLA's."""


def run(content: dict[str, Any]) -> dict[str, Any]:
    try:
        return execute(content["text"], content["args"], "gpu")
    except NotCompiled as error:
        raise BadArchive(f"The XLA on this machine cannot compile the bundle: {error}") from None


def execute(text: str, args: list[Any], platform: str) -> dict[str, Any]:
    """Runs `@main`. `run_seconds` is the best of a few runs, with the arguments on the device."""
    jax, device = import_module("jax"), _device(platform)
    if "@lapack_" in text or "@blas_" in text:
        import_module("jaxlib.cpu._lapack").initialize()
    options = import_module("jaxlib.xla_client").CompileOptions()
    start = time.perf_counter()
    try:
        executable = device.client.compile_and_load(text, [device], options)
    except RuntimeError as error:
        raise NotCompiled(str(error)) from None
    outcome: dict[str, Any] = {
        "results": [],
        "args": args,
        "output": "",
        "faults": [],
        "compile_seconds": time.perf_counter() - start,
        "run_seconds": 0.0,
        "facts": {
            "device": f"{device.device_kind} (XLA)",
            "fusions": sum(len(_FUSION.findall(m.to_string())) for m in executable.hlo_modules()),
        },
    }
    placed = jax.block_until_ready([jax.device_put(np.asarray(arg), device) for arg in args])
    times: list[float] = []
    try:
        while len(times) < _MOST_REPEATS and sum(times) < _TIMING_SECONDS:
            start = time.perf_counter()
            results = jax.block_until_ready(executable.execute(placed))
            times.append(time.perf_counter() - start)
            if len(times) == 1:
                outcome["results"] = [np.array(result)[()] for result in results]
            del results
    except RuntimeError as error:
        outcome["faults"].append(["crash", f"XLA failed while running: {error}", None])
    outcome["facts"]["times"] = times[1:]  # the first run warms up
    return outcome | {"run_seconds": min(times, default=0.0)}


def _device(platform: str) -> Any:
    """Starts that platform alone, so that a run on the CPU never claims a GPU's memory."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        jax = import_module("jax")
    except ImportError:
        raise NoDevice('JAX is not installed (pip install "jax[cuda12]").') from None
    jax.config.update("jax_enable_x64", True)
    platforms = "cpu" if platform == "cpu" else "cuda,cpu"
    if jax.config.jax_platforms != platforms:
        import_module("jax.extend.backend").clear_backends()
        jax.config.update("jax_platforms", platforms)
    try:
        return jax.devices(platform)[0]
    except (RuntimeError, AssertionError) as error:
        raise NoDevice(
            'XLA finds no GPU. It needs an NVIDIA GPU and pip install "jax[cuda12]". '
            f"JAX says: {error}"
        ) from None
