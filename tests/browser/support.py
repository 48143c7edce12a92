"""Inputs and small actions that several browser tests share."""

import time

from tests.browser.lab import SECONDS

LOWERING = "canonicalize,transfer-to-scatter,attach-xegpu-layouts{sg-layout=4,2,6,1 sg-data=1,1,1,32},xegpu-wg-to-sg-distribute"
TRACE = f"import workbench as wb; trace = wb.example('scattered-load').lower({LOWERING!r})"
MARKUP = "</script><img src=x onerror=window.broken=1><b>bold</b>"
WITH_MARKUP = f'func.func @main() attributes {{note = "{MARKUP}"}} {{\n  %unused = arith.constant 1 : i32\n  return\n}}'
PROGRAM = """// RUN: mlir-opt %s --canonicalize
func.func @main() -> i32 {
  %a = arith.constant 20 : i32
  %b = arith.addi %a, %a : i32
  return %b : i32
}
"""
ENDLESS = "func.func @main() { cf.br ^again\n^again: cf.br ^again }"


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def eventually(lab, expression, expected):
    """Waits until a Python expression in the kernel has that `repr`."""
    until(lab.page, lambda: lab.evaluate(expression), expected)


def until(page, observe, expected):
    deadline = time.monotonic() + SECONDS
    while (seen := observe()) != expected:
        assert time.monotonic() < deadline, f"{seen!r} is not {expected!r}"
        page.wait_for_timeout(50)


def downloaded(page, trigger):
    with page.expect_download() as download:
        trigger.click()
    return download.value.path().read_text()


def selected(output):
    return output.locator(".wb-pass[aria-selected=true]")


def ir(output):
    return output.locator(".wb-stage > .wb-ir")


def click_token(output, line, token):
    """Clicks a token on the line of the stage's IR that holds the text `line`."""
    row = ir(output).locator(".cm-line:not(.wb-removed)", has_text=line).first
    scroller = ir(output).locator(".cm-scroller")
    for top in range(0, 10_000, 150):  # only the lines in sight exist
        if row.count():
            break
        scroller.evaluate(
            "(e, top) => new Promise(done => (e.scrollTop = top, setTimeout(done, 40)))", top
        )
    row.get_by_text(token, exact=True).first.click()


def cell_text(figure, *keys):
    """What a grid says of the cell that these arrow keys lead to from its first."""
    canvas = figure.locator("canvas[data-painted]")
    canvas.blur()
    for key in ("Escape", "ArrowRight", *keys):
        canvas.press(key)
    return figure.locator(".wb-tip").inner_text()
