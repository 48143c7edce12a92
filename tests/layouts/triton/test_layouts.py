"""Triton's layouts without Triton. Expected values are from its documentation and PTX's."""

import numpy as np
import pytest

import workbench as wb
from workbench.layouts import terminal_drawing
from workbench.layouts.conversion import convert_layout
from workbench.views.blocks import walk
from workbench.views.grid import Grid
from workbench.views.kit.discovery import view_of


def blocked(size=(1, 4), lanes=(4, 8), warps=(2, 1), order=(1, 0)):
    fields = {"sizePerThread": size, "threadsPerWarp": lanes, "warpsPerCTA": warps, "order": order}
    return f"#ttg.blocked<{{{', '.join(f'{k} = {list(v)}' for k, v in fields.items())}}}>"


MMA = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape = [16, 8]}>"


def test_a_lane_of_a_warp_holds_a_run_in_every_round():
    mask = wb.layout(blocked(), shape=(16, 32)).mask(subgroup=1, lane=13)
    assert np.argwhere(mask).tolist() == [[row, n] for row in (5, 13) for n in range(20, 24)]


def test_the_accumulator_of_an_mma_is_the_fragment_of_ptx():
    rows, columns = np.indices((16, 8))
    layout = wb.layout(MMA)
    np.testing.assert_array_equal(layout.owners("lane").first, rows % 8 * 4 + columns // 2)
    np.testing.assert_array_equal(layout.owners("register").first, rows // 8 * 2 + columns % 2)


def test_a_slice_is_shared_along_the_axis_that_is_gone():
    text = (
        f"#b = {blocked()}\n// rows\ntensor<8x!tt.ptr<f32>, #ttg.slice<{{dim = 1, parent = #b}}>>"
    )
    layout = wb.layout(text)
    assert layout.owners("lane").of([5]) == list(range(8, 16))
    assert (layout.owners("subgroup").of([5]), layout.parent.shape) == ([1], (8, 32))


def test_swizzled_warps_share_by_exclusive_or():
    text = (
        "#ttg.generic_linear<{register = [[1, 0]], lane = [[0, 1]], warp = [[1, 1]], block = []}>"
    )
    layout = wb.layout(text)
    assert layout.holders((0, 0)) == [(0, 0, 0), (1, 1, 1)]
    assert np.argwhere(layout.mask(subgroup=1, lane=0)).tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("text", "shape", "offsets"),
    [
        ("padded_shared<[2:+1, 4:+2] {order = [0], shape = [8]}>", 8, [0, 1, 3, 4, 8, 9, 11, 12]),
        ("padded_shared<[2:+2] {offset = [[2], [1]], block = []}>", 4, [0, 4, 1, 5]),
        (
            "amd_rotating_shared<{vec = 1, perPhase = 1, maxPhase = 2, order = [1, 0]}>",
            (4, 4),
            [0, 1, 2, 3, 5, 4, 7, 6, 9, 8, 11, 10, 12, 13, 14, 15],
        ),
    ],
)
def test_offsets_in_shared_memory(text, shape, offsets):
    assert wb.layout(f"#ttg.{text}", shape).offsets.ravel().tolist() == offsets


def test_a_swizzle_spreads_a_column_over_the_banks():
    def banks_of_a_column(phases):
        shared = (
            f"#ttg.swizzled_shared<{{vec = 4, perPhase = 1, maxPhase = {phases}, order = [1, 0]}}>"
        )
        return wb.layout(f"!ttg.memdesc<2x8x32xf32, {shared}, #smem, mutable>").banks[:, 0].tolist()

    assert banks_of_a_column(1) == [0] * 8
    assert banks_of_a_column(8) == list(range(0, 32, 4))


@pytest.mark.parametrize(
    "target", [blocked(), blocked((4, 1), (1, 32)), blocked((1, 1), (8, 4), (1, 2), (0, 1))]
)
@pytest.mark.parametrize("shape", [(8, 32), (4, 8)])
def test_a_conversion_says_how_far_each_new_holder_must_reach(target, shape):
    sides = wb.layout(blocked(), shape), wb.layout(target, shape)
    moves = convert_layout(*sides).moves
    for cell in np.ndindex(shape):
        had, needs = ({each[:2] for each in side.holders(cell)} for side in sides)
        same_warps = {warp for warp, _ in needs} <= {warp for warp, _ in had}
        assert moves[cell] == (0 if needs <= had else 1 if same_warps else 2)


def test_the_views_name_warps_lanes_and_registers():
    layout = wb.layout(blocked(), (4, 32))
    (grid,) = (each for each in walk(view_of(layout).draw()) if isinstance(each, Grid))
    said = [layer.texts[layer.numbers[1, 6]] for layer in grid.layers]
    assert [grid.details[grid.values[1, 6]], *said] == ["warps 0, 1", "lane 9", "register 2"]
    assert "The warps of each cell" in terminal_drawing(layout)
    conversion = convert_layout(layout, wb.layout(blocked((4, 1), (1, 32)), (4, 32)))
    assert sum(isinstance(each, Grid) for each in walk(view_of(conversion).draw())) == 3


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        (blocked(), (16, 24), "power of two"),
        (blocked(), 16, "rank 2"),
        (blocked(), (2**20, 2**20), "ALLOCATION_BYTES"),
        (blocked(size=(1, 3)), None, "sizePerThread"),
        (blocked(order=(1, 1)), None, "order"),
        (blocked()[:-3], None, "Cannot read"),
        ("#ttg.slice<{dim = 0, parent = #blocked}>", None, "#blocked is not defined"),
        (f"#ttg.slice<{{dim = 2, parent = {blocked()}}}>", None, "dim = 2"),
        ("#ttg.amd_wmma<{version = 1}>", None, "amd_wmma"),
        ("#ttg.linear<{register = [[2]], lane = [], warp = [], block = []}>", 4, "unowned"),
    ],
)
def test_bad_layouts_are_refused_with_the_cause(text, shape, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.layout(text, shape)


def test_the_older_spelling_of_a_cluster_splits_and_then_repeats():
    cluster = ", CTAsPerCGA = [2, 4], CTASplitNum = [2, 2], CTAOrder = [1, 0]}>"
    layout = wb.layout(blocked().replace("}>", cluster), shape=(32, 64))
    assert layout.bases["block"] == ((0, 32), (0, 0), (16, 0))
