"""Runs a stage as machine code, on this machine's CPU or GPU."""

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any

from workbench.backends.buffers import Bytes
from workbench.backends.callouts import Callouts
from workbench.backends.codegen.entry import lower
from workbench.backends.codegen.target import Site
from workbench.backends.host import run_host, seconds_allowed
from workbench.backends.nvptx import OLDEST, assemble, gpu_name, holding_gpu, launch_here
from workbench.lowering.stage import Stage
from workbench.runs.convention import checked_arguments, convention_of
from workbench.runs.request import RunRequest
from workbench.runs.result import Run


def arguments_of(stage: Stage, request: RunRequest) -> list[Any]:
    convention = convention_of(stage, request.entry)
    return checked_arguments(convention.function, convention.original, request.args)


def run_compiled(stage: Stage, request: RunRequest, on: str) -> Run:
    arguments = arguments_of(stage, request)
    if on == "gpu":
        gpu_name()
    start = perf_counter()
    lowered = lower(stage, request, on, arguments)
    ptx = assemble(lowered.device, OLDEST) if on == "gpu" else ""
    callouts = Callouts(stage, request, on)
    callouts.run.compile_seconds, callouts.run.launches = perf_counter() - start, lowered.launches
    if on == "cpu":
        return run_host(lowered, request, arguments, callouts)

    def launch(launch: dict[str, Any], buffers: dict[str, Bytes]) -> dict[str, Bytes] | None:
        content = bundle_content(ptx, [launch | {"inputs": used_by(launch, buffers)}], request)
        result = launch_here(content)
        callouts.run.compile_seconds += result["compile_seconds"]
        return take_launch(callouts, lowered.sites, result, 0)

    if lowered.only_launch is None:
        with holding_gpu():
            return run_host(lowered, request, arguments, callouts, launch)
    return callouts.finish(
        arguments, lowered.placements, launch(lowered.only_launch, lowered.buffers) or {}
    )


def used_by(launch: Mapping[str, Any], buffers: Mapping[str, Bytes]) -> dict[str, Bytes]:
    return {name: buffers[name] for name, _ in launch["parameters"] if name is not None}


def bundle_content(
    ptx: str, launches: list[dict[str, Any]], request: RunRequest, about: Any = None
) -> dict[str, Any]:
    """What `launcher.ptx` runs. It hands `about` back with the result."""
    return {"ptx": ptx, "launches": launches, "timeout": seconds_allowed(request), "about": about}


def take_launch(
    callouts: Callouts, sites: Sequence[Site], result: Mapping[str, Any], index: int
) -> dict[str, Bytes] | None:
    """Adds one launch of a result to the run. Gives its buffers, or `None` after a fault."""
    run = callouts.run
    run.facts |= result["facts"]
    if index >= len(result["launches"]):
        callouts.fault(*result["faults"][0])
        return None
    done = result["launches"][index]
    run.run_seconds = run.facts.get("kernel_seconds", 0.0) + done["seconds"]
    run.facts["kernel_seconds"] = run.run_seconds
    callouts.read_log(done["log"], sites)
    return None if run.faults else dict(done["buffers"])


def ptx_of(stage: Stage, request: RunRequest, arch: str = "sm_90") -> str:
    arguments = arguments_of(stage, request) if request.args else None
    return assemble(lower(stage, request, "gpu", arguments).device, arch)
