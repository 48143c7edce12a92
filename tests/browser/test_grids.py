import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.browser.support import MARKUP, cell_text

LAYOUT = "#xegpu.layout<sg_layout = [2, 2], sg_data = [8, 16], lane_layout = [1, 16], lane_data = [1, 1], order = [0, 1]>"


def pixels(lab, figure):
    lab.settle(figure)
    return np.asarray(Image.open(io.BytesIO(figure.locator("canvas").screenshot())).convert("RGB"))


def share_of(picture, colour):
    return (picture == tuple(bytes.fromhex(colour))).all(axis=-1).mean()


def test_hover_names_the_owners_and_a_click_lights_up_one(lab):
    output = lab.run(f"import workbench as wb; wb.layout({LAYOUT!r}, (16, 16))")
    figure = output.locator(".wb-grid")
    # Along the columns the layout wraps around, so subgroups two apart share.
    assert cell_text(figure, *["ArrowDown"] * 8, "ArrowRight") == "[8, 1]  subgroups 1, 3 · lane 1"
    before = pixels(lab, figure)
    assert share_of(before, "77aadd") > 0.02 and share_of(before, "ee8866") > 0.02
    figure.locator("canvas").press("Enter")
    expect(figure).to_contain_text("Lit: subgroup 1")
    after = pixels(lab, figure)
    assert share_of(after, "77aadd") < 0.002 and share_of(after, "ee8866") > 0.02
    figure.get_by_role("button", name="3", exact=True).click()
    expect(figure).to_contain_text("Lit: subgroup 3")

    output.get_by_role("button", name="lane", exact=True).click()
    expect(figure).to_contain_text("lanes on 16×16")
    assert cell_text(figure, "ArrowRight").startswith("[0, 1]  lane 1")


def test_any_two_axes_can_be_the_rows_and_columns(lab):
    output = lab.run(
        "import numpy as np, workbench as wb; wb.show(np.arange(24).reshape(2, 3, 4) + 2**60)"
    )
    figure = output.locator(".wb-grid")
    assert cell_text(figure, "ArrowDown") == f"[0, 1, 0]  {2**60 + 4}"
    figure.get_by_label("Axis of the rows").select_option(index=0)
    assert cell_text(figure, "ArrowDown", "ArrowRight") == f"[1, 0, 1]  {2**60 + 13}"


def test_grids_in_an_hbox_share_its_width(lab):
    output = lab.run(
        "import ipywidgets, workbench as wb",
        "ipywidgets.HBox([wb.show([1, 2]).view(), wb.show([3, 4]).view()])",
    )
    expect(output.locator("canvas[data-painted]")).to_have_count(2)
    for canvas in output.locator("canvas").all():
        assert canvas.bounding_box()["width"] > 0.4 * output.bounding_box()["width"]


def test_a_large_grid_zooms_to_single_cells_under_the_pointer(lab):
    output = lab.run(
        "import numpy as np, workbench as wb; wb.show(np.arange(2**22).reshape(2048, 2048))"
    )
    canvas, tip = output.locator("canvas[data-painted]"), output.locator(".wb-tip")

    def cell_at(x, y):
        canvas.hover(position={"x": x, "y": y})
        expect(tip).not_to_contain_text("…")  # until the kernel has sent that number
        index, value = tip.inner_text().split("  ")
        row, column = map(int, index.strip("[]").split(", "))
        assert int(value) == row * 2048 + column
        return np.array([row, column])

    far = cell_at(200, 200)
    lab.page.keyboard.down("Control")
    for _ in range(16):
        lab.page.mouse.wheel(0, -100)
    lab.page.keyboard.up("Control")
    near = cell_at(201, 201)
    assert abs(near - far).max() < 24
    assert abs(cell_at(215, 215) - near).max() <= 1


def test_a_grid_saves_as_svg_and_png_and_follows_the_theme(lab):
    output = lab.run(f"import workbench as wb; wb.show([[1.5, 2], [3, float('nan')]], {MARKUP!r})")
    figure = output.locator(".wb-grid")
    with lab.page.expect_download() as svg:
        figure.get_by_role("button", name="SVG").click()
    texts = [element.text for element in ElementTree.parse(svg.value.path()).iter()]
    assert {"1.5", "3", "nan", MARKUP} <= set(texts)
    with lab.page.expect_download() as png:
        figure.get_by_role("button", name="PNG").click()
    assert share_of(np.asarray(Image.open(png.value.path()).convert("RGB")), "225ea8") > 0

    lab.theme("dark")
    try:
        assert np.median(pixels(lab, figure)) < 60
        assert share_of(pixels(lab, figure), "225ea8") > 0
        expect(figure.locator(".wb-title")).to_have_css("color", "rgb(230, 232, 235)")
    finally:
        lab.theme("light")


def test_no_marked_row_vanishes_where_cells_are_smaller_than_pixels(lab):
    striped = "a = np.zeros((1000, 1000)); a[7::50] = np.nan; wb.show(a)"
    output = lab.run("import numpy as np, workbench as wb", striped)
    inked_pixels = """canvas => {
      const {data} = canvas.getContext("2d").getImageData(150, 30, 1, canvas.height - 30);
      return new Uint32Array(data.buffer).filter(pixel => pixel === 0xff111111).length;
    }"""
    assert output.locator("canvas[data-painted]").evaluate(inked_pixels) == 20
