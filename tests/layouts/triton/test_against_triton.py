"""Generated layouts have the bases that Triton itself gives them."""

import random
import re

import numpy as np
import pytest

import workbench as wb

native = pytest.importorskip("triton._C.libtriton")
gl = pytest.importorskip("triton.experimental.gluon.language")


@pytest.fixture(scope="module")
def builder():
    context = native.ir.context()
    native.ir.load_dialects(context)
    builder = native.gluon_ir.GluonOpBuilder(context)
    yield builder
    del builder


def power(rng, least, most):
    return 2 ** rng.randint(least.bit_length() - 1, most.bit_length() - 1)


def factors(rng, total, rank):
    axes = [rng.randrange(rank) for _ in range(total.bit_length() - 1)]
    return [2 ** axes.count(axis) for axis in range(rank)]


def blocked(rng, rank):
    lanes, warps = rng.choice([32, 64]), power(rng, 1, 8)
    grids = [factors(rng, total, rank) for total in (power(rng, 1, 16), lanes, warps)]
    cluster = rng.choice([[], [], [[1] + [0] * (rank - 1)], [[0] * rank]])
    return gl.BlockedLayout(*grids, rng.sample(range(rank), rank), cluster)


def mma(rng, rank):
    if rank == 2 and rng.random() < 0.5:
        warps = [4 * power(rng, 1, 2), power(rng, 1, 2)]
        return gl.NVMMADistributedLayout([3, 0], warps, [16, power(rng, 8, 128), 16])
    instruction = [1] * (rank - 2) + [rng.choice([16, 16, 8]), 8]
    return gl.NVMMADistributedLayout([2, 0], factors(rng, power(rng, 1, 8), rank), instruction)


def mfma(rng, rank):
    instruction = rng.choice([[32, 32, 8], [16, 16, 16], [4, 64, 4], [64, 4, 4], [16, 16, 4]])
    transposed = instruction[0] == 64 or (instruction[0] != 4 and rng.random() < 0.5)
    tiles = [1] * (rank - 2) + [power(rng, 1, 2), power(rng, 1, 2)]
    warps, bits = factors(rng, power(rng, 1, 8), rank), 64 if instruction == [16, 16, 4] else 32
    return gl.amd.AMDMFMALayout(3, instruction, transposed, warps, bits, tiles)


def operand(rng, rank):
    parent = rng.choice([blocked, mma, mfma])(rng, rank)
    index = 0 if getattr(parent, "version", None) == [3, 0] else rng.randrange(2)
    width = 0 if isinstance(parent, gl.BlockedLayout) else power(rng, 1, 8)
    return gl.DotOperandLayout(index, parent, width)


def sliced(rng, rank):
    makers = [blocked, sliced] if rank == 3 else [blocked, mma, mfma, operand, sliced]
    parent = (rng.choice(makers) if rank < 4 else blocked)(rng, rank + 1)
    return gl.SliceLayout(rng.randint(0, rank), parent)


def swizzled(rng, rank):
    sizes = power(rng, 1, 16), power(rng, 1, 4), power(rng, 1, 8)
    return gl.SwizzledSharedLayout(*sizes, rng.sample(range(rank), rank))


def nvmma(rng, rank):
    swizzle, bits = rng.choice([0, 32, 64, 128]), power(rng, 8, 32)
    return gl.NVMMASharedLayout(swizzle, bits, rank, rank == 2 and rng.random() < 0.5)


def spelled(builder, layout, shape):
    return str(builder.get_distributed_ty(builder.get_half_ty(), shape, layout._to_ir(builder)))


def generated(make, least=1, most=128):
    rng = random.Random(make.__name__)
    for _ in range(150):
        rank = rng.randint(1 if make in (blocked, sliced) else 2, 3)
        shape = [power(rng, least, most) for _ in range(rank)]
        yield make(rng, rank), [min(shape[0], 8), *shape[1:]] if rank == 3 else shape


@pytest.mark.parametrize("make", [blocked, mma, mfma, operand, sliced])
def test_distributed_layouts(builder, make):
    for layout, shape in generated(make):
        theirs = builder.to_linear_layout(layout._to_ir(builder), shape)
        expected = [theirs.reg_bases, theirs.lane_bases, theirs.warp_bases, theirs.block_bases]
        for text in (spelled(builder, layout, shape), spelled(builder, theirs, shape)):
            bases = wb.layout(text).bases
            levels = ("register", "lane", "subgroup", "block")
            assert [list(map(list, bases.get(level, []))) for level in levels] == expected, text


@pytest.mark.parametrize("make", [swizzled, nvmma])
def test_shared_layouts(builder, make):
    for layout, shape in generated(make, 2 if make is swizzled else 8, 512):
        if make is nvmma:
            shape[0 if layout.transposed else -1] = random.Random(sum(shape)).choice([128, 512])
        text = spelled(builder, layout, shape)
        theirs = builder.to_linear_layout(layout._to_ir(builder), shape)
        assert list(map(list, wb.layout(text).bases)) == theirs.offset_bases, text


def test_every_holder_of_a_cell_is_one_that_triton_prints(builder):
    layout, shape = gl.BlockedLayout([1, 2], [4, 8], [2, 2], [1, 0]), [16, 8]
    printed = native.gluon_ir.get_layout_view(layout, shape, False)
    cells = re.findall(r"(?:T\d+:\d+\|? *)+", printed)
    ours = wb.layout(spelled(builder, layout, shape))
    for cell, text in zip(np.ndindex(*shape), cells, strict=True):
        theirs = {(*divmod(int(t), 32), int(r)) for t, r in re.findall(r"T(\d+):(\d+)", text)}
        assert set(ours.holders(cell)) == theirs
        for at, level in enumerate(ours.levels):
            assert ours.owners(level).of(cell) == sorted({each[at] for each in theirs})
