"""A gather need not wait for scatters that write nothing that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.ir.model import Op
from workbench.passes.stablehlo.editor import Editor
from workbench.passes.stablehlo.last_writer import LastWriters
from workbench.passes.stablehlo.rewrite import ScratchPass


@dataclass(frozen=True)
class GatherSkipDisjointScatter(ScratchPass):
    """Makes a gather that reads nothing that a scatter writes read that scatter's input."""

    def rewrite(self, editor: Editor, writers: LastWriters) -> Iterator[tuple[Op, str]]:
        for op, link, access in writers.gathers():
            latest = link.scratch.links[link.scratch.writers(link, access).max()]
            if latest is link:
                yield op, "it reads a position that the scatter before it writes"
            else:
                editor.redirect(link.value, editor[latest.value], [(op, 0)])
