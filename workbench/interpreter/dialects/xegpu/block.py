"""XeGPU's block access, through `create_nd_tdesc`.

Workgroup and subgroup level differ only in how large the block is. At lane level the vector is
smaller than the block, and each lane gets its share.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.interpreter.dialects.xegpu import lanes
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.kernels import require_all_lanes, threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef, Place, as_index
from workbench.interpreter.numeric.values import expand, pick, rearrange, reshape, select, transpose
from workbench.ir.arrays import row_major
from workbench.ir.syntax import integers_in
from workbench.ir.types import VectorType, dtype_of
from workbench.ir.xegpu_types import TensorDescType, tensor_desc_type
from workbench.lowering.stage import Stage
from workbench.runs.lane_layouts import as_distributed


@dataclass(frozen=True, eq=False)
class BlockDesc:
    """The value of a block `tensor_desc`: the surface, and where the block starts in it."""

    surface: MemRef
    starts: tuple[Any, ...]

    def moved(self, offsets: Sequence[Any]) -> "BlockDesc":
        padded = [0] * (len(self.starts) - len(offsets)) + list(map(as_index, offsets))
        return BlockDesc(self.surface, tuple(map(sum, zip(self.starts, padded, strict=True))))

    def merged(self, mask: Any, other: "BlockDesc") -> "BlockDesc":
        pairs = zip(self.starts, other.starts, strict=True)
        starts = tuple(as_index(select(mask, *pair, 0)) for pair in pairs)
        return BlockDesc(select(mask, self.surface, other.surface, 0), starts)

    def shown(self) -> tuple[Any, int]:
        return np.stack(np.broadcast_arrays(*self.starts), -1), 1


@prepare("xegpu.create_nd_tdesc")
def create_nd_tdesc(op: Site) -> Meaning:
    kind = tensor_desc_type(op.type)
    dtype = dtype_of(kind.element)

    def run(*operands: Any) -> BlockDesc:
        (source,), offsets, sizes, strides = op.groups(operands)
        sizes = tuple(map(as_index, op.mixed("const_shape", sizes)))
        strides = tuple(map(as_index, op.mixed("const_strides", strides)))
        if isinstance(source, MemRef):
            sizes, strides = sizes or source.sizes, strides or source.strides
            surface = MemRef(source.address, source.offset, sizes, strides, dtype, kind.space)
        else:
            strides = strides or row_major(sizes)
            surface = MemRef(as_index(source), 0, sizes, strides, dtype, kind.space)
        return BlockDesc(surface, (0,) * len(sizes)).moved(op.mixed("const_offsets", offsets))

    return run


@define("xegpu.update_nd_offset")
def update_nd_offset(op: Site, desc: BlockDesc, *offsets: Any) -> BlockDesc:
    return desc.moved(op.mixed("const_offsets", offsets))


@prepare("xegpu.load_nd", effects=True)
def load_nd(op: Site) -> Meaning:
    kind, shape = tensor_desc_type(op.operand_types[0]), op.type.shape
    transposed = op.attributes.get("transpose") == (1, 0)
    share = LaneShare.of(op, kind, op.type, transposed, op.machine.stage)
    order = op.attributes.get("transpose", ())
    if sorted(order) != list(range(len(kind.shape))):  # MLIR warns, and ignores it
        order = range(len(kind.shape))
    if kind.count % math.prod(shape):
        op.unsupported("its result does not fit its descriptor")
    if share and not transposed and list(order) != sorted(order):
        op.unsupported("a lane can have its share of a transposed block only in two dimensions")

    def arranged(blocks: Any) -> Any:
        """The blocks of an array follow each other, on an axis of their own or along the first."""
        blocks = reshape(blocks, 3, (kind.number("array_length"), *kind.shape))
        blocks = transpose(blocks, (0, *(axis + 1 for axis in order)))
        if "packed" in op.attributes and len(kind.shape) == 2:
            count, rows, columns = np.shape(blocks)[-3:]
            groups = reshape(blocks, 3, (count, rows // shape[-1], shape[-1], columns))
            return reshape(transpose(groups, (0, 1, 3, 2)), 4, shape)
        return reshape(blocks, len(kind.shape) + 1, shape)

    def run(desc: BlockDesc, *offsets: Any) -> Any:
        desc = desc.moved(op.mixed("const_offsets", offsets))
        _check_rows(op, desc.surface)
        if share:
            return share.load(desc)
        return rearrange(op.load(block_place(desc, kind)), lambda a: arranged(_blocks(a, kind)))

    return run


@prepare("xegpu.store_nd", effects=True, carries=True)
def store_nd(op: Site) -> Meaning:
    type_, kind = op.operand_types[0], tensor_desc_type(op.operand_types[1])
    share = LaneShare.of(op, kind, type_, transposed=False, stage=op.machine.stage)

    def run(value: Any, desc: BlockDesc, *offsets: Any) -> None:
        desc = desc.moved(op.mixed("const_offsets", [op.defined(offset) for offset in offsets]))
        _check_rows(op, desc.surface)
        place = share.place(desc) if share else block_place(desc, kind)
        shape = (math.prod(type_.shape),) if share else place.shape
        op.store(place, rearrange(value, lambda a: reshape(a, len(type_.shape), shape)))

    return run


def _check_rows(op: Site, surface: MemRef) -> None:
    """The hardware has no inner stride, and would take the elements of a row for neighbours."""
    stride = surface.strides[-1]
    if type(stride) is int and stride == 1:
        return
    is_apart = np.not_equal(stride, 1) & (surface.sizes[-1] > 1)
    if (position := op.machine.find_first(is_apart, 0)) is not None:
        text = f"has the inner stride {pick(stride, position)}, but a block's rows are contiguous"
        op.machine.report(op.describe("undefined", text, position))


def _clipped(desc: BlockDesc, kind: TensorDescType) -> range:
    """The hardware checks the bounds of a 2-D surface. Dimensions before those are a batch."""
    checked = kind.options.get("boundary_check") != "false"
    return range(len(desc.starts) - min(len(kind.shape), 2), len(desc.starts) if checked else 0)


def block_place(desc: BlockDesc, kind: TensorDescType) -> Place:
    """The blocks of an array lie side by side, so together they are one wider block."""
    shape = (*kind.shape[:-1], kind.shape[-1] * kind.number("array_length"))
    place = desc.surface.block(desc.starts, shape, clip=_clipped(desc, kind))
    place.collective = True
    return place


def _blocks(wide: Any, kind: TensorDescType) -> Any:
    """As `[..., array length, rows, columns]`."""
    shape = (math.prod(kind.shape[:-1]), kind.number("array_length"), kind.shape[-1])
    return transpose(reshape(wide, len(kind.shape), shape), (1, 0, 2))


class LaneShare:
    """Which elements of the blocks each lane holds.

    A lane layout says so, where there is one. Otherwise it is as in SPV_INTEL_2d_block_io: a lane
    has neighbouring columns of a wide 2-D block, and every 16th element of a 1-D one.
    """

    def __init__(self, op: Site, kind: TensorDescType, type_: VectorType, transposed: bool) -> None:
        self._op, self._kind, self._shape, self._transposed = op, kind, type_.shape, transposed
        self._lanes = kind.count // math.prod(type_.shape)
        rows, columns = math.prod(kind.shape[:-1]), kind.shape[-1]
        rows, columns = (columns, rows) if transposed else (rows, columns)
        self._run, self._packing, self._whole_rows = 1, 1, False
        if "lane_data" in kind.options:
            across = integers_in(kind.options["lane_layout"])[-1]
            self._whole_rows = transposed and across == 1 and columns % self._lanes == 0
            self._run = 1 if self._whole_rows else integers_in(kind.options["lane_data"])[-1]
        elif len(kind.shape) > 1:
            self._run = max(columns // self._lanes, 1)
            packed = "packed" in op.attributes or op.attributes.get("pack_register")
            if packed and columns != self._lanes:  # one column is in the same order either way
                self._packing = math.gcd(rows, max(4 // dtype_of(type_).itemsize, 1))
        if not lanes.can_deal(rows // self._packing, columns, self._lanes, self._run):
            op.unsupported(f"its block cannot be dealt evenly to {self._lanes} lanes")
        wide = (*kind.shape[:-1], kind.shape[-1] * kind.number("array_length"))
        self.positions = [self._dealt(axis) for axis in np.indices(wide)]

    @classmethod
    def of(
        cls,
        op: Site,
        kind: TensorDescType,
        type_: VectorType,
        transposed: bool,
        stage: Stage | None = None,
    ) -> "LaneShare | None":
        """`None` above lane level. With `stage`, a wide block inherits its lane layout."""
        sharers = kind.count // math.prod(type_.shape)
        if sharers <= 1:
            return None
        if stage and kind.shape[0 if transposed else -1] > sharers:
            kind = as_distributed(stage, op.ir, kind)
        return cls(op, kind, type_, transposed)

    def _dealt(self, wide: Any) -> Any:
        """As `[..., lanes, share]`."""
        blocks, packing = _blocks(wide, self._kind), self._packing
        if self._whole_rows:
            count, rows, columns = np.shape(blocks)[-3:]
            rounds = reshape(blocks, 3, (count * rows // self._lanes, self._lanes, columns))
        else:
            blocks = transpose(blocks, (0, 2, 1)) if self._transposed else blocks
            rows, columns = np.shape(blocks)[-2:]
            if packing > 1:  # a column's neighbouring rows make one 32-bit word
                words = transpose(reshape(blocks, 2, (-1, packing, columns)), (0, 2, 1))
                blocks = reshape(words, 3, (rows // packing, columns * packing))
            rounds = lanes.dealt(blocks, self._lanes, self._run * packing)
        return reshape(transpose(rounds, (1, 0, 2)), 3, (self._lanes, math.prod(self._shape)))

    def place(self, desc: BlockDesc) -> Place:
        if threads_of(self._op).launch.lanes == self._lanes:
            require_all_lanes(self._op, desc.surface.address, desc.surface.offset, *desc.starts)
        lane = threads_of(self._op).lane_id % self._lanes
        indices = [expand(start, 1) for start in desc.starts]
        for dim, positions in enumerate(self.positions, len(indices) - len(self.positions)):
            indices[dim] = indices[dim] + positions[lane]
        place = desc.surface.at(indices, 1, _clipped(desc, self._kind))
        place.collective = True
        return place

    def load(self, desc: BlockDesc) -> Any:
        """One load for the whole subgroup where that gives the same, since it is much faster."""
        op, common = self._op, self._common(desc)
        whole = common and block_place(common, self._kind)
        if not whole or whole.outside is not None:
            return rearrange(op.load(self.place(desc)), lambda a: reshape(a, 1, self._shape))

        def shares(wide: Any) -> Any:
            dealt = self._dealt(wide)
            lead = np.shape(dealt)[:-3]  # without the batch's own axis of lanes, which is 1
            return dealt.reshape(*lead, self._lanes, *self._shape)

        return rearrange(op.load(whole), shares)

    def _common(self, desc: BlockDesc) -> BlockDesc | None:
        """The descriptor that all lanes of each subgroup agree on, if they do and all run."""
        machine, surface = self._op.machine, desc.surface
        if machine.keeps_order() or threads_of(self._op).shape[-1] != self._lanes:
            return None
        fields = (surface.address, surface.offset, *surface.sizes, *surface.strides, *desc.starts)
        numbers: list[Any] = [*fields, 0 if machine.mask is None else machine.mask]
        varying = [number for number in numbers if np.ndim(number) and number.shape[-1] > 1]
        if any((number != number[..., :1]).any() for number in varying):
            return None
        allocation = machine.memory.owner(int(np.max(surface.address)))
        if not allocation or not allocation.shared or any(n is machine.mask for n in varying):
            return None
        address, offset, *rest = (n[..., :1] if np.ndim(n) else n for n in fields)
        rank = len(desc.starts)
        sizes, strides, starts = (tuple(rest[at : at + rank]) for at in (0, rank, 2 * rank))
        surface = replace(surface, address=address, offset=offset, sizes=sizes, strides=strides)
        return BlockDesc(surface, starts)
