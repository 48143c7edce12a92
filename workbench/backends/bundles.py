"""Saves a GPU run for another machine, and loads what came of it.

Host code stays here. To save a program that has some, it is run with its kernels on the CPU, and
each launch is recorded with its inputs. To load the result, it is run again with the GPU's outputs.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from workbench.backends.buffers import Bytes, Placement
from workbench.backends.callouts import Callouts
from workbench.backends.compiled import arguments_of, bundle_content, take_launch, used_by
from workbench.backends.host import run_host
from workbench.backends.launcher.archive import BadArchive, read, write_bundle
from workbench.backends.lower.entry import lower
from workbench.backends.nvptx import OLDEST, assemble
from workbench.errors import WorkbenchError
from workbench.interpreter.request import RunRequest, Unsupported
from workbench.interpreter.result import Fault, Run
from workbench.ir.snapshot import Snapshot
from workbench.lowering.stage import Stage

_OPTIONS = ("entry", "grid", "block", "level", "lanes", "timeout")


def _digest(data: Any) -> str:
    return sha256(data).hexdigest()


def save_bundle(stage: Stage, request: RunRequest, path: Path) -> None:
    arguments = arguments_of(stage, request)
    lowered = lower(stage, request, "gpu", arguments, recording=True)
    ptx = assemble(lowered.device, OLDEST)
    about: dict[str, Any] = {"program": stage.snapshot.text, "sites": lowered.sites}
    if lowered.only_launch is not None:
        inputs = used_by(lowered.only_launch, lowered.buffers)
        launches = [lowered.only_launch | {"inputs": inputs}]
        placed = {n: p for n, p in lowered.placements.items() if p.buffer in inputs}
        about["placements"] = [
            [position, asdict(placement)] for position, placement in placed.items()
        ]
        about["args"] = [
            np.empty(0, a.dtype) if n in placed else np.asarray(a) for n, a in enumerate(arguments)
        ]
    else:
        recorder = _Recorder()
        callouts = Callouts(stage, request, lowered.sites, "cpu")
        run = run_host(lowered, request, arguments, callouts, recorder.launch, recorder.left.update)
        if run.faults:
            raise Unsupported(
                f"No bundle was saved, as the run that records it faults. {run.faults[0]}",
                run.faults[0].line,
            )
        launches = recorder.launches
        about["args"] = list(map(np.asarray, arguments))
        about["options"] = {name: getattr(request, name) for name in _OPTIONS}
        about["recorded"] = [_summary(launch) for launch in launches]
    write_bundle(path, "ptx", bundle_content(ptx, launches, request, about))


class _Recorder:
    def __init__(self) -> None:
        self.launches: list[dict[str, Any]] = []
        self.left: dict[str, Bytes] = {}
        """Each buffer as a kernel left it. Unless the host changes it, the GPU's copy stays."""

    def launch(self, launch: dict[str, Any], buffers: dict[str, Bytes]) -> dict[str, Bytes]:
        self.launches.append(launch | {"inputs": _written_since(self.left, buffers)})
        return {}


def _written_since(left: Mapping[str, Bytes], buffers: Mapping[str, Bytes]) -> dict[str, Bytes]:
    return {
        name: data
        for name, data in buffers.items()
        if name not in left or not np.array_equal(data, left[name])
    }


def _summary(launch: Mapping[str, Any]) -> dict[str, Any]:
    shape = repr([launch[key] for key in ("kernel", "blocks", "threads", "parameters")])
    return {
        "launch": shape,
        "inputs": {name: _digest(data) for name, data in launch["inputs"].items()},
    }


def load_run(
    path: Path | str,
    stage: Stage | None = None,
    externals: Mapping[str, Callable[..., Any]] | None = None,
) -> Run:
    """The run in a result file. One that has host code needs the `stage` that it was saved from."""
    try:
        archive = read(path, "result")
        result = archive.content
        if archive.kind == "ptx":
            return _load_ptx(path, result, stage, externals or {})
        faults = [Fault(*fault) for fault in result["faults"]]
        times = float(result["compile_seconds"]), float(result["run_seconds"])
        results, args = (list(map(np.asarray, result[key])) for key in ("results", "args"))
        return Run(
            "gpu", results, args, str(result["output"]), faults, *times, dict(result["facts"])
        )
    except BadArchive as error:
        raise WorkbenchError(str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise WorkbenchError(f"{path} is damaged: {error!r}") from None


def _load_ptx(
    path: Path | str, result: dict[str, Any], stage: Stage | None, externals: Mapping[str, Any]
) -> Run:
    about = result["about"]
    arguments, text = [array[()] for array in about["args"]], about["program"]
    if stage is not None and stage.snapshot.text != text:
        raise WorkbenchError(
            f"{path} is the result of another program, or of another stage of this one."
        )
    request = RunRequest(tuple(arguments), externals=externals, **about.get("options", {}))
    callouts = Callouts(
        stage or Stage(Snapshot(text.encode()), str(path), text), request, about["sites"], "gpu"
    )
    callouts.run.compile_seconds = float(result["compile_seconds"])
    if "recorded" not in about:
        placements = {position: Placement(**fields) for position, fields in about["placements"]}
        return callouts.finish(arguments, placements, take_launch(callouts, result, 0) or {})
    if stage is None:
        raise WorkbenchError(
            f"{path} comes from a program with host code, which has to be run again here. "
            "Load it with program.load_run(path), on the program that saved the bundle."
        )
    lowered = lower(stage, request, "gpu", arguments_of(stage, request))
    callouts.sites, count = lowered.sites, 0
    left: dict[str, Bytes] = {}

    def replay(launch: dict[str, Any], buffers: dict[str, Bytes]) -> dict[str, Bytes] | None:
        nonlocal count
        recorded = about["recorded"][count] if count < len(about["recorded"]) else {"inputs": {}}
        inputs = _written_since(left, buffers) | {
            n: b for n, b in buffers.items() if n in recorded["inputs"]
        }
        if _summary(launch | {"inputs": inputs}) != recorded:
            raise Unsupported(
                f"line {launch['line']}: this launch is not the one in {path}. The host code "
                "now gives it other inputs, perhaps because an earlier kernel's result differs "
                'between the CPU and the GPU. Run it with on="gpu" where the GPU is.',
                launch["line"],
            )
        outputs = take_launch(callouts, result, count)
        left.update(outputs or {})
        count += 1
        return outputs

    run = run_host(lowered, request, arguments, callouts, replay)
    run.facts |= result["facts"]
    return run
