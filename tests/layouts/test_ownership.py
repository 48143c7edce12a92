import numpy as np
import pytest

from tests.layouts.generated import subgroup_layout
from workbench.errors import WorkbenchError
from workbench.layouts import Layout, layout, terminal_drawing
from workbench.layouts.xegpu import derived

ROUND_ROBIN = "#xegpu.layout<sg_layout = [4, 2], sg_data = [2, 8]>"
ALL_LEVELS = "#xegpu.layout<sg_layout = [2, 2], sg_data = [16, 32], inst_data = [8, 16], lane_layout = [1, 16], lane_data = [2, 1]>"


def test_a_subgroup_holds_one_tile_per_round():
    expected = np.zeros((16, 16), bool)
    expected[2:4, 8:] = expected[10:12, 8:] = True
    assert np.array_equal(layout(ROUND_ROBIN, (16, 16)).mask(subgroup=3), expected)


def test_levels_combine():
    tiles = layout(ALL_LEVELS, "64x64")
    expected = np.zeros((64, 64), bool)
    expected[:16, [37, 53]] = expected[32:48, [37, 53]] = True
    assert np.array_equal(tiles.mask(subgroup=1, lane=5), expected)
    assert tiles.mask(lane=5).sum() == 64 * 4
    assert tiles.owners("instruction").first[::8, ::16].T.tolist()[1] == [1, 3, 1, 3, 5, 7, 5, 7]
    assert repr(tiles).splitlines()[1:] == [
        "  4 subgroups, each with 2 tiles of 16×32 (round-robin)",
        "  8 instructions per subgroup, each of 8×16",
        "  16 lanes, each with 32 pieces of 2×1",
    ]


def test_lanes_share_a_sliced_or_short_axis():
    lanes = "#xegpu.layout<lane_layout = [2, 8], lane_data = [1, 1]>"
    assert layout(f"#xegpu.slice<{lanes}, dims = [0]>", 16).owners("lane").of([11]) == [3, 11]
    assert layout(lanes, (2, 4)).owners("lane").of([1, 2]) == [10, 14]


def test_a_slice_has_its_parent_on_a_fitting_shape():
    rows = layout(f"#xegpu.slice<{ROUND_ROBIN}, dims = [1]>", 16)
    assert rows.parent == layout(ROUND_ROBIN, (16, 16))
    for subgroup in range(8):
        assert np.array_equal(rows.mask(subgroup), rows.parent.mask(subgroup).any(axis=1))


def test_an_axis_of_size_one_is_everyones():
    assert layout(ROUND_ROBIN, (8, 1)).owners("subgroup").of([2, 0]) == [2, 3]


def test_without_sg_data_the_split_is_even():
    assert layout("#xegpu.layout<sg_layout = [3]>", 6).mask(1).tolist() == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("text", "shape", "reason"),
    [
        (ROUND_ROBIN, (16,), "rank 2 and the shape 1"),
        (ROUND_ROBIN, (15, 16), "15 elements, which is not a multiple of sg_data 2"),
        (ROUND_ROBIN, (12, 16), "4 subgroups with 2 each cover 8"),
        (ROUND_ROBIN, (8, 4), "not a multiple of sg_data 8"),
        (ROUND_ROBIN, (0, 16), "at least 1"),
        (ROUND_ROBIN, (1.5, 16), "whole numbers"),
        (ROUND_ROBIN, "16xq", "whole numbers"),
        (ROUND_ROBIN, (2**20, 2**20), "ALLOCATION_BYTES"),
        ("#xegpu.layout<sg_layout = [4]>", 6, "no sg_data"),
        ("#xegpu.layout<sg_layout = [2], sg_data = [8], inst_data = [3]>", 16, "inst_data 3"),
        ("#xegpu.layout<lane_layout = [16], lane_data = [1]>", 24, "16 lanes with 1 each"),
    ],
)
def test_a_misfit_is_refused_with_the_reason(text, shape, reason):
    with pytest.raises(WorkbenchError, match=reason):
        layout(text, shape).mask()


@pytest.mark.parametrize(
    "owner", [{"subgroup": 8}, {"subgroup": -1}, {"subgroup": "1"}, {"lane": 0}]
)
def test_an_owner_that_does_not_exist_is_refused(owner):
    with pytest.raises(WorkbenchError, match=r"no (subgroup|lane_layout)"):
        layout(ROUND_ROBIN).mask(**owner)


def test_derived_layouts_keep_every_owner():
    for seed in range(150):
        text, shape, _ = subgroup_layout(seed)
        given = layout(text, shape)
        owners = given.owners("subgroup")
        dividing = Layout(derived.without_spare_owners(given), shape)
        assert not np.any(np.mod(shape, dividing.attribute.effective("sg_layout")))
        assert np.array_equal(dividing.owners("subgroup").first, owners.first)
        assert np.array_equal(dividing.owners("subgroup").sharers, owners.sharers)
        axes = np.random.default_rng(seed).permutation(len(shape)).tolist()
        first = owners.first.transpose(axes)
        transposed = Layout(derived.permuted(given.attribute, axes), first.shape)
        assert np.array_equal(transposed.owners("subgroup").first, first)


def test_the_terminal_names_all_owners_and_draws_the_parent():
    drawing = terminal_drawing(layout(f"#xegpu.slice<{ROUND_ROBIN}, dims = [1]>", 8))
    assert "│ 0,1 0,1 2,3 2,3 4,5 4,5 6,7 6,7" in drawing
    assert "7 │" + "  6" * 8 + "  7" * 8 in drawing
    assert "\x1b" not in drawing


def test_a_large_layout_fits_the_terminal():
    lines = terminal_drawing(layout(ALL_LEVELS, (4096, 4096)), width=80).splitlines()
    assert len(lines) < 250
    assert max(map(len, lines[1:])) <= 80
