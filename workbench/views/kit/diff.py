"""Two texts of IR as one listing of their changes."""

from dataclasses import dataclass
from typing import Any

from workbench.ir.changes import changes
from workbench.views.blocks import ViewBlock


@dataclass
class Diff(ViewBlock):
    front = "code"
    before: str
    after: str

    def data(self) -> dict[str, Any]:
        hunks = changes(self.before, self.after)
        return {"front": self.front, "text": self.after, "before": self.before, "hunks": hunks}
