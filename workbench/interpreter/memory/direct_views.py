"""Short cuts to a buffer's elements, for the host's loads and stores of one at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.interpreter.memory.allocations import Allocation


@dataclass(eq=False, slots=True)
class DirectViews:
    """Views of an allocation, which shuts them when it is freed or changes how it holds its data.

    To index one that is shut raises, as does an index past its end or a write to a constant.
    """

    allocation: Allocation | None = None
    base: int = 0
    dtype: Any = None
    array: Any = None
    elements: Any = None
    """As `array`, but it gives integers and booleans as Python's."""
    notes: Any = None
    """Which elements are undefined; `None` if none is."""

    @classmethod
    def onto(cls, allocation: Allocation, array: Any, notes: Any) -> DirectViews:
        array.flags.writeable = not allocation.constant
        elements = array.data if array.dtype.kind in "ib" else array
        notes = None if notes is None else notes.data
        return cls(allocation, allocation.base, array.dtype, array, elements, notes)

    def written(self, index: Any) -> None:
        assert self.allocation
        self.notes[index] = 0
        self.allocation.note_written(1)

    def shut(self) -> None:
        self.allocation = self.dtype = self.array = self.elements = self.notes = None


SHUT = DirectViews()
