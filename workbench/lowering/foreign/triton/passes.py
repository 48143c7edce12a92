"""Pipelines of Triton's own passes, for IR that was loaded and for a trace that is edited.

Triton's bindings parse no pipeline. So a pass is looked up by name in the pipeline that Triton
builds for a target, and runs with the options that it has there.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import Job
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering.foreign.triton import native
from workbench.lowering.foreign.triton.stages import make_stage, require_triton
from workbench.lowering.source_map import SourceMap
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.wording import did_you_mean

WHOLE_PIPELINE = "triton"
DEFAULT_TARGET = "cuda:80"
_COUNTS = ("num-warps", "num-stages", "num-ctas")
_MODULE_SETTING = re.compile(r'\bttg\.(target|num-warps|num-ctas)"? = "?([\w:]+)')


def read_target(target: str) -> native.Target:
    if nvidia := re.fullmatch(r"(?:cuda:)?(?:sm_?)?(\d{2,3})", str(target)):
        return "cuda", int(nvidia[1]), 32
    if amd := re.fullmatch(r"(?:hip:)?(gfx\d+[0-9a-f]{2})", str(target)):
        return "hip", amd[1], 64 if amd[1].startswith("gfx9") else 32
    raise WorkbenchError(
        f'the target is like "cuda:80", "cuda:90" or "hip:gfx942", not {target!r}.'
    )


def step_of(started: native.TritonPass) -> Step:
    return Step(started.name, builds=(), triton=started)


class PassFinder:
    """Resolves the steps of one pipeline in order. An option holds for the later steps too."""

    def __init__(self, stage: Stage, known: Sequence[Step]) -> None:
        """`known` is the pipeline being edited, whose passes keep their options."""
        require_triton()
        self._settings = dict(_MODULE_SETTING.findall(stage.snapshot.text))
        self._has_layouts = "num-warps" in self._settings
        self._unused = [step for step in known if step.triton and not step.options]
        self._known = {step.name: step for step in self._unused}

    def resolve(self, step: Step) -> list[Step]:
        if step.triton:
            return [step]
        if step.python:
            raise WorkbenchError(f"{step.name} cannot run here: Triton's IR takes only its passes.")
        if step.options:
            self._settings |= dict(_option_of(step, each) for each in _words(step.options))
            self._unused, self._known = [], {}
        if same := next((each for each in self._unused if each.name == step.name), None):
            self._unused.remove(same)
            return [same]
        phases = _pipeline(tuple(sorted(self._settings.items())))
        if step.name == WHOLE_PIPELINE:
            rest = phases["llir"] if self._has_layouts else phases["ttgir"] + phases["llir"]
            return list(map(step_of, rest))
        every = [each for phase in phases.values() for each in phase]
        passes = {each.name: step_of(each) for each in every[::-1]} | self._known
        if step.name not in passes:
            target = self._settings.get("target", DEFAULT_TARGET)
            advice = did_you_mean(step.name, passes) or " Name another as in {target=hip:gfx942}."
            raise WorkbenchError(
                f"Triton runs no pass named {step.name} before LLVM for {target}.{advice}"
            )
        self._has_layouts |= step.name == "convert-triton-to-tritongpu"
        return [replace(passes[step.name], options=step.options)]


def _words(options: str) -> list[str]:
    return [each.strip("\"'") for each in split_outside_brackets(options, " ")]


def _option_of(step: Step, option: str) -> tuple[str, str]:
    name, _, value = option.partition("=")
    if name == "target" or (name in _COUNTS and re.fullmatch(r"[0-9]{1,3}", value)):
        return name, value.strip("\"'")
    raise WorkbenchError(
        f"{step.name} cannot take `{option}`. Triton's passes take a target, and a number for "
        f"{', '.join(_COUNTS)}."
    )


@lru_cache(maxsize=32)
def _pipeline(settings: tuple[tuple[str, str], ...]) -> dict[str, list[native.TritonPass]]:
    target = read_target(dict(settings).get("target", DEFAULT_TARGET))
    options = {name.replace("-", "_"): int(value) for name, value in settings if name in _COUNTS}
    return Job(native.list_passes, timeout=limits.PASS_SECONDS)(options, target)


def run_passes(
    given: Stage, steps: Sequence[Step], timeout: float, on_stage: Callable[[Stage], None]
) -> None:
    """Runs them in one job, and hands on each stage as it is made."""
    last, pending = given, iter(steps)

    def hear(message: native.TritonPass | native.Printed) -> None:
        nonlocal last
        if isinstance(message, native.Printed):
            last = make_stage(message.text, last.name, next(pending), last)
            on_stage(last)

    located = given.source_map
    text = located.located if isinstance(located, SourceMap) else given.snapshot.text
    Job(native.run_passes, timeout=timeout, on_message=hear)(text, [step.triton for step in steps])
