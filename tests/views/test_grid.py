import io
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from workbench.errors import WorkbenchError
from workbench.views.blocks import Bars
from workbench.views.grid import Grid, Mark
from workbench.views.kit.picture import picture_bytes
from workbench.views.kit.sketch import number_text
from workbench.views.kit.wire import encode
from workbench.views.of_runs.array import show

DTYPES = [
    bool,
    np.int8,
    np.uint8,
    np.int64,
    np.uint64,
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    np.float64,
    np.complex64,
]
SHAPES = [(), (1,), (33,), (5, 7), (1, 3000), (3000, 1), (70, 2, 2), (2, 3, 2, 4, 5)]


def texts_in(block):
    return [
        element.text
        for element in ElementTree.fromstring(picture_bytes(block, ".svg")).iter()
        if element.text
    ]


def sent(grid, name):
    data, buffers = encode(grid)
    return np.frombuffer(buffers[data[name]["$buffer"]], data[name]["kind"])


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_and_type_reaches_the_browser_and_a_picture(shape):
    rng = np.random.default_rng(0)
    for dtype in DTYPES:
        values = np.asarray(rng.integers(0, 2 if dtype is bool else 9, shape)).astype(dtype)
        scale = "categories" if dtype in (np.int8, np.uint8) else "diverging"
        grid = Grid(values, "title", scale=scale, marks=[Mark(values == 1, "ones", "cross")])
        expected = values.ravel().view(np.float32) if dtype is np.complex64 else values.ravel()
        assert sent(grid, "numbers").tolist() == expected.tolist()
        assert sent(grid, "shades").max(initial=0) < len(grid.palette)
        if values.size < 40 or dtype in (np.int8, np.complex64):
            assert Image.open(io.BytesIO(picture_bytes(grid, ".png"))).width < 1300


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 2, 2)])
def test_an_empty_array_says_so(shape):
    grid = Grid(np.zeros(shape), "title")
    assert texts_in(grid) == ["title", "No elements."]
    assert [block["text"] for block in encode(grid)[0]["blocks"]] == ["title", "No elements."]


def test_one_nan_among_millions_is_marked_and_counted():
    values = np.ones((2048, 2048), np.float32)
    values[1001, 7], values[3, 3] = np.nan, -np.inf
    (mark,) = Grid(values, "").drawn_marks
    assert mark.cells.tolist() == [3 * 2048 + 3, 1001 * 2048 + 7]
    assert "NaN or infinite (2)" in texts_in(Grid(values, ""))


def test_the_legend_names_only_numbers_that_are_there():
    assert texts_in(Grid(np.full((500, 500), 2.5), "")).count("2.5") == 1
    assert Grid([np.nan], "").key_entries == ([], 0)
    assert (Grid([-1, 4], "").span, Grid([1, 4], "").span) == ((-4, 4), (1, 4))


def test_a_large_grid_keeps_its_numbers_back_but_for_a_page_that_cannot_ask():
    values = np.arange(2**21, dtype=np.float32).reshape(1024, -1)
    kept = []
    _, buffers = encode(Grid(values, ""), lambda array: kept.append(array) or 0)
    assert sum(buffer.nbytes for buffer in buffers) == values.size and kept[0] is values
    assert (sent(Grid(values, ""), "numbers") == values.ravel()).all()


def test_an_array_is_shown_as_it_was_when_asked_for():
    values = np.array([2**40, -3], ">i8")
    shown = show(values)
    values[:] = 0
    assert sent(shown.grid, "numbers").tolist() == [2**40, -3]


def test_a_picture_has_its_title_axes_legend_and_numbers():
    grid = Grid(
        [[10, 21], [32, 43]], "<b>&", ["row", "column"], "offset", marks=[Mark([1], "wrong")]
    )
    assert {"<b>&", "row", "column", "offset:", "wrong", "10", "21", "32", "43"} <= set(
        texts_in(grid)
    )
    assert {"time", "one", "2.5 ms"} <= set(texts_in(Bars("time", {"one": 2.5}, "ms")))


def test_blocks_of_one_category_are_named_where_cells_are_too_small():
    owners = np.arange(256)[:, None] // 128 * 2 + np.arange(256) // 128
    texts = texts_in(Grid(owners, "owners", scale="categories", names=list("abcd")))
    assert [texts.count(name) for name in "abcd"] == [2] * 4  # in its block and in the legend


def test_colour_follows_the_finite_values():
    largest = np.finfo(np.float64).max
    shades = Grid([np.nan, -np.inf, -largest, 0, largest, np.inf], "").shades.tolist()
    assert shades[0] not in shades[1:]
    assert shades[1] == shades[2] < shades[3] < shades[4] == shades[5]


def test_wide_integers_are_sent_exactly():
    assert sent(Grid(np.array([2**63 - 1, -(2**63)]), ""), "numbers").tolist() == [
        2**63 - 1,
        -(2**63),
    ]


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (3.0, "3"),
        (0.12345, "0.123"),
        (1234.5, "1234"),
        (-1e-7, "-1e-7"),
        (2.5e9, "2.5e9"),
        (np.nan, "nan"),
        (-np.inf, "-inf"),
    ],
)
def test_numbers_are_short(number, text):
    assert number_text(np.float32(number)) == text


def test_an_array_is_shown_and_saved_or_refused(tmp_path):
    shown = show(np.eye(3), "identity")
    bundle = shown._repr_mimebundle_()
    assert set(bundle) == {"text/plain", "image/png", "application/vnd.jupyter.widget-view+json"}
    assert len(bundle["image/png"]) < 10_000
    assert Image.open(io.BytesIO(bundle["image/png"])).convert("RGB").getpixel((0, 0)) == (
        255,
        255,
        255,
    )
    shown.save_picture(tmp_path / "eye.svg")
    assert "identity" in (tmp_path / "eye.svg").read_text()
    for refused in (
        lambda: shown.save_picture(tmp_path / "eye.jpg"),
        lambda: show(["text"]),
        lambda: show([[1], [2, 3]]),
        lambda: shown.view(colour=1),
    ):
        with pytest.raises(WorkbenchError):
            refused()


def test_a_long_axis_of_categories_is_named_in_each_row():
    names = ["subgroups 0, 2", "subgroups 1, 3"]
    texts = texts_in(Grid(np.arange(64) // 16 % 2, "", scale="categories", names=names))
    assert [texts.count(name) for name in names] == [3, 3]


def test_flat_blocks_are_made_tall_enough_for_their_names():
    owners = np.arange(48).reshape(4, 2, 6, 1).repeat(32, axis=-1)
    names = [f"s{owner}" for owner in range(48)]
    assert set(names) <= set(texts_in(Grid(owners, "", scale="categories", names=names)))


def test_a_small_mask_prints_whole():
    assert repr(show(np.eye(16, dtype=bool), "diagonal")).count("#") == 16
