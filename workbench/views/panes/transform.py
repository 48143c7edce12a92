"""Unfolds `transform-interpreter` into its transform ops."""

from collections.abc import Sequence

from workbench.lowering.step import TRANSFORM_INTERPRETER
from workbench.lowering.substages import substages
from workbench.views.pane import Pane, Substage
from workbench.views.panes.inside import repeatable_step, result_of
from workbench.views.substages import lit_lines, script_detail


class TransformOps(Pane):
    order = 5
    unfolded = True

    def unfolds(self, stage: int) -> str | None:
        step = repeatable_step(result_of(self, stage))
        return "transform ops" if step and step.name == TRANSFORM_INTERPRETER else None

    def substages(self, stage: int) -> Sequence[Substage]:
        result = result_of(self, stage)
        return [
            Substage(
                label=step.op.removeprefix("transform."),
                text=step.text,
                tone="warn" if step.diagnostics else "plain",
                lit=lit_lines(step),
                detail=script_detail(step),
            )
            for step in (substages(result) if result else ())
        ]
