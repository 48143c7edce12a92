"""Op counts, fusions and measured time of a program's variants, as bars and a table."""

from workbench.check.measurements import Measurements
from workbench.views.base import View, answers_slowly
from workbench.views.blocks import Action, Bars, Column, Row, Table, Tone, ViewBlock
from workbench.views.kit.progress import progress_bar


class MeasurementsView(View[Measurements]):
    shows = ("Measurements",)

    def draw(self) -> ViewBlock:
        variants = self.subject.variants
        ops = {name: sum(each.ops.values()) for name, each in variants.items()}
        facts = {name: each.run.facts for name, each in variants.items() if each.times}
        fusions = {name: each["fusions"] for name, each in facts.items() if "fusions" in each}
        return Column(
            Row(
                Bars("Ops in the IR", ops),
                Bars("Fusions that XLA made", fusions) if fusions else None,
                self._times(),
            ),
            self._table(),
            Row(Action("Measure again", "again")),
        )

    def text(self) -> str:
        """Without the times, so that nbval can compare it. The picture has them."""
        return self.subject.listing(with_times=False)

    @answers_slowly
    def again(self) -> None:
        with progress_bar("Measuring"):
            self.subject.again()
        self.notify()

    def _times(self) -> Bars | None:
        timed = {name: each for name, each in self.subject.variants.items() if each.times}
        medians = {name: float(f"{1000 * each.seconds:.3g}") for name, each in timed.items()}
        spans = {name: (1000 * min(m.times), 1000 * max(m.times)) for name, m in timed.items()}
        title = f"Time on {self.subject.on}: median, least and most"
        return Bars(title, medians, "ms", spans) if timed else None

    def _table(self) -> Table:
        variants, first = self.subject.variants, self.subject.first
        rows = [
            (name, each.verdict, each.spread, len(each.times), each.speed_against(first))
            for name, each in variants.items()
        ]
        tones: list[Tone] = ["plain" if m.times and m.agrees else "bad" for m in variants.values()]
        header = ["Variant", "Answer", "Time (least to most)", "Runs", "Against the first"]
        return Table(header, rows, tones=tones)
