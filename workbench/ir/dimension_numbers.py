"""The dimension numbers of a StableHLO gather or scatter, which mirror each other."""

from dataclasses import dataclass

from workbench.ir.model import Op
from workbench.ir.syntax import integers_in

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
