"""How the axes of a gather or a scatter map to its operand's dimensions, and static shapes."""

from workbench.ir.dimension_numbers import DimensionNumbers
from workbench.ir.model import Value
from workbench.ir.types import TensorType
from workbench.passes.stablehlo.tables import Shape


def window_dimensions(numbers: DimensionNumbers, rank: int) -> dict[int, int]:
    """The axis that runs along each of the operand's window dimensions."""
    kept = [d for d in range(rank) if d not in numbers.collapsed + numbers.operand_batching]
    return dict(zip(kept, numbers.window_axes, strict=True))


def batch_axes(numbers: DimensionNumbers, rank: int) -> list[int]:
    return [axis for axis in range(rank) if axis not in numbers.window_axes]


def batching_dimensions(numbers: DimensionNumbers, rank: int) -> dict[int, int]:
    """The axis that runs along each of the operand's batching dimensions."""
    axes = batch_axes(numbers, rank)
    pairs = zip(numbers.operand_batching, numbers.indices_batching, strict=True)
    return {dimension: axes[at - (at > numbers.index_vector_dim)] for dimension, at in pairs}


def is_static(value: Value) -> bool:
    type_ = value.type
    return isinstance(type_, TensorType) and type_.shape is not None and None not in type_.shape


def shape_of(value: Value) -> Shape:
    """Of a value that `is_static`."""
    assert isinstance(value.type, TensorType)
    return tuple(size or 0 for size in value.type.shape or ())
