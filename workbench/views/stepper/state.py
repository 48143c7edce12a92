"""Where the user of a stepper looks. `extensions/src/stepper/state.ts` is the other side of it."""

from collections.abc import Sequence
from typing import Any

from workbench.views.stepper.pane import Pane

_NOWHERE = {"stage": 0, "line": None, "value": None}
_OF_THE_SELECTION = ("column", "word", "failed")


def blank_state() -> dict[str, Any]:
    """`controls` are those of each pane, by its title. `place` is the rest of the selection: the
    clicked `column` and `word`, whether the `failed` pass is selected, and the sub-stage."""
    return _NOWHERE | {"pane": None, "controls": {}, "place": {}}


def pane_question(state: dict[str, Any], panes: Sequence[Pane]) -> dict[str, Any] | None:
    """What the front end asks in order to draw the open pane."""
    pane = next((pane for pane in panes if pane.title and pane.title == state["pane"]), None)
    if pane is None:
        return None
    at = {name: state[name] for name in _NOWHERE}
    at |= {name: part for name, part in state["place"].items() if name in _OF_THE_SELECTION}
    controls = state["controls"].get(pane.title, {})
    return {
        "title": pane.title,
        "at": at if pane.follows_selection else _NOWHERE,
        "controls": controls,
    }
