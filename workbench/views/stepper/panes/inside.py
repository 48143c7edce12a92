"""What the panes that look inside a pass share."""

from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step
from workbench.views.stepper.pane import Pane


def result_of(pane: Pane, stage: int) -> Stage | Failure | None:
    """What the pass at that place in the list gave; one past the last stage is the failure."""
    programs = pane.session.programs
    result: Stage | Failure | None
    result = programs[stage].stage if stage < len(programs) else pane.session.failure
    return result


def repeatable_step(result: Stage | Failure | None) -> Step | None:
    step = result.failed_step if isinstance(result, Failure) else result and result.step
    return step if step and step.builds else None
