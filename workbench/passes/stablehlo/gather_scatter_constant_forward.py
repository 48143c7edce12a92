"""A gather reads the updates that a chain of scatters wrote, without going through the scratch."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.ir.model import Op
from workbench.passes.stablehlo.editor import Editor
from workbench.passes.stablehlo.gathers import masked_entries, masked_gathers
from workbench.passes.stablehlo.last_writer import LastWriters
from workbench.passes.stablehlo.rewrite import MOST_ENTRIES, ScratchPass


@dataclass(frozen=True)
class GatherScatterConstantForward(ScratchPass):
    """Turns a gather of constant-index scatters into gathers of their updates, chosen by masks."""

    def rewrite(self, editor: Editor, writers: LastWriters) -> Iterator[tuple[Op, str]]:
        for op, link, access in writers.gathers():
            if link.obstacle:
                yield op, f"the scatter that it reads ends the chain: {link.obstacle}"
                continue
            read = link.scratch.resolve(link, access)
            if not read or masked_entries(read) > MOST_ENTRIES:
                yield op, "its index tables and masks would be too large"
                continue
            with editor.before(op):
                editor.replace(op.results[0], masked_gathers(editor, read))
