from playwright.sync_api import expect

from tests.support import CASES


def test_a_click_on_a_read_outlines_its_cells(lab):
    out = lab.run(
        "import workbench as wb",
        f"wb.load({str(CASES / 'diffusion-scratch.mlir')!r}).last_writers().view(step=1)",
    )
    second = out.locator("tbody tr").nth(1)
    name = second.locator("td").first.inner_text()
    expect(out.get_by_text(f"read by {name}")).to_have_count(0)
    second.click()
    expect(out.get_by_text(f"read by {name}")).to_be_visible()
