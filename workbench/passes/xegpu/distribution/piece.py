"""One round of a layout on a value."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from workbench.layouts import Attribute, Layout, SliceAttribute
from workbench.layouts.ownership import Numbers
from workbench.layouts.xegpu import derived


@dataclass(frozen=True)
class Piece:
    """The part of a value that the subgroups hold in one round of a layout."""

    attribute: Attribute
    origin: Numbers
    shape: Numbers
    stretched: bool = False
    """Whether it is for a broadcast that repeats it."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.attribute, self.shape)

    @property
    def needs_slice(self) -> bool:
        """Whether upstream takes this layout only as a slice, as when owners outnumber elements."""
        return isinstance(derived.without_spare_owners(self.layout), SliceAttribute)

    def without(self, axes: Collection[int]) -> "Piece":
        kept = [axis for axis in range(len(self.shape)) if axis not in axes]
        origin, shape = (tuple(row[axis] for axis in kept) for row in (self.origin, self.shape))
        return Piece(derived.sliced(self.attribute, axes), origin, shape)

    def permuted(self, axes: Sequence[int]) -> "Piece":
        origin, shape = (tuple(row[axis] for axis in axes) for row in (self.origin, self.shape))
        return Piece(derived.permuted(self.attribute, axes), origin, shape)

    def plain(self) -> "Piece":
        """With tiles of 1 along the axes of size 1."""
        units = [axis for axis, size in enumerate(self.shape) if size == 1]
        return Piece(derived.with_unit_data(self.attribute, units), self.origin, self.shape)

    def whole_along(self, sizes: dict[int, int]) -> "Piece":
        """The same, but from 0 to `sizes[axis]` along those axes."""
        origin = tuple(0 if axis in sizes else at for axis, at in enumerate(self.origin))
        shape = tuple(sizes.get(axis, size) for axis, size in enumerate(self.shape))
        return Piece(self.attribute, origin, shape)
