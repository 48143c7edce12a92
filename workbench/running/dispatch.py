"""Runs a stage on any back end, with seeded arguments where none are given."""

import dataclasses
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.interpreter.arguments import frozen_copies
from workbench.interpreter.run import interpret
from workbench.ir.types import dtype_of, pointee_of
from workbench.lowering.stage import Stage
from workbench.running.seeded_inputs import seeded_arguments
from workbench.runs.call import as_called
from workbench.runs.probe import Probe
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Run
from workbench.runs.signatures import input_entry, signature_of
from workbench.runs.stand_ins import StandIn
from workbench.user_files import output_file

BACKENDS = ("interpreter", "cpu", "gpu")
_TRIAL_WORK = 1e6
_origins: WeakKeyDictionary[Run, tuple[Stage, RunRequest]] = WeakKeyDictionary()


def run_as_asked(
    stage: Stage, args: Sequence[Any], on: str | Sequence[str], options: Mapping[str, Any]
) -> list[Run]:
    """A run for each back end that `on` names, all on the same arguments."""
    backends = backends_in(on)
    if not backends:
        raise WorkbenchError(f"on= names no back end. There are: {', '.join(BACKENDS)}.")
    request = with_arguments(stage, request_of(args, options))
    return [run_stage(stage, request, backend) for backend in backends]


def back_ends() -> list[str]:
    """Those that this machine has."""
    from workbench.backends.nvptx import gpu_name

    try:
        gpu_name()
    except Unsupported:
        return [name for name in BACKENDS if name != "gpu"]
    return list(BACKENDS)


def backends_in(on: Any) -> list[str]:
    names = list(on) if isinstance(on, list | tuple) else [] if on is None else [on]
    for name in names:
        if name not in BACKENDS:
            raise WorkbenchError(
                f"There is no back end {name!r}. There are: {', '.join(BACKENDS)}. "
                'None runs on an Intel GPU, and "gpu" is NVIDIA\'s.'
            )
    return names


def request_of(args: Sequence[Any], options: Mapping[str, Any]) -> RunRequest:
    known = [
        field.name
        for field in dataclasses.fields(RunRequest)
        if field.name not in ("args", "probe")
    ]
    for name in options:
        if name not in known:
            close = get_close_matches(name, known, n=1) or known
            raise WorkbenchError(f"A run has no option {name}=. Try: {', '.join(close)}.")
    given = {name: value for name, value in options.items() if value is not None}
    if "watch" in given:
        watch = given["watch"]
        given["watch"] = tuple(watch) if isinstance(watch, list | tuple | set) else (watch,)
        given["watch"] = tuple(map(str, given["watch"]))
    limits.check_timeout(given.get("timeout"))
    return RunRequest(tuple(args), **given)


def with_arguments(stage: Stage, request: RunRequest) -> RunRequest:
    """Every stage of a lowering gets the same ones: the first on which its input is sound."""
    request = as_called(stage, request)
    if request.args:
        return _with_types_restored(stage, request)
    guesses = seeded_arguments(input_entry(stage, request.entry))
    first = replace(request, args=next(guesses))
    second = next(guesses, None)
    if second is None or is_sound(stage, first):
        return first
    for args in chain([second], guesses):
        if is_sound(stage, guess := replace(request, args=args)):
            return guess
    return first


def _with_types_restored(stage: Stage, request: RunRequest) -> RunRequest:
    """A .npy file cannot name bf16 or the 8-bit floats, so they come back from one as raw bytes."""
    args = list(request.args)
    for index, value in enumerate(args):
        if isinstance(value, np.ndarray) and value.dtype == f"V{value.dtype.itemsize}":
            for type_ in signature_of(stage, request.entry).inputs[index : index + 1]:
                if (
                    dtype := dtype_of(pointee_of(type_) or type_)
                ).kind == "V" and dtype.itemsize == value.itemsize:
                    args[index] = value.view(dtype)
    return replace(request, args=tuple(args))


def is_sound(stage: Stage, request: RunRequest) -> bool:
    # A trial must not call the user's functions, nor take long.
    stand_ins = {name: f for name, f in request.externals.items() if isinstance(f, StandIn)}
    trial = replace(request, watch=(), externals=stand_ins, probe=Probe(_TRIAL_WORK))
    try:
        return all(fault.kind == "timeout" for fault in interpret(stage.lineage()[0], trial).faults)
    except Unsupported:
        return True
    except WorkbenchError:
        return False


def run_stage(stage: Stage, request: RunRequest, on: str = "interpreter") -> Run:
    if on == "interpreter":
        run = interpret(stage, request)
    elif stage.snapshot.build == "jaxlib":
        from workbench.backends.xla import run_xla

        run = run_xla(stage, request, on)
    else:
        from workbench.backends.compiled import run_compiled

        run = run_compiled(stage, request, on)
    # The interpreter has made copies already.
    kept = replace(request, args=tuple(run.inspector.given_args)) if run.inspector else None
    _origins[run] = stage, kept or frozen(request)
    return run


def frozen(request: RunRequest) -> RunRequest:
    """With arguments of its own, since the caller may edit those that were given."""
    copied = [each if isinstance(each, np.ndarray) else deepcopy(each) for each in request.args]
    return replace(request, args=tuple(frozen_copies(request.args, copied)))


def origin_of(run: Run) -> tuple[Stage, RunRequest] | None:
    """What was run to get `run`; `None` for a run that was loaded from a file."""
    return _origins.get(run)


def save_bundle_as_asked(
    stage: Stage, path: Path, args: Sequence[Any], options: Mapping[str, Any]
) -> Path:
    from workbench.backends import bundles, xla

    backend = xla if stage.snapshot.build == "jaxlib" else bundles
    request = with_arguments(stage, request_of(args, options))
    with output_file(path) as draft:
        backend.save_bundle(stage, request, draft)
    return path
