"""The dimension numbers of a gather or a scatter, which mirror each other."""

from dataclasses import dataclass

from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.ir.types import TensorType
from workbench.passes.stablehlo.tables import Shape

_SPELLINGS = {
    "window_axes": ("offset_dims", "update_window_dims"),
    "collapsed": ("collapsed_slice_dims", "inserted_window_dims"),
    "operand_batching": ("operand_batching_dims", "input_batching_dims"),
    "indices_batching": ("start_indices_batching_dims", "scatter_indices_batching_dims"),
    "index_map": ("start_index_map", "scatter_dims_to_operand_dims"),
}


@dataclass(frozen=True)
class DimensionNumbers:
    """An axis is one of the gather's result or the scatter's updates; the rest are dimensions."""

    window_axes: tuple[int, ...]
    collapsed: tuple[int, ...]
    operand_batching: tuple[int, ...]
    indices_batching: tuple[int, ...]
    index_map: tuple[int, ...]
    index_vector_dim: int

    @classmethod
    def of(cls, op: Op) -> "DimensionNumbers":
        is_scatter = op.name == "stablehlo.scatter"
        name = "scatter_dimension_numbers" if is_scatter else "dimension_numbers"
        given = op.attributes[name].keywords
        lists = {
            field: integers_in(given.get(names[is_scatter], ""))
            for field, names in _SPELLINGS.items()
        }
        return cls(**lists, index_vector_dim=int(given.get("index_vector_dim", 0)))

    def window_dimensions(self, rank: int) -> dict[int, int]:
        """The axis that runs along each of the operand's window dimensions."""
        kept = [d for d in range(rank) if d not in self.collapsed + self.operand_batching]
        return dict(zip(kept, self.window_axes, strict=True))

    def batch_axes(self, rank: int) -> list[int]:
        return [axis for axis in range(rank) if axis not in self.window_axes]

    def batching_dimensions(self, rank: int) -> dict[int, int]:
        """The axis that runs along each of the operand's batching dimensions."""
        axes = self.batch_axes(rank)
        pairs = zip(self.operand_batching, self.indices_batching, strict=True)
        return {dimension: axes[at - (at > self.index_vector_dim)] for dimension, at in pairs}


def is_static(value: Value) -> bool:
    type_ = value.type
    return isinstance(type_, TensorType) and type_.shape is not None and None not in type_.shape


def shape_of(value: Value) -> Shape:
    """Of a value that `is_static`."""
    assert isinstance(value.type, TensorType)
    return tuple(size or 0 for size in value.type.shape or ())
