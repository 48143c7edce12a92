"""Saves a GPU run for another machine, and loads what came of it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from workbench.backends.buffers import Placement
from workbench.backends.callouts import Callouts
from workbench.backends.codegen.entry import lower
from workbench.backends.compiled import arguments_of, bundle_content, take_launch, used_by
from workbench.backends.host import run_host
from workbench.backends.launcher.archive import BadArchive, read, write_bundle
from workbench.backends.nvptx import OLDEST, assemble
from workbench.backends.replay import LaunchRecorder, Replayer, summary
from workbench.errors import WorkbenchError
from workbench.ir.snapshot import Snapshot
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Fault, Run
from workbench.user_files import protect_input

_OPTIONS = ("entry", "grid", "block", "level", "lanes", "timeout")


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
        recorder = LaunchRecorder()
        callouts = Callouts(stage, request, "cpu")
        run = run_host(lowered, request, arguments, callouts, recorder.launch, recorder.left.update)
        if run.faults:
            raise Unsupported(
                f"No bundle was saved, as the run that records it faults. {run.faults[0]}",
                run.faults[0].line,
            )
        launches = recorder.launches
        about["args"] = list(map(np.asarray, arguments))
        about["options"] = {name: getattr(request, name) for name in _OPTIONS}
        about["recorded"] = list(map(summary, launches))
    write_bundle(path, "ptx", bundle_content(ptx, launches, request, about))


def load_run(
    path: Path | str,
    stage: Stage | None = None,
    externals: Mapping[str, Callable[..., Any]] | None = None,
) -> Run:
    """The run in a result file. One that has host code needs the `stage` that it was saved from."""
    protect_input(Path(path))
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
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        SyntaxError,
    ) as error:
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
    callouts = Callouts(stage or Stage(Snapshot(text.encode()), str(path), text), request, "gpu")
    callouts.run.compile_seconds = float(result["compile_seconds"])
    if "recorded" not in about:
        placements = {position: Placement(**fields) for position, fields in about["placements"]}
        buffers = take_launch(callouts, about["sites"], result, 0)
        return callouts.finish(arguments, placements, buffers or {})
    if stage is None:
        raise WorkbenchError(
            f"{path} comes from a program with host code, which has to be run again here. "
            "Load it with program.load_run(path), on the program that saved the bundle."
        )
    lowered = lower(stage, request, "gpu", arguments_of(stage, request))
    run = run_host(lowered, request, arguments, callouts, Replayer(path, result, callouts).launch)
    run.facts |= result["facts"]
    return run
