"""Who last wrote each position of a StableHLO scratch, at the selected scatter or gather."""

from functools import cache

from workbench.ir.model import Op
from workbench.passes.stablehlo.history import ScratchHistory
from workbench.passes.stablehlo.last_writer import GATHER, SCATTER
from workbench.views.blocks import ViewBlock
from workbench.views.of_ir.scratch_history import history_block
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.session import Session


class Scratches(Pane):
    title = "Scratch"
    order = 25
    fleeting = ("scratch", "step", "read")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._history_of = cache(ScratchHistory)

    def applies(self) -> bool:
        first = self.session.programs[0]
        return first.stage.snapshot.build == "jaxlib" and SCATTER in first.text

    def claims(self, at: Selection) -> bool:
        return (at.word or "").strip('"') in (GATHER, SCATTER)

    def draw(
        self,
        at: Selection,
        scratch: int | None = None,
        step: int | None = None,
        read: int | None = None,
    ) -> ViewBlock:
        history = self._history_of(at.program.module)
        given = (scratch, step, read)
        pairs = zip(given, _place_of(history, at.op), strict=True)
        return history_block(history, *(found if set_ is None else set_ for set_, found in pairs))


def _place_of(history: ScratchHistory, op: Op | None) -> tuple[int, int, int]:
    """The scratch, step and read that show the op."""
    for index, scratch in enumerate(history.scratches if op else ()):
        for link in scratch.links[1:]:
            readers = [reading.op for reading in history.readings if reading.link is link]
            if op is link.op or op in readers:
                return index, link.number, readers.index(op) if op in readers else 0
    return 0, -1, 0
