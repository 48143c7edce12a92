"""Unfolds `transform-interpreter` into its transform ops."""

from collections.abc import Sequence

from workbench.explain.substages import substages
from workbench.lowering.step import TRANSFORM_INTERPRETER
from workbench.views.of_ir.substages import lit_lines, script_detail
from workbench.views.stepper.pane import Pane, ShownSubstage
from workbench.views.stepper.panes.inside import repeatable_step, result_of


class TransformOps(Pane):
    order = 5
    unfolded = True

    def unfolds(self, stage: int) -> str | None:
        step = repeatable_step(result_of(self, stage))
        return "transform ops" if step and step.name == TRANSFORM_INTERPRETER else None

    def substages(self, stage: int) -> Sequence[ShownSubstage]:
        result = result_of(self, stage)
        return [
            ShownSubstage(
                label=step.op.removeprefix("transform."),
                text=step.text,
                tone="warn" if step.diagnostics else "plain",
                lit=lit_lines(step),
                detail=script_detail(step),
            )
            for step in (substages(result) if result else ())
        ]
