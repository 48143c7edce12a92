"""One op's relatives in every stage."""

from workbench.explain.origins import Origins
from workbench.views.base import View
from workbench.views.blocks import Code, Column, Go, Table, Text, Tone, ViewBlock


def origins_block(origins: Origins, chosen: int, name: str | None = None) -> ViewBlock:
    """With `name`, a click on a stage sets that control; without, it moves the stepper there."""
    rows = [[index, kin.step, str(kin)] for index, kin in enumerate(origins.kin)]
    go = [Go(i, kin.lines[0]) if kin.lines else None for i, kin in enumerate(origins.kin)]
    tones: list[Tone] = ["plain" if kin.lines else "muted" for kin in origins.kin]
    header = ["Stage", "Pass", "The op there"]
    return Column(
        *(Text(line, mono=True) for line in origins.source[:6]),
        Table(header, rows, None if name else go, tones, name, chosen),
    )


class OriginsView(View[Origins]):
    shows = ("Origins",)

    def draw(self, stage: int | None = None) -> ViewBlock:
        origins = self.subject
        index = origins.stage if stage not in range(len(origins.kin)) else int(stage or 0)
        kin = origins.kin[index]
        return Column(
            origins_block(origins, index, "stage"), Code(kin.stage.snapshot.text, kin.lines)
        )
