from playwright.sync_api import expect

from tests.support import CASES


def test_a_click_chooses_a_read(lab):
    out = lab.run(
        "import workbench as wb",
        f"wb.load({str(CASES / 'diffusion-scratch.mlir')!r}).last_writers().view(step=1)",
    )
    rows = out.locator("tbody tr")
    expect(rows).to_have_count(4)
    rows.nth(1).click()
    expect(out.locator("tr.wb-chosen td").first).to_have_text(
        rows.nth(1).locator("td").first.inner_text()
    )


def test_a_scatter_that_is_not_tracked_is_named(lab):
    out = lab.run(
        "import jax, numpy as np, workbench as wb",
        "def fill(x, whole): return x.at[:].set(whole).at[np.array([0, 3])].set(1.0)",
        "wb.load(jax.jit(fill).lower(*np.zeros((2, 4), np.float32))).last_writers()",
    )
    expect(out).to_contain_text("this scatter is not tracked")
