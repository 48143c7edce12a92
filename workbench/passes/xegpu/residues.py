"""What an index, or the offset of a memref, is known to be a multiple of."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.native.export_attributes import AttributeExporter
from workbench.passes import building as build
from workbench.passes.building import Index
from workbench.passes.xegpu.buffers import static_strides

_IDS = ("gpu.block_id", "gpu.thread_id", "gpu.global_id", "gpu.subgroup_id")
_CASTS = ("arith.index_cast", "arith.index_castui", "index.casts", "index.castu")
_SAME_START = (
    "memref.cast", "memref.memory_space_cast", "memref.expand_shape", "memref.collapse_shape",
    "memref.transpose", "memref.assume_alignment",
)  # fmt: skip


@dataclass(frozen=True)
class Residue:
    """The numbers `remainder + n * modulus`, among which a value stays."""

    remainder: int
    modulus: int = 0
    is_reached: bool = True
    """Whether it takes several of them, as a loop's counter does. An argument may take just one."""

    def __add__(self, other: Residue | int) -> Residue:
        other = _as_residue(other)
        modulus = gcd(self.modulus, other.modulus)
        return Residue(self.remainder + other.remainder, modulus, self._both_reached(other))

    def __mul__(self, other: Residue | int) -> Residue:
        other = _as_residue(other)
        mixed = self.modulus * other.remainder, other.modulus * self.remainder
        modulus = gcd(self.modulus * other.modulus, *mixed)
        return Residue(self.remainder * other.remainder, modulus, self._both_reached(other))

    def __mod__(self, other: Residue | int) -> Residue:
        divisor = _as_residue(other)
        if divisor.modulus or divisor.remainder <= 0:
            return UNKNOWN
        modulus = gcd(self.modulus, divisor.remainder)
        is_constant = modulus == divisor.remainder
        return Residue(self.remainder % modulus, 0 if is_constant else modulus, self.is_reached)

    def __neg__(self) -> Residue:
        return self * -1

    def __floordiv__(self, other: Residue | int) -> Residue:
        return UNKNOWN

    __radd__, __rmul__, __rfloordiv__, __rmod__ = __add__, __mul__, __floordiv__, __floordiv__

    def _both_reached(self, other: Residue) -> bool:
        return all(side.is_reached or not side.modulus for side in (self, other))

    def is_multiple_of(self, number: int) -> bool:
        """Whether it always is."""
        return gcd(self.remainder, self.modulus) % number == 0

    def misses_multiple_of(self, number: int) -> bool:
        """Whether it is sure to be something else at some time."""
        is_certain = self.is_reached or self.remainder % gcd(self.modulus, number)
        return bool(is_certain) and not self.is_multiple_of(number)


UNKNOWN = Residue(0, 1, is_reached=False)
_COUNTING = Residue(0, 1)


def _as_residue(number: Residue | int | None) -> Residue:
    return UNKNOWN if number is None else Residue(number) if isinstance(number, int) else number


class Residues:
    """Works them out, once for each value."""

    def __init__(self) -> None:
        self._known: dict[Any, Residue] = {}

    def of(self, index: Index) -> Residue:
        if isinstance(index := build.folded(index), int):
            return Residue(index)
        if index not in self._known:
            self._known[index] = self._derive(index)
        return self._known[index]

    def _derive(self, index: Any) -> Residue:
        if (op := build.producer(index)) is None:
            return self._of_argument(
                index.owner.owner.operation, ir.BlockArgument(index).arg_number
            )
        name = op.name.replace("index.", "arith.").removesuffix("i")
        if op.name in _IDS:
            return _COUNTING
        if op.name in _CASTS:
            return self.of(op.operands[0])
        if op.name == "index.constant":
            return Residue(op.attributes["value"].value)
        if op.name == "affine.apply":
            map_ = AttributeExporter().attribute(op.attributes["map"])
            return _as_residue(map_.evaluate([self.of(each) for each in op.operands])[0])
        if name not in ("arith.add", "arith.sub", "arith.mul", "arith.remu", "arith.rems"):
            return UNKNOWN
        left, right = map(self.of, op.operands)
        if name.startswith("arith.rem"):
            return left % right
        return left * right if name == "arith.mul" else left + (-right if "sub" in name else right)

    def _of_argument(self, owner: Any, position: int) -> Residue:
        if owner.name == "gpu.launch" and position < 6:  # the ids, whose sizes are its operands
            sizes = build.operand_groups(owner)[1 + position]
            return Residue(0) if build.folded(sizes[0]) == 1 else _COUNTING
        if owner.name != "scf.for" or position:
            return UNKNOWN
        lower, upper, step = map(self.of, list(owner.operands)[:3])
        is_constant = not (lower.modulus or upper.modulus or step.modulus)
        runs_once = is_constant and lower.remainder + step.remainder >= upper.remainder
        return lower if runs_once else lower + step * _COUNTING

    def start_bytes(self, memref: Any) -> Residue:
        """How far the memref's first element lies from the start of its allocation."""
        name, op = build.producer_name(memref), build.producer(memref)
        if name in _SAME_START and isinstance(op.operands[0].type, ir.MemRefType):
            return self.start_bytes(op.operands[0])
        if name == "memref.view":
            return self.start_bytes(op.operands[0]) + self.of(op.operands[1])
        if name == "memref.subview":
            offsets = build.unmixed_indices(
                build.operand_groups(op)[1], op.attributes["static_offsets"]
            )
            return self.bytes_to(op.operands[0], offsets)
        return _as_residue(static_strides(memref)[1]) * element_bytes(memref.type.element_type)

    def bytes_to(self, memref: Any, indices: list[Index]) -> Residue:
        """The same for the element at those leading indices."""
        total, size = self.start_bytes(memref), element_bytes(memref.type.element_type)
        for index, stride in zip(indices, static_strides(memref)[0], strict=False):
            total += self.of(index) * _as_residue(stride) * size
        return total


def element_bytes(element: Any) -> int:
    """An index has 8, and tf32 has 4."""
    return 1 << (-(-getattr(element, "width", 64) // 8) - 1).bit_length()
