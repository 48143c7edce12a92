"""The tensors that the iterations of an `scf.forall` fill together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from workbench.interpreter.dialects.tensor.slices import Box, Slice
from workbench.interpreter.engine.definitions import DEFINITIONS, Meaning, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import guard_meaning
from workbench.interpreter.memory.access_faults import name_element
from workbench.interpreter.memory.conflicts import conflict_text
from workbench.interpreter.numeric.values import bits, rank_of, select, split
from workbench.ir.model import Value


@dataclass
class SharedOutput:
    """One result of a loop that is running."""

    loop: Site
    tensor: Any
    iteration: tuple[Any, ...] = ()
    """The counters of the running iteration."""
    _inserts: list[tuple[Site, tuple[Any, ...]]] = field(default_factory=list)
    _writers: Any = None
    """For each element, the number of the last insert into it, from 1."""

    def check_insert(self, op: Site, part: Slice, box: Box, source: Any) -> None:
        """Reports a race if `source` would change what another iteration has inserted."""
        if self._writers is None:
            self._writers = np.zeros(part.shape, np.int32)
        if (writers := self._writers[..., *box]).any():
            old, new = split(self.tensor)[0][..., *box], split(source)[0]
            lead = np.shape(new)[: np.ndim(new) - rank_of(op.operand_types[0])]
            changes = bits(old) != bits(np.reshape(new, (*lead, *part.sizes)))
            for number in np.unique(writers[writers > 0]):
                self._report(op, box, changes & (writers == number), *self._inserts[number - 1])
        self._inserts.append((op, self.iteration))
        writers[...] = len(self._inserts)

    def _report(self, op: Site, box: Box, changes: Any, other: Site, counters: Any) -> None:
        position = op.machine.find_first(changes, len(box))
        if counters is self.iteration or position is None:
            return
        pairs = zip(box, position[len(position) - len(box) :], strict=True)
        element = tuple(each.start + at * each.step for each, at in pairs)
        text = conflict_text(
            self.loop,
            f"writes {name_element(element)} of {op.ir.operands[1].name}",
            f"{other.name} at line {other.line} writes",
            *(tuple(int(np.max(n)) for n in each) for each in (self.iteration, counters)),
        )
        op.machine.report(op.describe("race", text, position, other=other.actor(position)))


class SharedOutputs(dict[Value, SharedOutput]):
    """What each running `scf.forall` will return, by its block argument."""


def _as_insert_slice(op: Site) -> Site:
    return Site(replace(op.ir, name="tensor.insert_slice", results=[op.ir.operands[1]]), op.machine)


def prepare_insertion(op: Site) -> Meaning:
    """Makes the meaning of the `tensor.insert_slice` that has the same operands as `op`."""
    site, definition = _as_insert_slice(op), DEFINITIONS["tensor.insert_slice"]
    return guard_meaning(site, definition, definition.prepare(site))


@prepare("tensor.parallel_insert_slice", effects=True, carries=True)
def parallel_insert_slice(op: Site) -> Meaning:
    """Inserts into what the loop will return, which the loop keeps under its block argument."""
    target, outputs = op.ir.operands[1], op.machine.state(SharedOutputs)
    as_value, insert = _as_insert_slice(op), prepare_insertion(op)

    def run(source: Any, _: Any, *position: Any) -> None:
        output, mask = outputs[target], op.machine.mask
        operands = (source, output.tensor, *position)
        if (part := Slice(as_value, output.tensor, operands)).box is not None:
            output.check_insert(op, part, part.box, source)
        inserted, rank = insert(*operands), rank_of(target.type)
        output.tensor = inserted if mask is None else select(mask, inserted, output.tensor, rank)

    return run
