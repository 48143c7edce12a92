"""What a family of layouts brings. Each folder here defines `FAMILY` in its `family.py`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from re import Pattern
from typing import NamedTuple

from workbench.ir.model import Op, Value
from workbench.layouts.ownership import Numbers, Ownership

ShapeGiven = Sequence[int] | int | str | None


class Written(NamedTuple):
    """A layout as the IR has it: text that `wb.layout` reads, and the shape that it applies to."""

    text: str
    shape: Numbers | None


class LayoutFamily(ABC):
    opening: Pattern[str]
    """Matches the start of one of its attributes, up to and with the `<`."""
    is_spelled = True
    """Whether IR writes its layouts out. If not, there are only values and ops to click."""

    @abstractmethod
    def read(self, text: str, shape: ShapeGiven) -> Ownership:
        """The layout that the text spells. With no shape, it takes its own."""

    @abstractmethod
    def of_value(self, value: Value, module: Op) -> Written | None:
        """The layout that a value of the module has, if it has one of this family."""

    def on_line(self, attribute: str, before: str, op: Op | None) -> Written:
        """An attribute with the shape that it applies to, told by the text before it on its line
        and by the op there."""
        return Written(attribute, None)

    def converted_by(self, op: Op) -> tuple[Written, Written] | None:
        """For an op that moves a value from one layout to another, those two."""
        return None

    def is_in(self, text: str) -> bool:
        """Whether the text of a stage or of a layout has any of this family."""
        return bool(self.opening.search(text))
