"""From whatever the user gave as a pipeline to the steps that will run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from workbench.errors import WorkbenchError
from workbench.lowering.pipeline import parse_pipeline
from workbench.lowering.resolve import resolve
from workbench.lowering.run_line import run_line_steps
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.passes.base import own_pass


def plan(stage: Stage, pipeline: Any, known: Sequence[Step] = ()) -> list[Step]:
    """`known` supplies the Python passes that a textual pipeline may name."""
    steps = run_line_steps(stage) if pipeline is None else _steps_in(pipeline)
    from_cells = {step.name: step for step in known if step.python and not own_pass(step.name)}
    steps = [
        replace(from_cells[step.name], anchors=step.anchors) if step.name in from_cells else step
        for step in steps
    ]
    return resolve(steps, stage.snapshot.build)


def _steps_in(pipeline: Any) -> list[Step]:
    if isinstance(pipeline, Step):
        return [pipeline]
    if isinstance(pipeline, str):
        return parse_pipeline(pipeline)
    if isinstance(pipeline, Iterable) and not isinstance(pipeline, bytes):
        return [step for item in pipeline for step in _steps_in(item)]
    raise WorkbenchError(f"A {type(pipeline).__name__} is not a pass or a pipeline.")
