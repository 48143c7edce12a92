"""The layouts that spread a tensor over warps, lanes and registers."""

from collections.abc import Callable
from typing import NamedTuple

from workbench.errors import WorkbenchError
from workbench.layouts.linear import LinearOwnership
from workbench.layouts.ownership import Level, Numbers
from workbench.layouts.triton.encoding import Encoding
from workbench.layouts.triton.tiling import Tiling, cluster_of

_FIELDS: dict[Level, str] = {"register": "register", "lane": "lane", "subgroup": "warp"}
_WAVE = 64


class _Operand(NamedTuple):
    """The A or B of a matrix product."""

    order: Numbers
    """Its axes: the one that is summed over, the other one, then that of a batch."""
    width: int
    """How many neighbours along the summed axis one lane holds."""


def distribute(encoding: Encoding, shape: Numbers) -> LinearOwnership:
    """The layout on a shape of its rank."""
    if encoding.kind == "slice":
        return _slice(encoding, shape)
    operand = _operand_of(encoding) if encoding.kind == "dot_op" else None
    base = encoding.parent if operand else encoding
    cluster = cluster_of(base, len(shape))
    if operand:
        cluster.clip([1 if axis == operand.order[0] else n for axis, n in enumerate(shape)])
    cluster.clip(shape)
    own = tuple(size // parts for size, parts in zip(shape, cluster.covered, strict=True))
    tiling = _TILINGS[base.kind](base, own, operand)
    tiling.clip(own)
    for parts in cluster.bases["block"]:
        tiling.bases["block"].append(tuple(map(int.__mul__, parts, own)))
    return _ownership(encoding, shape, dict(tiling.bases))


def natural_shape(encoding: Encoding) -> Numbers:
    """What all warps together cover with one tile each."""
    if encoding.kind == "slice":
        whole, axis = natural_shape(encoding.parent), encoding.get("dim")
        if axis not in range(len(whole)) or len(whole) == 1:
            raise WorkbenchError(f"dim = {axis} is no axis that can be sliced off its parent.")
        return whole[:axis] + whole[axis + 1 :]
    operand = _operand_of(encoding) if encoding.kind == "dot_op" else None
    base = encoding.parent if operand else encoding
    ones = (1,) * _rank_of(base)
    covered = _TILINGS[base.kind](base, ones, operand).covered
    return tuple(map(int.__mul__, covered, cluster_of(base, len(ones)).covered))


def _rank_of(encoding: Encoding) -> int:
    if encoding.kind not in _TILINGS:
        raise WorkbenchError(f"#ttg.{encoding.kind} is not a layout of registers that is modelled.")
    if encoding.kind.endswith("linear"):
        return max((len(b) for name in _FIELDS.values() for b in encoding.bases(name)), default=1)
    rank = len(encoding.sizes("warpsPerCTA"))
    if encoding.kind != "blocked" and rank not in (2, 3):
        raise WorkbenchError(f"#ttg.{encoding.kind} has 2 or 3 axes, not {rank}.")
    return rank


def _ownership(
    encoding: Encoding,
    shape: Numbers,
    bases: dict[Level, list[Numbers]],
    parent: LinearOwnership | None = None,
) -> LinearOwnership:
    kept: dict[Level, tuple[Numbers, ...]] = {
        level: tuple(bases.get(level, ())) for level in _FIELDS
    }
    if encoding.kind in (
        "blocked",
        "slice",
    ):  # an instruction's tile may repeat a cell; these do not
        kept["register"] = tuple(filter(any, kept["register"]))
    if bases.get("block"):
        kept["block"] = tuple(bases["block"])
    return LinearOwnership(encoding.text, shape, kept, parent, encoding.get("dim", 0))


def _slice(encoding: Encoding, shape: Numbers) -> LinearOwnership:
    axis, parent = encoding.get("dim"), encoding.parent
    flat = distribute(parent, (*shape[:axis], 1, *shape[axis:]))
    bases = {level: [b[:axis] + b[axis + 1 :] for b in each] for level, each in flat.bases.items()}
    whole = distribute(parent, (*shape[:axis], natural_shape(parent)[axis], *shape[axis:]))
    return _ownership(encoding, shape, bases, whole)


def _operand_of(encoding: Encoding) -> _Operand:
    rank, index = _rank_of(encoding.parent), encoding.get("opIdx")
    if index not in (0, 1) or rank < 2:
        raise WorkbenchError("#ttg.dot_op needs opIdx 0 or 1, and a parent of two or more axes.")
    order = (rank - 1 - index, rank - 2 + index, *reversed(range(rank - 2)))
    return _Operand(order, 1 if encoding.parent.kind == "blocked" else encoding.size("kWidth"))


def _blocked(encoding: Encoding, shape: Numbers, operand: _Operand | None) -> Tiling:
    """As an operand, each lane holds the whole of the summed axis."""
    tiling, order = Tiling(len(shape)), encoding.order
    if len(order) != len(shape):
        raise WorkbenchError(f"order of #ttg.blocked must have {len(shape)} entries.")
    summed = operand.order[0] if operand else None
    own = encoding.sizes("sizePerThread", len(shape))
    tiling.lay_grid(
        "register", tuple(shape[a] if a == summed else n for a, n in enumerate(own)), order
    )
    tiling.lay_grid("lane", encoding.sizes("threadsPerWarp", len(shape)), order, summed)
    tiling.lay_grid("subgroup", encoding.sizes("warpsPerCTA"), order, summed)
    tiling.repeat("register", shape, order)
    return tiling


def _nvidia_mma(encoding: Encoding, shape: Numbers, operand: _Operand | None) -> Tiling:
    """Four lanes lie along each of eight rows, as in the fragments of PTX's `mma` and `wgmma`."""
    version, rank = encoding.get("versionMajor"), len(shape)
    instruction = encoding.get("instrShape")
    if version not in (2, 3) or not isinstance(instruction, tuple) or len(instruction) < 2:
        raise WorkbenchError("#ttg.nvidia_mma needs versionMajor 2 or 3, and an instrShape.")
    rows, columns = instruction[:2] if version == 3 else instruction[-2:]
    row_major = tuple(reversed(range(rank)))
    order, width = operand or (row_major, 2)
    if operand:
        rows, columns = rows if order[0] == rank - 1 else 8, width * rows // 2
    tiling, (inner, outer) = Tiling(rank), order[:2]
    tiling.lay("register", inner, width)
    tiling.lay("lane", inner, 4)
    tiling.lay("lane", outer, 8)
    tiling.lay("register", outer, rows // 8)
    tiling.lay("register", inner, columns // (4 * width))
    warp_order = (rank - 2, rank - 1, *row_major[2:]) if version == 3 else row_major
    tiling.lay_grid("subgroup", encoding.sizes("warpsPerCTA"), warp_order, operand and inner)
    tiling.repeat("register", shape, order)
    return tiling


def _amd_mfma(encoding: Encoding, shape: Numbers, operand: _Operand | None) -> Tiling:
    """The lanes of a wave run along one side of the instruction's tile, then along the other."""
    rank, warps = len(shape), encoding.sizes("warpsPerCTA")
    tiles = encoding.sizes("tilesPerWarp", rank, (1,) * rank)
    rows, columns = rank - 2, rank - 1
    sides = dict(zip((rows, columns), encoding.sizes("instrShape"), strict=False))
    tiling = Tiling(rank)
    if operand:
        (inner, outer), width = operand.order[:2], operand.width
    else:
        inner, outer = (columns, rows) if encoding.get("isTransposed") else (rows, columns)
        width = 1 if encoding.get("elementBitWidth", 32) == 64 else 4
    tiling.lay("register", inner, width)
    tiling.lay("lane", outer, sides[outer])
    tiling.lay("lane", inner, _WAVE // sides[outer])
    depth = max(shape[inner], width * _WAVE // min(sides.values())) if operand else sides[inner]
    tiling.repeat("register", [depth] * rank, [inner])
    for axis in (columns, rows):
        if operand and axis == inner:
            tiling.share("subgroup", warps[axis])
        else:
            tiling.lay("register", axis, tiles[axis])
            tiling.lay("subgroup", axis, warps[axis])
            tiling.repeat("register", shape, [axis])
    tiling.lay_grid("subgroup", warps, range(rank - 2))
    tiling.repeat("register", shape, range(rank - 2))
    return tiling


def _linear(encoding: Encoding, shape: Numbers, operand: _Operand | None) -> Tiling:
    tiling = Tiling(len(shape))
    for level, name in _FIELDS.items():
        tiling.take(level, encoding.bases(name))
    tiling.take("block", encoding.bases("block"))
    moved = (axis for basis in tiling.bases["register"] for axis, n in enumerate(basis) if n)
    tiling.repeat("register", shape, [*moved, *reversed(range(len(shape)))])
    return tiling


_TILINGS: dict[str, Callable[[Encoding, Numbers, _Operand | None], Tiling]] = {
    "blocked": _blocked,
    "nvidia_mma": _nvidia_mma,
    "amd_mfma": _amd_mfma,
    "linear": _linear,
    "generic_linear": _linear,
}
