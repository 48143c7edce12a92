"""The stepper as one HTML file: its front end, and the answers to what that will ask."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

from workbench.errors import WorkbenchError
from workbench.views.blocks import Action, Choice, walk
from workbench.views.kit.assets import script
from workbench.views.kit.precomputed import PrecomputedReplies
from workbench.views.kit.wire import encode
from workbench.views.stepper.state import pane_question

if TYPE_CHECKING:
    from workbench.views.stepper.stepper import Stepper

_MOST_OPTIONS = 8
_MOST_SAVED_PLACES = 1500

_STARTER = """
const bytes = Uint8Array.from(atob("{views}"), (character) => character.charCodeAt(0));
const views = await import(URL.createObjectURL(new Blob([bytes], {{ type: "text/javascript" }})));
views.mount(document.querySelector("main"), await views.pageHost("{recording}"), "stepper");
"""
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; \
script-src 'sha256-{digest}' blob:; style-src 'unsafe-inline'; img-src blob: data:">
<title>{title} · MLIR Workbench</title>
<body style="margin: 0">
<main class="wb-document" style="height: 100vh"></main>
<script type="module">{starter}</script>
</html>
"""


def page_of(stepper: Stepper, state: dict[str, Any]) -> str:
    recording = _Recorder(stepper, state).record()
    views = b64encode(script("views").encode()).decode()
    starter = _STARTER.format(views=views, recording=recording)
    digest = b64encode(sha256(starter.encode()).digest()).decode()
    title = escape(stepper.session.programs[0].stage.name).encode(errors="replace").decode()
    return _PAGE.format(digest=digest, title=title, starter=starter)


class _Recorder:
    def __init__(self, stepper: Stepper, state: dict[str, Any]) -> None:
        self.stepper, self.state = stepper, state
        self.lasting = {
            pane.title: {
                name: value
                for name, value in state["controls"].get(pane.title, {}).items()
                if name not in pane.fleeting + pane.until_click
            }
            for pane in stepper.panes
        }
        """Each pane's controls as they are once the page's reader has moved the selection."""
        self.recording = PrecomputedReplies()
        self.places: list[dict[str, Any]] = []

    def record(self) -> str:
        stepper, state, outline = self.stepper, self.state, self.stepper.outline()
        for index in range(len(stepper.session.programs)):
            self.ask("stage", index=index)
            self.ask("counts", index=index)
        self.record_substages(outline["rows"])
        self.ask("reproducer", kind="failure")
        seen, shown = stepper.seen, pane_question(state, stepper.panes)
        for question in [*seen, *filter(None, [shown]), *self.saved_by_panes()]:
            self.draw(**question)
        stepper.seen = seen
        names = {place["at"]["value"] for place in self.places if place["title"] == "Values"}
        for watched in stepper.session.watched:
            if watched.partition("@")[0] not in names:
                raise WorkbenchError(f"No stage has a value {watched} to save.")
        titles = {place["title"] for place in self.places}
        outline["panes"] = [pane for pane in outline["panes"] if pane["title"] in titles]
        self.recording.add("outline", {}, *encode({"result": outline | {"saved": self.places}}))
        return self.recording.packed(state)

    def record_substages(self, rows: list[dict[str, Any]]) -> None:
        """Records those that show unasked, and those among which the selection is."""
        state, place = self.state, self.state["place"]
        selected = state["stage"] + place.get("failed", 0), (place.get("inside") or {}).get("pane")
        for index, row in enumerate(rows):
            row["unfolds"] = [
                unfold
                for unfold in row["unfolds"]
                if unfold["unasked"] or (index, unfold["pane"]) == selected
            ]
            for unfold in row["unfolds"]:
                self.ask("substages", stage=index, pane=unfold["pane"])

    def saved_by_panes(self) -> Iterator[dict[str, Any]]:
        stages = range(len(self.stepper.session.programs))
        for pane in self.stepper.panes:
            for stage in stages:
                for place in islice(pane.saved(stage), _MOST_SAVED_PLACES // len(stages)):
                    at = {key: getattr(place, key) for key in ("stage", "line", "column", "value")}
                    yield {"title": pane.title, "at": at, "controls": self.lasting[pane.title]}

    def draw(self, title: str, at: dict[str, Any], controls: dict[str, Any]) -> None:
        """Records a drawing, its downloads, and the drawings that one more choice leads to."""
        if (place := {"title": title, "at": at}) not in self.places:
            self.places.append(place)
            self.draw(title, at, self.lasting[title])
        drawn = self.ask("pane", title=title, at=at, controls=controls)
        for block in walk(drawn):
            if isinstance(block, Action) and block.filename:
                self.ask(block.method, **block.parameters)
            elif isinstance(block, Choice) and len(block.options) <= _MOST_OPTIONS:
                for option, _ in block.pairs():
                    self.ask("pane", title=title, at=at, controls=controls | {block.name: option})

    def ask(self, method: str, **parameters: Any) -> Any:
        if self.recording.has(method, parameters):
            return None
        reply = self.stepper.answer(method, parameters)
        self.recording.add(method, parameters, *encode(reply))
        return reply.get("result")
