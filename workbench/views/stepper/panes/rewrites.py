"""Unfolds a pass into its single rewrites, when asked."""

from collections.abc import Sequence

from workbench.explain.replay import PassRun
from workbench.explain.rewrites import rewrites
from workbench.lowering.stage import Stage
from workbench.lowering.step import TRANSFORM_INTERPRETER
from workbench.views.blocks import Column, Text
from workbench.views.stepper.pane import Pane, ShownSubstage
from workbench.views.stepper.panes.inside import result_of
from workbench.wording import shortened


class SingleRewrites(Pane):
    order = 6

    def unfolds(self, stage: int) -> str | None:
        result = result_of(self, stage)
        if not result or (isinstance(result, Stage) and not result.changed):
            return None
        run = PassRun.of(result)
        return "rewrites" if run.can_be_logged and run.step.name != TRANSFORM_INTERPRETER else None

    def substages(self, stage: int) -> Sequence[ShownSubstage]:
        result = result_of(self, stage)
        if not result:
            return ()
        found = rewrites(result)
        return [
            ShownSubstage(
                label=shortened(step.pattern, 48),
                text=step.text,
                detail=Column(
                    Text(f"{step.label} ({step.note})" if step.note else step.label),
                    *(Text(note, tone="muted") for note in found.notes),
                ),
            )
            for step in found.steps
        ]
