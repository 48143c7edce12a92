"""Structured ops. A named op holds the same maps and body as a `linalg.generic`, so one meaning
serves them all: `linalg_nest` runs the body over the operands as the maps see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.linalg.nest import Nest
from workbench.interpreter.dialects.linalg.overlap import overlaps, run_point_by_point
from workbench.interpreter.dialects.tensor.ops import as_read, sizes_of
from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import Meaning, Region, define, define_yields, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.uneven_sizes import group_by_sizes
from workbench.interpreter.fast.linalg_steps import index_of
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.reductions import combiner, taint
from workbench.interpreter.numeric.values import split
from workbench.ir.linalg_maps import indexing_maps
from workbench.ir.types import MemRefType, TensorType, VectorType
from workbench.wording import times

_STRUCTURED = """
    generic map reduce elementwise contract broadcast copy fill fill_rng_2d select transpose
    abs add ceil div div_unsigned erf exp floor log max min mul negf powf reciprocal round rsqrt
    sqrt square sub tanh
    batch_matmul batch_matvec batch_mmt4d batch_reduce_matmul batch_vecmat dot matmul matvec mmt4d
    quantized_batch_matmul quantized_matmul vecmat
    conv_1d conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d conv_2d_nchw_fchw conv_2d_nchw_fchw_q
    conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc
    conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc
    conv_2d_nhwgc_gfhwc_q conv_3d conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q
    depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q
    depthwise_conv_2d_nhwc_hwcm depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw
    depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ndhwc_dhwcm
    pooling_nchw_max pooling_nchw_sum pooling_ncw_max pooling_ncw_sum pooling_ndhwc_max
    pooling_ndhwc_min pooling_ndhwc_sum pooling_nhwc_max pooling_nhwc_max_unsigned pooling_nhwc_min
    pooling_nhwc_min_unsigned pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned
    pooling_nwc_min pooling_nwc_min_unsigned pooling_nwc_sum
"""

define_yields("linalg.yield")


def shape_of_operand(op: Site, operand: Any, position: int) -> tuple[int, ...]:
    if isinstance(operand, MemRef):
        return tuple(op.uniform(size, "a size") for size in operand.sizes)
    type_ = op.operand_types[position]
    return sizes_of(operand, type_) if isinstance(type_, TensorType | VectorType) else ()


def elements_of(op: Site, operand: Any, position: int) -> Any:
    if isinstance(operand, MemRef):
        return op.load(operand.whole())
    return as_read(op, operand, position)


def write_output(op: Site, target: Any, value: Any, mask: Any = None) -> list[Any]:
    """The op's results for one output: none for a memref, which gets the value."""
    if not isinstance(target, MemRef):
        return [value]
    op.store(target.whole(), value, mask)
    return []


@prepare(*(f"linalg.{name}" for name in _STRUCTURED.split()), effects=True, carries=True)
def structured(op: Site) -> Meaning:
    if any(
        isinstance(t, MemRefType) and isinstance(t.element, VectorType) for t in op.operand_types
    ):
        op.unsupported("its memrefs hold vectors")
    nest = Nest(op, indexing_maps(op.ir))

    def run(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        shapes = [shape_of_operand(op, operand, at) for at, operand in enumerate(operands)]
        sizes, outputs = nest.loop_sizes(shapes), operands[nest.inputs :]
        if 0 in sizes:
            # As views, since `in_place` counts on no linalg op returning its very operand.
            return [
                move_elements(lambda array: array[...], x)
                for x in outputs
                if not isinstance(x, MemRef)
            ]
        if overlaps(nest, operands, regions[0]):
            run_point_by_point(nest, operands, regions[0], sizes)
            return []
        values = [
            elements_of(op, operand, at)
            if nest.reads[at]
            else operand
            if at >= nest.inputs and not isinstance(operand, MemRef)
            else None
            for at, operand in enumerate(operands)
        ]
        results = nest.run(regions[0], values, shapes, sizes)
        return [
            x
            for out, new in zip(outputs, results, strict=True)
            for x in write_output(op, out, *new)
        ]

    return group_by_sizes(op, run)


define("linalg.index")(index_of)


@define("linalg.softmax", effects=True, carries=True, variadic=True, rounds=True)
def softmax(op: Site, source: Any, target: Any) -> Sequence[Any]:
    shapes = [shape_of_operand(op, operand, at) for at, operand in enumerate((source, target))]
    if shapes[0] != shapes[1]:
        op.fault("out-of-bounds", f"maps {times(shapes[0])} elements to {times(shapes[1])}")
    value, axis = elements_of(op, source, 0), op.attributes["dimension"] - len(shapes[0])
    data, add = split(value)[0], combiner("add", op.operand_types[0])
    if not data.size:
        return write_output(op, target, data)
    powers = floats.compute_in_double(np.exp, data.dtype)(
        data - np.fmax.reduce(data, axis, keepdims=True)
    )
    result = powers / add.reduce(powers, [axis], add.identity)
    return write_output(op, target, taint(result, [axis], value))
