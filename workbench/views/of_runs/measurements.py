"""Op counts, fusions and measured time of a program's variants, as bars."""

from workbench.check.measurements import Measurements
from workbench.views.base import View
from workbench.views.blocks import Bars, Button, Column, Row, Text, ViewBlock


class MeasurementsView(View[Measurements]):
    shows = ("Measurements",)
    _measured = 0

    def draw(self, repeats: int = 0) -> ViewBlock:
        """Each new value of `repeats` measures again."""
        if repeats != self._measured:
            self.subject.again()
            self._measured = repeats
        variants = self.subject.variants
        runs = {name: each.run for name, each in variants.items() if not each.run.faults}
        fusions = {
            name: run.facts["fusions"] for name, run in runs.items() if "fusions" in run.facts
        }
        times = {name: float(f"{1000 * run.run_seconds:.3g}") for name, run in runs.items()}
        return Column(
            Row(
                Bars(
                    "Ops in the IR",
                    {name: sum(each.ops.values()) for name, each in variants.items()},
                ),
                Bars("Fusions that XLA made", fusions) if fusions else None,
                Bars(f"Time on {self.subject.on}", times, "ms") if times else None,
            ),
            *(
                Text(f"{name}: {each.verdict}", "bad")
                for name, each in variants.items()
                if each.run.faults or not each.agrees
            ),
            Row(Button("Measure again", sets={"repeats": repeats + 1})),
        )
