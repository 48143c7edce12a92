"""The target's limits: on a message to shared local memory (SLM), and on a 2-D block access.

The target is Intel Xe, as IMEX lowers XeGPU for it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Literal

Kind = Literal["block", "scattered"]
TARGET = "Intel Xe through IMEX's intrinsics"


@dataclass(frozen=True)
class Limit:
    kind: Kind
    rank: int
    """1, or 2 for anything higher."""
    types: tuple[str, ...] | None = None
    """The element types that may use it; None for all."""
    elements: int | None = None
    """The one size that a message may have; None for any."""

    def allows_type(self, element: str) -> bool:
        return self.types is None or element in self.types

    def allows(self, shape: tuple[int, ...], element: str) -> bool:
        return self.allows_type(element) and self.elements in (None, prod(shape))

    def __str__(self) -> str:
        access, types = f"{self.rank}-D {self.kind} access", " or ".join(self.types or ())
        if self.types == ():
            return f"no {access}"
        if self.elements is None:
            return f"{access} only for {types}"
        return f"{access} only as {self.elements} {f'× {types}' if types else 'elements'}"


XE_IMEX_SLM_LIMITS = (
    Limit("block", 2, types=()),
    Limit("block", 1, types=("f32",), elements=64),
    Limit("scattered", 2, types=("f32",)),
    Limit("scattered", 1, elements=32),
)


@dataclass(frozen=True)
class BlockLimits:
    """What a 2-D block access to global memory must obey, or else its behaviour is undefined."""

    source: str
    least_width: int
    """Of the memory that the descriptor describes, in bytes, like the fields below."""
    pitch_multiple: int
    """The pitch is the distance from one row to the next."""
    base_alignment: int
    word_bytes: int
    """The block's first column and its width are multiples of this."""
    most_size: int
    """For the width, and for the number of rows."""

    def broken_by_surface(
        self, rows: int | None, width: int | None, pitch: int | None
    ) -> Iterator[str]:
        """Each limit that memory of this shape breaks. `None` is a number that is not known."""
        if width is not None and width < self.least_width:
            yield f"the memory's width is {width} bytes, under {self.least_width}"
        if max(width or 0, rows or 0) > self.most_size:
            yield f"the memory has over {self.most_size:,} rows, or bytes in a row"
        if pitch is not None and pitch % self.pitch_multiple:
            yield f"the pitch is {pitch} bytes, not a multiple of {self.pitch_multiple}"
        if pitch is not None and width is not None and pitch < width:
            yield f"the pitch is {pitch} bytes, less than the width"


XE_BLOCK_2D_LIMITS = BlockLimits(
    "SPV_INTEL_2d_block_io",
    least_width=64,
    pitch_multiple=8,
    base_alignment=64,
    word_bytes=4,
    most_size=2**24,
)


def limit_for(kind: Kind, rank: int) -> Limit:
    key = (kind, 2 if rank > 1 else 1)
    return next(limit for limit in XE_IMEX_SLM_LIMITS if (limit.kind, limit.rank) == key)


def message_size(kind: Kind) -> int:
    """The elements in a 1-D message of that kind."""
    elements = limit_for(kind, 1).elements
    assert elements
    return elements


def is_shared_space(space: object) -> bool:
    """Whether a memref's memory space, native or plain, is shared local memory."""
    return bool(re.fullmatch(r"3( : i\d+)?|#.*<(workgroup|Workgroup|slm)>", str(space)))
