"""`#xegpu.layout` and `#xegpu.slice` as validated, immutable data. `str` is MLIR's spelling."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from math import prod

from workbench.errors import WorkbenchError
from workbench.layouts.ownership import Numbers

_LARGEST_NUMBER = 2**31 - 1


class _Distribution(ABC):
    """What a layout and a slice share: each keeps some axes of one plain layout, its `root`."""

    @property
    @abstractmethod
    def root(self) -> LayoutAttribute: ...

    @property
    @abstractmethod
    def axes(self) -> Numbers:
        """For each axis of the value, the axis of `root` that it is."""

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def subgroups(self) -> int:
        return prod(self.root.sg_layout or ())

    @property
    def lanes(self) -> int:
        return prod(self.root.lane_layout or ())

    def effective(self, field: str) -> Numbers | None:
        """That field of `root`, such as `sg_data`, along the axes that are kept."""
        numbers = getattr(self.root, field)
        return None if numbers is None else tuple(numbers[axis] for axis in self.axes)


@dataclass(frozen=True, repr=False)
class LayoutAttribute(_Distribution):
    sg_layout: Numbers | None = None
    sg_data: Numbers | None = None
    inst_data: Numbers | None = None
    lane_layout: Numbers | None = None
    lane_data: Numbers | None = None
    order: Numbers | None = None
    """The axes, fastest first, along which subgroups and lanes are numbered."""

    def __post_init__(self) -> None:
        given = self.given()
        if not (self.sg_layout or self.inst_data or self.lane_layout):
            raise WorkbenchError(
                "A layout needs at least one of sg_layout, inst_data, lane_layout."
            )
        for data, grid in (("sg_data", "sg_layout"), ("lane_data", "lane_layout")):
            if data in given and grid not in given:
                raise WorkbenchError(f"A layout with {data} needs {grid} too.")
        if len({len(numbers) for numbers in given.values()}) > 1:
            ranks = ", ".join(f"{name} has {len(numbers)}" for name, numbers in given.items())
            raise WorkbenchError(f"All fields of a layout need as many entries, but {ranks}.")
        order = given.pop("order", None)
        for name, numbers in given.items():
            if min(numbers) < 1 or prod(numbers) > _LARGEST_NUMBER:
                raise WorkbenchError(
                    f"{name} = {list(numbers)} needs positive entries whose product fits 32 bits."
                )
        if order and not (self.sg_layout or self.lane_layout):
            raise WorkbenchError("A layout with order needs sg_layout or lane_layout too.")
        if order and sorted(order) != list(self.axes):
            raise WorkbenchError(
                f"order = {list(order)} must name each axis from 0 to {self.rank - 1} once."
            )

    def given(self) -> dict[str, Numbers]:
        """The fields that are present, in MLIR's order."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: numbers for name, numbers in values.items() if numbers is not None}

    @property
    def root(self) -> LayoutAttribute:
        return self

    @property
    def axes(self) -> Numbers:
        return tuple(range(len(self.sg_layout or self.inst_data or self.lane_layout or ())))

    @property
    def fastest_first(self) -> Numbers:
        """`order`, or its default: the last axis is the fastest."""
        return self.order or self.axes[::-1]

    def __repr__(self) -> str:
        body = ", ".join(f"{name} = {list(numbers)}" for name, numbers in self.given().items())
        return f"#xegpu.layout<{body}>"


@dataclass(frozen=True, repr=False)
class SliceAttribute(_Distribution):
    """The parent without the axes `dims`. Owners that differ only along those share their cells."""

    parent: Attribute
    dims: Numbers

    def __post_init__(self) -> None:
        rank = self.parent.rank
        if len(set(self.dims)) < len(self.dims) or not set(self.dims) <= set(range(rank)):
            raise WorkbenchError(
                f"dims = {list(self.dims)} must name different axes of the slice's parent, "
                f"which has rank {rank}: {self.parent}"
            )

    @property
    def root(self) -> LayoutAttribute:
        return self.parent.root

    @property
    def axes(self) -> Numbers:
        return tuple(axis for at, axis in enumerate(self.parent.axes) if at not in self.dims)

    def __repr__(self) -> str:
        return f"#xegpu.slice<{self.parent}, dims = {list(self.dims)}>"


Attribute = LayoutAttribute | SliceAttribute
