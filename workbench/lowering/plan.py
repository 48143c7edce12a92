"""From whatever the user gave as a pipeline to the steps that will run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from workbench.errors import WorkbenchError
from workbench.lowering.foreign.process import find_tool
from workbench.lowering.foreign.tool import resolve_in
from workbench.lowering.foreign.triton.passes import WHOLE_PIPELINE, PassFinder
from workbench.lowering.foreign.triton.stages import is_triton_stage
from workbench.lowering.nesting import reaching_its_ops
from workbench.lowering.pipeline import parse_pipeline
from workbench.lowering.resolve import resolve
from workbench.lowering.run_line import NoRunLine, run_line_steps
from workbench.lowering.stage import Stage
from workbench.lowering.step import TRANSFORM_INTERPRETER, Step
from workbench.lowering.transform.scripts import read_script, with_scripts
from workbench.lowering.user.python_passes import python_step
from workbench.passes.base import own_pass


def plan(
    stage: Stage, pipeline: Any, known: Sequence[Step] = (), script: Any = None, opt: Any = None
) -> list[Step]:
    """`known` is the pipeline being edited: its Python passes, script and tool carry over."""
    opt = opt if opt is not None else next((step.opt for step in known if step.opt), stage.opt)
    tool = None if opt is None else find_tool(opt)
    from_cells = {step.name: step for step in known if step.python and not own_pass(step.name)}
    # Editing a pipeline that came from a file does not vouch for the rest of it.
    may_trust = all(step.is_trusted or step.name in from_cells for step in known)
    triton = PassFinder(stage, known) if is_triton_stage(stage) and not tool else None

    def resolved(steps: list[Step]) -> list[Step]:
        steps = [
            replace(from_cells[step.name], anchors=step.anchors)
            if step.name in from_cells
            else replace(step, is_trusted=step.is_trusted and may_trust)
            for step in steps
        ]
        return [
            replace(each, is_trusted=step.is_trusted)
            for step in steps
            for each in _resolved(step, stage, tool, triton)
        ]

    if pipeline is None and script is None:
        try:
            steps = run_line_steps(stage, resolved)
        except NoRunLine:
            if not triton:
                raise
            steps = triton.resolve(Step(WHOLE_PIPELINE))
    else:
        steps = resolved(_steps_in(TRANSFORM_INTERPRETER if pipeline is None else pipeline))
    if script is None:
        scripts = [each for step in known for each in step.scripts if not each.preloaded][:1]
    else:
        scripts = [read_script(script, checked=tool is None)]
        is_planned = isinstance(pipeline, list) and all(isinstance(s, Step) for s in pipeline)
        if not is_planned and all(step.name != TRANSFORM_INTERPRETER for step in steps):
            raise WorkbenchError(
                f"A script was given, but the pipeline has no {TRANSFORM_INTERPRETER} to run it."
            )
    return with_scripts(steps, scripts)


def _resolved(step: Step, stage: Stage, tool: str | None, triton: PassFinder | None) -> list[Step]:
    if step.opt:
        return [step]
    if triton:
        return triton.resolve(step)
    if tool and not step.python and not own_pass(step.name):
        found = [resolve_in(tool, step)]
    else:
        found = resolve(step, stage.snapshot.build)
    return [each for nested in found for each in reaching_its_ops(step, nested, stage.snapshot)]


def _steps_in(pipeline: Any) -> list[Step]:
    if isinstance(pipeline, Step):
        return [pipeline]
    if isinstance(pipeline, str):
        return [replace(step, is_trusted=True) for step in parse_pipeline(pipeline)]
    if step := python_step(pipeline):
        return [step]
    if isinstance(pipeline, Iterable) and not isinstance(pipeline, bytes):
        return [step for item in pipeline for step in _steps_in(item)]
    raise WorkbenchError(f"A {type(pipeline).__name__} is not a pass or a pipeline.")
