"""The limits of shared local memory, and how each access of a stage stands against them."""

from workbench.passes.slm_limits import TARGET, XE_IMEX_SLM_LIMITS
from workbench.passes.xegpu.slm_check import SlmReport
from workbench.views.base import View
from workbench.views.blocks import Bars, Column, Heading, Table, Text, ViewBlock

_MOST_ROWS = 200


class SlmReportView(View[SlmReport]):
    shows = ("SlmReport",)

    def draw(self) -> ViewBlock:
        report = self.subject
        rules = []
        for rule in map(str, XE_IMEX_SLM_LIMITS):
            legal = [not access.alternative for access in report.accesses if access.rule == rule]
            rules.append([rule, str(sum(legal)), str(len(legal) - sum(legal))])
        shown = sorted(report.accesses, key=lambda access: not access.alternative)[:_MOST_ROWS]
        rows = [
            [str(a.line), a.op, a.form, a.rule, a.alternative or "legal as it is"] for a in shown
        ]
        accesses = Table(
            ["Line", "Op", "Message", "Rule", "Legal alternative"],
            rows,
            tones=["bad" if access.alternative else "good" for access in shown],
        )
        hidden = len(report.accesses) - len(shown)
        return Column(
            Heading(f"Shared local memory on {TARGET}"),
            Table(["Rule", "Accesses within it", "Accesses that break it"], rules),
            Text(report.summary, tone="good" if report.ok else "bad"),
            accesses if shown else None,
            Text(f"And {hidden} more, in report.accesses.", tone="muted") if hidden else None,
        )

    def picture(self, **_: object) -> ViewBlock:
        broken = dict.fromkeys(map(str, XE_IMEX_SLM_LIMITS), 0)
        for access in self.subject.violations:
            broken[access.rule] = broken.get(access.rule, 0) + 1
        return Bars(f"Accesses that break each rule, of {len(self.subject.accesses)}", broken)
