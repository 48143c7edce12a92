"""A chain of scatters that is read whole becomes gathers of its updates."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.ir.model import Op
from workbench.passes.stablehlo.accesses import ScratchAccess
from workbench.passes.stablehlo.constants import is_constant
from workbench.passes.stablehlo.editor import Editor
from workbench.passes.stablehlo.gathers import masked_entries, masked_gathers
from workbench.passes.stablehlo.last_writer import LastWriters, Link
from workbench.passes.stablehlo.rewrite import MOST_ENTRIES, ScratchPass


@dataclass(frozen=True)
class ScatterChainConstantToGather(ScratchPass):
    """Turns constant-index scatters that are read any other way into gathers chosen by masks."""

    def rewrite(self, editor: Editor, writers: LastWriters) -> Iterator[tuple[Op, str]]:
        gathers = {op for op, _, _ in writers.gathers()}
        # A link that was rewritten is the input of those above it, or the IR would grow squared.
        bases: dict[Link | None, Link] = {}
        for link in writers.links.values():
            if link.obstacle:
                yield link.op, link.obstacle
                continue
            base = bases[link] = bases.get(link.parent, link.base)
            uses = [
                (op, index)
                for op, index in writers.uses[link.value]
                if not (op in gathers and index == 0) and not writers.continues(op, index)
            ]
            if not uses:
                continue
            if link.parent is link.base and not is_constant(link.base.value):
                yield link.op, "alone, it updates in place; a select would read its whole input"
                continue
            read = link.scratch.resolve(link, ScratchAccess.whole(link.scratch.shape), base)
            if not read or masked_entries(read) > MOST_ENTRIES:
                yield link.op, "its index tables and masks would be too large"
                continue
            with editor.before(link.op):
                editor.replace(link.value, masked_gathers(editor, read), uses)
            bases[link] = link
