"""The stepper's panes, one to a file. They are found by discovery."""

from workbench.views.stepper.pane import Pane, Selection, Substage

__all__ = ["Pane", "Selection", "Substage"]
