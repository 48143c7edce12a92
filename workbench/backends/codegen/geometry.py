"""The shape of a launch, and the ids of one instance in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from workbench.backends.codegen.emit import Index, Scalar, binary, compare, integer, known, select
from workbench.backends.codegen.flow import Point, unravel
from workbench.backends.codegen.subgroup_ranges import require_ids_only_in_ranges
from workbench.backends.codegen.tiles import count_of
from workbench.ir.model import Op
from workbench.ir.types import TensorType, VectorType
from workbench.runs.entry import callee_of, ops_run_by
from workbench.runs.launch import Launch

_PLENTY = 2**20
_BULK_OPS = ("linalg.", "memref.copy", "scf.parallel", "scf.forall", "affine.parallel")


@dataclass(frozen=True)
class Geometry:
    """A kernel runs once for each instance: a workgroup, subgroup or lane, by its level."""

    launch: Launch
    """Its level and lanes count; its sizes do not, since a host may compute those."""
    grid: tuple[Index, ...]
    block: tuple[Index, ...]
    work: int
    """The most elements that one op handles, from which the size of a team is chosen."""

    @property
    def lanes(self) -> Scalar:
        """In one workgroup."""
        return count_of(self.block) * (self.launch.lanes if self.launch.thread_is_subgroup else 1)

    @property
    def subgroups(self) -> Scalar:
        return (self.lanes + (self.launch.lanes - 1)) // self.launch.lanes

    @property
    def instances(self) -> Scalar:
        """In one workgroup."""
        if self.launch.level == "workgroup":
            return integer(1)
        return self.subgroups if self.launch.level == "subgroup" else self.lanes


def geometry_of(
    launch: Launch, kernel: Op, grid: Sequence[Index], block: Sequence[Index]
) -> Geometry:
    if launch.has_subgroup_ranges:
        require_ids_only_in_ranges(callee_of(kernel) or kernel)
    work = 1
    for op in (kernel, *ops_run_by(callee_of(kernel) or kernel)):
        if op.name.startswith(_BULK_OPS):
            work = _PLENTY
        for value in op.results:
            if isinstance(value.type, VectorType | TensorType):
                work = max(work, prod(size or _PLENTY for size in value.type.shape or ()))
    return Geometry(launch, tuple(grid), tuple(known(size) or size for size in block), work)


@dataclass(frozen=True)
class Position:
    """Where in a launch the code being written runs."""

    geometry: Geometry
    workgroup: Scalar
    instance: Scalar
    first_subgroup: int = 0
    """Of the `sg_id_range` that workgroup-level code is in."""

    @property
    def _first_lane(self) -> Scalar:
        launch = self.geometry.launch
        if launch.level == "workgroup":
            return integer(self.first_subgroup * launch.lanes)
        return self.instance * (launch.lanes if launch.level == "subgroup" else 1)

    @property
    def subgroup(self) -> Scalar:
        return self._first_lane // self.geometry.launch.lanes

    @property
    def lane(self) -> Scalar:
        return self._first_lane % self.geometry.launch.lanes

    @property
    def block_id(self) -> Point:
        return unravel(self.workgroup, self.geometry.grid[::-1])[::-1]

    @property
    def thread_id(self) -> Point:
        thread = self.subgroup if self.geometry.launch.thread_is_subgroup else self._first_lane
        return unravel(thread, self.geometry.block[::-1])[::-1]

    @property
    def lanes_present(self) -> Scalar:
        """The instances in this subgroup: the last of a workgroup may be partial."""
        size, lanes = self.geometry.launch.lanes, self.geometry.lanes
        if self.geometry.launch.level != "lane":
            return integer(1)
        if (lanes % size).known == 0:
            return integer(size)
        rest = lanes - self.subgroup * size
        return select(compare("slt", rest, size), rest, size)

    @property
    def every_lane(self) -> Scalar:
        """A bit for each that is present."""
        return lowest_bits(self.lanes_present)


def lowest_bits(count: Scalar) -> Scalar:
    if count.known is not None:
        return integer(2 ** min(max(count.known, 0), 64) - 1)
    return select(compare("ult", count, 64), binary("shl", 1, count) - 1, -1)


def has_bit(bits: Scalar, position: Scalar) -> Scalar:
    return compare("ne", binary("lshr", bits, position) & 1, 0)
