"""What one message to shared local memory (SLM) may be, on Intel Xe as IMEX lowers XeGPU for it."""

import re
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
