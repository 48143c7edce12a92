"""The layouts that place a tensor in shared memory."""

import re
from collections.abc import Callable

from workbench.errors import WorkbenchError
from workbench.layouts.ownership import Numbers
from workbench.layouts.shared_memory import SharedPlacement
from workbench.layouts.triton.encoding import Encoding
from workbench.layouts.triton.tiling import Tiling, cluster_of

_USUAL_BITS = 16
_WIDEST_BOX = 256
"""A tensor copy moves at most this many elements along an axis."""
_SWIZZLED_ROWS = 8


def place(encoding: Encoding, shape: Numbers, element: str | None) -> SharedPlacement:
    """The layout on a shape of its rank, in one thread block."""
    parts = cluster_of(encoding, len(shape)).covered
    shape = tuple(max(size // count, 1) for size, count in zip(shape, parts, strict=True))
    tiling = SHARED_TILINGS[encoding.kind](encoding, shape)
    tiling.clip(shape)
    written = re.match(r"[a-z]+(\d+)", element or "")
    bits = int(written[1]) if written else 64 if element else _USUAL_BITS
    if encoding.kind == "nvmma_shared":
        bits = encoding.size("elementBitWidth")
    padding = tuple(
        (int(a), int(b)) for a, b in re.findall(r"([1-9]\d*) ?: ?\+(\d+)", encoding.text)
    )
    text = encoding.text
    if element:
        sizes = "x".join(str(size * count) for size, count in zip(shape, parts, strict=True))
        text = f"!ttg.memdesc<{sizes}x{element}, {text}, #smem>"
    return SharedPlacement(text, shape, tuple(tiling.bases["offset"]), max(bits, 8), padding)


def natural_shared_shape(encoding: Encoding) -> Numbers:
    """The smallest shape that shows the whole pattern."""
    if encoding.kind == "nvmma_shared":
        row = max(encoding.get("swizzlingByteWidth"), 16) * 8 // encoding.size("elementBitWidth")
        shape = (*[1] * (encoding.get("rank", 2) - 2), _SWIZZLED_ROWS, row)[
            -encoding.get("rank", 2) :
        ]
        return shape[::-1] if encoding.get("transposed") else shape
    if bases := encoding.bases("offset"):
        return tuple(_spelled_out(encoding, (1,) * len(bases[0])).covered)
    if encoding.kind == "padded_shared":
        return encoding.sizes("shape")
    phases = encoding.size("maxPhase")
    sizes = (max(encoding.size("vec") * phases, 8), max(encoding.size("perPhase") * phases, 8))
    along = dict(zip(encoding.order, sizes, strict=False))
    return tuple(along.get(axis, 1) for axis in range(len(encoding.order)))


def _swizzle(tiling: Tiling, column_axis: int, shift_of: Callable[[int], int], first: int) -> None:
    """From the basis `first` on, which is that of row 1, shifts each row's columns."""
    bases = tiling.bases["offset"]
    for bit, basis in enumerate(bases[first:]):
        shifted = list(basis)
        shifted[column_axis] ^= shift_of(1 << bit)
        bases[first + bit] = tuple(shifted)


def _swizzled(encoding: Encoding, shape: Numbers) -> Tiling:
    """Groups of `vec` neighbours change places by exclusive or with the row's phase."""
    vec, per_phase, phases = map(encoding.size, ("vec", "perPhase", "maxPhase"))
    tiling, order = Tiling(len(shape)), encoding.order

    def shift_of(row: int) -> int:
        turn = row // (per_phase * phases) if encoding.kind == "amd_rotating_shared" else 0
        return vec * ((row // per_phase ^ turn) % phases)

    tiling.repeat("offset", shape, order[:2])
    _swizzle(tiling, order[0], shift_of, shape[order[0]].bit_length() - 1)
    tiling.repeat("offset", shape, order[2:])
    return tiling


def _nvmma(encoding: Encoding, shape: Numbers) -> Tiling:
    """Strips as wide as the swizzle, in which groups of 16 bytes change places every 128 bytes."""
    swizzle, bits = encoding.get("swizzlingByteWidth"), encoding.size("elementBitWidth")
    if swizzle not in (0, 32, 64, 128):
        raise WorkbenchError("swizzlingByteWidth of #ttg.nvmma_shared is 0, 32, 64 or 128.")
    if encoding.get("fp4Padded", False):
        raise WorkbenchError("#ttg.nvmma_shared with fp4Padded is not modelled.")
    rank, tiling = len(shape), Tiling(len(shape))
    order = list(reversed(range(rank)))
    if encoding.get("transposed"):
        if rank > 2:
            raise WorkbenchError("A transposed #ttg.nvmma_shared is modelled for two axes only.")
        order.reverse()
    box = [min(size, _WIDEST_BOX) for size in shape]
    box[order[0]] = swizzle * 8 // bits or box[order[0]]
    tiling.repeat("offset", box, order)
    if swizzle:

        def shift_of(row: int) -> int:
            return int(128 // bits * (row * swizzle // 128 % (swizzle // 16)))

        _swizzle(tiling, order[0], shift_of, box[order[0]].bit_length() - 1)
    tiling.repeat("offset", shape, range(rank) if swizzle else order)
    return tiling


def _spelled_out(encoding: Encoding, shape: Numbers) -> Tiling:
    tiling = Tiling(len(shape))
    if bases := encoding.bases("offset"):
        tiling.take("offset", bases)
    else:
        tiling.lay_grid("offset", encoding.sizes("shape", len(encoding.order)), encoding.order)
    tiling.repeat("offset", shape, reversed(range(len(shape))))
    return tiling


SHARED_TILINGS: dict[str, Callable[[Encoding, Numbers], Tiling]] = {
    "swizzled_shared": _swizzled,
    "amd_rotating_shared": _swizzled,
    "nvmma_shared": _nvmma,
    "padded_shared": _spelled_out,
    "shared_linear": _spelled_out,
}
