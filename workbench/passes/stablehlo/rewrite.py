"""What the scratch passes have in common: analyse, edit, and go again while there is more."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from workbench.ir.bindings import Build
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.model import Op
from workbench.passes.base import Pass
from workbench.passes.stablehlo.editor import Editor
from workbench.passes.stablehlo.last_writer import LastWriters

MOST_ENTRIES = 2**20
"""Of new tables for one read."""


@dataclass(frozen=True)
class ScratchPass(Pass):
    build: ClassVar[Build] = "jaxlib"
    folded_only: ClassVar[bool] = True

    @abstractmethod
    def rewrite(self, editor: Editor, writers: LastWriters) -> Iterator[tuple[Op, str]]:
        """Makes its edits, and yields each op that it leaves alone with the reason."""

    def run(self, module: Any) -> list[Diagnostic]:
        first: set[Diagnostic] | None = None
        while True:
            editor = Editor(module)
            writers = LastWriters(editor.module, self.folded_only)
            reasons = dict(self.rewrite(editor, writers)) | writers.unseen
            left = filter(reasons.__contains__, writers.ops)
            remarks = [editor.remark(op, f"left alone: {reasons[op]}") for op in left]
            first = set(remarks) if first is None else first
            if not editor.changed:
                # What an earlier round made or moved was not left alone.
                return [remark for remark in remarks if remark in first]
            editor.sweep()
