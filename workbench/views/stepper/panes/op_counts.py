"""The selected stage's op counts, and each op's meaning on hover."""

from workbench.explain.op_counts import op_counts
from workbench.explain.op_meaning import meaning_of
from workbench.ir.ir_text import op_name_on
from workbench.views.blocks import ViewBlock
from workbench.views.of_ir.op_counts import counts_block
from workbench.views.stepper.pane import Pane, Selection


class Ops(Pane):
    title = "Ops"
    order = 35

    def draw(self, at: Selection) -> ViewBlock:
        return counts_block(op_counts(at.program.stage))

    def hover(self, at: Selection) -> str | None:
        name = op_name_on((at.word or "").strip('"'))
        meaning = meaning_of(name) if name else None
        return f"{name}: {meaning}" if meaning else None
