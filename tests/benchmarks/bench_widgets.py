"""What the views take in real JupyterLab, timed inside the browser."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.figures import Figure
from tests.browser.lab import chromium, opened_lab

LAYOUT = "#xegpu.layout<sg_layout = [8, 4], sg_data = [32, 64]>"
PEER_SIDE = 48
LONG_TRACE = """
import workbench as wb
body = "".join(
    f"%c{i} = arith.constant {i % 7} : i32\\n%v{i + 1} = arith.addi %v{i}, %c{i} : i32\\n"
    for i in range(50)
)
text = "".join(f"func.func @f{n}(%v0: i32) -> i32 {{\\n{body}return %v50 : i32\\n}}\\n" for n in range(485))
trace = wb.load(text).lower("cse,convert-arith-to-llvm,convert-func-to-llvm", wait=False)
"""

SECONDS_UNTIL = """selector => new Promise(done => {
  const look = () => window.cellsStarted && document.querySelector(selector)
    ? done((performance.now() - window.cellsStarted) / 1000) : requestAnimationFrame(look);
  window.cellsStarted = 0;
  look();
})"""
# From the event until the frame that shows its effect is drawn.
SECONDS_OF = """async (element, actions) => {
  const drawn = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  const times = [];
  for (const [kind, init] of actions) {
    await drawn();
    const {left, top} = element.getBoundingClientRect(), start = performance.now();
    const common = {bubbles: true, cancelable: true, clientX: left + 200, clientY: top + 200};
    if (kind === "scroll") element.scrollTop += init;
    else element.dispatchEvent(new (kind === "wheel" ? WheelEvent : KeyboardEvent)(kind, {...common, ...init}));
    await drawn();
    times.push((performance.now() - start) / 1000);
  }
  return times;
}"""


def seconds_until(lab, selector, cell):
    lab.run("pass")
    lab.page.evaluate(f"selector => void (window.timed = ({SECONDS_UNTIL})(selector))", selector)
    output = lab.run(cell)
    return lab.page.evaluate("window.timed"), output


def slowest_step(output, passes):
    output.locator(".wb-pass").last.get_by_text("+").wait_for()
    keys = [["keydown", {"key": key}] for key in ["ArrowRight"] * passes + ["ArrowLeft"] * passes]
    return max(output.locator(".wb-passes").evaluate(SECONDS_OF, keys))


def peer_seconds():
    """Its time grows with the cells, and the whole layout takes minutes, so a part is scaled up."""
    from tensor_layouts import Layout
    from tensor_layouts.viz import draw_layout

    with TemporaryDirectory() as folder:
        path = str(Path(folder, "layout.svg"))
        draw_layout(Layout((2, 2), (2, 1)), path)
        start = time.perf_counter()
        draw_layout(Layout((PEER_SIDE, PEER_SIDE), (PEER_SIDE, 1)), path)
        return (time.perf_counter() - start) * (256 / PEER_SIDE) ** 2


def measure():
    peer = peer_seconds()
    with TemporaryDirectory() as home, chromium() as browser, opened_lab(browser, home) as lab:
        lab.run("import numpy as np, workbench as wb")
        painted, cell = "canvas[data-painted]", f"wb.layout({LAYOUT!r}, (256, 256))"
        first, *later = (seconds_until(lab, painted, cell)[0] for _ in range(4))
        work = "A 256×256 layout on screen"
        yield Figure(f"{work}, as a kernel's first view", first, "limit", 0.5)
        yield Figure(work, statistics.median(later), "limit", 0.5)
        scaled = f"tensor-layouts, scaled up from {PEER_SIDE}×{PEER_SIDE}"
        yield Figure(work, statistics.median(later), scaled, peer, 1 / 200)

        output = lab.run(
            "wb.example('scattered-load').lower('transfer-to-scatter,cse,canonicalize')"
        )
        yield Figure(
            "The slowest step through a lesson's kernel", slowest_step(output, 3), "limit", 0.05
        )

        lab.run(LONG_TRACE + "trace.wait();")
        cell = "trace[0].lower('cse,convert-arith-to-llvm,convert-func-to-llvm,canonicalize', wait=False)"
        seconds, output = seconds_until(lab, ".wb-stage .wb-token-op", cell)
        yield Figure("The first stage of 50,000 lines on screen", seconds, "limit", 1)
        yield Figure("The slowest step on 50,000 lines", slowest_step(output, 4), "limit", 0.1)
        scrolls = output.locator(".wb-stage .cm-scroller").evaluate(
            SECONDS_OF, [["scroll", 40_000]] * 10
        )
        yield Figure("The slowest scroll on 50,000 lines", max(scrolls), "limit", 0.1)

        output = lab.run("wb.show(np.random.default_rng(0).random((4096, 4096), np.float32))")
        zooms = [["wheel", {"deltaY": by, "ctrlKey": True}] for by in [-40] * 16 + [40] * 16]
        frames = output.locator(painted).evaluate(SECONDS_OF, zooms)
        yield Figure("The slowest frame of a zoom on 4096×4096", max(frames), "limit", 0.05)
