"""What the stepper's runs are given: the arguments, the function and the launch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.runs.request import RunOptions, RunRequest, Sizes

RUN_OPTIONS = tuple(RunOptions.__annotations__)
_DECIDING = ("args", "entry", "grid", "block", "level", "lanes", "externals")
"""The parts of a request on which a verdict depends."""


@dataclass(frozen=True)
class LaunchFields:
    """The stepper's controls for the function and the launch, as typed. Empty is not given."""

    entry: str = ""
    grid: str = ""
    block: str = ""

    @classmethod
    def of(cls, request: RunRequest) -> "LaunchFields":
        grid, block = (", ".join(map(str, _triple(s) or ())) for s in (request.grid, request.block))
        return cls(_comparable("entry", request.entry) or "", grid, block)

    def applied_to(self, request: RunRequest) -> RunRequest:
        grid, block = _parse_sizes("grid", self.grid), _parse_sizes("block", self.block)
        return replace(request, entry=self.entry or None, grid=grid, block=block)


def are_same_inputs(one: RunRequest, other: RunRequest) -> bool:
    return all(_part(one, name) == _part(other, name) for name in _DECIDING)


def completed_from(given: RunRequest, checked: RunRequest) -> RunRequest:
    """Fills in what `given` leaves open from an earlier check's request, if the two agree."""
    left_open = {name: getattr(checked, name) for name in _DECIDING if not _part(given, name)}
    completed = replace(given, **left_open)
    return completed if are_same_inputs(completed, checked) else given


def _part(request: RunRequest, name: str) -> Any:
    return _comparable(name, getattr(request, name))


def _comparable(name: str, value: Any) -> Any:
    match name:
        case "args":
            return [(a.dtype, a.shape, a.tobytes()) for a in map(np.asarray, value)]
        case "entry":
            return value and str(value).replace("@", "")
        case "grid" | "block":
            return _triple(value)
    return value


def _triple(sizes: Sizes | None) -> Any:
    if sizes is None:
        return None
    given = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    return given + (1,) * (3 - len(given))


def _parse_sizes(what: str, text: str) -> Any:
    sizes = [size for size in re.split(r"[\s,x×()]+", text) if size]
    if len(sizes) > 3 or not all(re.fullmatch(r"0*[1-9][0-9]{0,18}", size) for size in sizes):
        raise WorkbenchError(f"A {what} is up to three sizes, such as 1, 8, 1; not {text!r}.")
    return _triple(list(map(int, sizes)) or None)
