"""A transform script, one op at a time: its line, its handles and the IR after it."""

from workbench.explain.substages import Substage, Substages
from workbench.views.base import View
from workbench.views.blocks import Code, Column, Heading, Row, Slider, Text, Tone, ViewBlock
from workbench.views.kit.diff import Diff
from workbench.wording import shortened


def script_detail(step: Substage) -> ViewBlock:
    """The script's line, what its handles point to, and what went wrong there."""
    line = "".join(step.script.split("\n")[step.line - 1 : step.line]) if step.line else ""
    handles = [
        Text(f"{role} {'; '.join(map(repr, handles))}", tone="muted")
        for role, handles in (("Takes", step.operands), ("Gives", step.handles))
        if handles
    ]
    return Column(
        Text(f"line {step.line}: {shortened(line.strip())}" if line else step.op, mono=True),
        *handles,
        *(Text(each.message, tone="warn") for each in step.diagnostics),
    )


def lit_lines(step: Substage) -> list[int]:
    """Where the op's results point; with none, and the IR unchanged, where its operands do."""
    handles = step.handles or (() if step.changed else step.operands)
    return sorted({line for handle in handles for line in handle.lines})


class SubstagesView(View[Substages]):
    shows = ("Substages",)

    def draw(self, op: int = 0) -> ViewBlock:
        steps = self.subject
        if not steps:
            return Text(repr(steps))
        index = min(max(op, 0), len(steps) - 1)
        step = steps[index]
        lit = lit_lines(step)
        tone: Tone = "warn" if step.diagnostics else "plain"
        script = Code(step.script, [step.line] if step.line else [], tone)
        return Column(
            Slider("op", "Transform op", len(steps), index, step.op),
            script_detail(step),
            Row(
                Column(Heading("The script"), script),
                Column(
                    Heading("The IR after it" + (", with the handles' ops lit" if lit else "")),
                    Code(step.text, lit) if lit else Diff(step.before.text, step.text),
                ),
            ),
            Text(f"{steps.left_out} more ops ran.", tone="muted") if steps.left_out else None,
        )
