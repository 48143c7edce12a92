"""The stepper's panes, one to a file. They are found by discovery."""

from workbench.views.stepper.pane import Pane, Selection, ShownSubstage

__all__ = ["Pane", "Selection", "ShownSubstage"]
