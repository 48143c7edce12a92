"""Shrinks a wrong answer or a failed pass to a small program, and offers that as a lit test."""

from collections.abc import Iterator

from workbench.errors import WorkbenchError
from workbench.views.blocks import Action, Code, Column, Heading, Row, Text, ViewBlock
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.session import BugKind
from workbench.views.stepper.subjects import ShownReduction

_TITLES = {"answer": "The wrong answer", "failure": "The failed pass"}


class ReducePane(Pane):
    title = "Reduce"
    order = 24
    keeps_clicks = True
    follows_selection = False

    def applies(self) -> bool:
        return bool(self.session.bugs)

    def draw(self, at: Selection) -> ViewBlock:
        if not (bugs := self.session.bugs):
            return Text("No pass has failed, and no check has found a wrong answer.", "muted")
        return Column(
            *(
                Column(Heading(_TITLES[kind]) if len(bugs) > 1 else None, self._state(kind))
                for kind in bugs
            )
        )

    def _state(self, kind: BugKind) -> ViewBlock:
        state = self.session.reductions.get(self.session.bug(kind))
        if state is None:
            offer = "Finds the smallest program that goes wrong in the same way at the same pass."
            return Row(Action("Reduce", "reduce", {"kind": kind}), Text(offer, "muted"))
        if isinstance(state, WorkbenchError):
            return Text(state.message, "warn")
        if isinstance(state, str):
            return Text(
                "The small program will show here. Stop keeps the smallest so far.", "muted"
            )
        return _reduced(state, kind)

    def saved(self, stage: int) -> Iterator[Selection]:
        if not stage and any(map(self.session.reductions.get, self.session.bugs.values())):
            yield Selection(0, self.session.programs[0])


def _reduced(small: ShownReduction, kind: BugKind) -> ViewBlock:
    test = {"kind": kind, "reduced": True}
    again = Action("Reduce again", "reduce", {"kind": kind, "again": True})
    witness = f"\nWitness: {small.witness}" if small.witness else ""
    return Column(
        Row(
            Text(small.summary, "warn" if small.interrupted else "good"),
            Action("Download the lit test", "reproducer", test, filename="reduced.mlir"),
            again if small.interrupted else None,
        ),
        Text(f"Pipeline: {small.pipeline}{witness}\n{small.finding}", mono=True),
        Code(small.text),
    )
