"""Ownership, against the offsets that upstream's distribution passes compute."""

import operator

import numpy as np
import pytest

import workbench as wb
from tests.layouts.generated import listed, subgroup_layout
from workbench.layouts import layout, parse_layout

ARITHMETIC = {
    "arith.addi": operator.add,
    "arith.muli": operator.mul,
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
}


def evaluate(value, owner):
    op = value.owner
    if op.name in ("gpu.subgroup_id", "gpu.lane_id"):
        return owner
    if op.name == "arith.constant":
        return op.attributes["value"]
    return ARITHMETIC[op.name](*(evaluate(operand, owner) for operand in op.operands))


def covered(shape, origins, tile):
    mask = np.zeros(shape, bool)
    for origin in origins:
        mask[tuple(slice(at, at + size) for at, size in zip(origin, tile, strict=True))] = True
    return mask


def functions(program):
    return [op for op in program.module.walk() if op.name == "gpu.func"]


def test_subgroups_own_what_wg_to_sg_gives_them():
    cases = [subgroup_layout(seed) for seed in range(150)]
    kernels = "\n".join(
        f"gpu.func @k{at}(%n: index) {{ %m = vector.create_mask {', '.join(['%n'] * len(shape))} "
        f"{{layout_result_0 = {text}}} : vector<{'x'.join(map(str, shape))}xi1> gpu.return }}"
        for at, (text, shape, _) in enumerate(cases)
    )
    trace = wb.load(f"gpu.module @m {{ {kernels} }}").lower("xegpu-wg-to-sg-distribute")
    assert trace.failure is None
    for (text, shape, count), before, after in zip(cases, *map(functions, trace), strict=True):
        printed = next(before.children()).attributes["layout_result_0"].text
        assert str(parse_layout(text)) == printed
        ours = layout(text, shape)
        # Each tile's mask is given `n - offset` along each axis.
        offsets = [op.operands[1] for op in after.walk() if op.name == "arith.subi"]
        tile = next(op for op in after.walk() if op.name == "vector.create_mask").results[0].type
        masks = []
        for subgroup in range(count):
            origins = np.reshape([evaluate(v, subgroup) for v in offsets], (-1, len(shape)))
            masks.append(covered(shape, origins, tile.shape))
            assert ours.tile_origins(subgroup) == list(map(tuple, origins)), (text, shape)
            assert np.array_equal(ours.mask(subgroup=subgroup), masks[-1]), (text, shape)
        cell = tuple(size - 1 for size in shape)
        assert ours.owners("subgroup").of(cell) == [n for n in range(count) if masks[n][cell]]


@pytest.mark.parametrize("order", [(1, 0), (0, 1)])
@pytest.mark.parametrize("piece", [(1, 1), (1, 2), (2, 1)])
def test_lanes_own_what_subgroup_distribute_gives_them(order, piece):
    grids = [(1, 16), (2, 8), (4, 4), (8, 2), (16, 1)]
    texts = [
        f"#xegpu.layout<lane_layout = {listed(grid)}, lane_data = {listed(piece)}, order = {listed(order)}>"
        for grid in grids
    ]
    shapes = [(grid[0] * piece[0], grid[1] * piece[1]) for grid in grids]
    memory = "!xegpu.mem_desc<32x32xf32>"
    kernels = "\n".join(
        f"""gpu.func @k{at}(%m: {memory}) {{
          %v = xegpu.load_matrix %m[0, 0] <{{layout = {text}}}> : {memory} -> vector<{rows}x{columns}xf32>
          xegpu.store_matrix %v, %m[0, 0] <{{layout = {text}}}> : vector<{rows}x{columns}xf32>, {memory}
          gpu.return }}"""
        for at, (text, (rows, columns)) in enumerate(zip(texts, shapes, strict=True))
    )
    program = wb.load(f'gpu.module @m [#xevm.target<chip = "pvc">] {{ {kernels} }}')
    distributed = program.lower("xegpu-subgroup-distribute")[1]
    for text, shape, kernel in zip(texts, shapes, functions(distributed), strict=True):
        load = next(op for op in kernel.walk() if op.name == "xegpu.load_matrix")
        for lane in range(16):
            origin = [evaluate(offset, lane) for offset in load.operands[1:]]
            expected = covered(shape, [origin], load.results[0].type.shape)
            assert np.array_equal(layout(text, shape).mask(lane=lane), expected), text
