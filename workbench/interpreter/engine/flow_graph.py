"""The shape of a region of several blocks: which blocks dominate which, and its loops."""

from collections import defaultdict
from collections.abc import Collection

from workbench.ir.model import Block


class FlowGraph:
    """The blocks that `entry` reaches, or those of them that lie `within` a part of the region."""

    def __init__(self, entry: Block, within: Collection[Block] | None = None) -> None:
        self.entry = entry
        self.predecessors: dict[Block, list[Block]] = defaultdict(list)
        finished, path, seen = list[Block](), [(entry, iter(entry.ops[-1].successors))], {entry}
        while path:
            block, successors = path[-1]
            if (to := next(successors, None)) is None:
                finished.append(path.pop()[0])
            elif within is None or to in within:
                self.predecessors[to].append(block)
                if to not in seen:
                    seen.add(to)
                    path.append((to, iter(to.ops[-1].successors)))
        self.order = {block: place for place, block in enumerate(reversed(finished))}
        """Reverse postorder: a branch goes to a later block unless it closes a loop."""
        self.dominator: dict[Block, Block] = {}
        """The immediate one. It is right if the graph `is_reducible`."""
        for block in list(self.order)[1:]:
            first, *others = self.entrances(block)
            for other in others:
                while not self.dominates(first, other):
                    first = self.dominator[first]
            self.dominator[block] = first

    def entrances(self, block: Block) -> list[Block]:
        """The block from which each forward branch to this one comes."""
        return [each for each in self.predecessors[block] if self.order[each] < self.order[block]]

    def latches(self, block: Block) -> list[Block]:
        """The blocks that branch back to this one."""
        return [each for each in self.predecessors[block] if self.order[each] >= self.order[block]]

    def dominates(self, first: Block, second: Block) -> bool:
        while self.order[second] > self.order[first]:
            second = self.dominator[second]
        return first is second

    @property
    def is_reducible(self) -> bool:
        """Whether each loop has one way in."""
        return all(self.dominates(b, latch) for b in self.order for latch in self.latches(b))

    def loop_of(self, header: Block) -> set[Block]:
        """The blocks of the loop that starts at `header`; none if no loop does."""
        pending = self.latches(header)
        body = {header} if pending else set()
        while pending:
            if (block := pending.pop()) not in body:
                body.add(block)
                pending += self.predecessors[block]
        return body
