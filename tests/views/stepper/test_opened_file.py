import workbench as wb
from workbench.views.stepper.opened_file import OpenedFile

FUNCTION = "func.func @good() { return }"


def test_a_run_line_that_cannot_be_followed_is_told():
    opened = OpenedFile(wb.load(f"// RUN: mlir-opt %s --canonicalise\n{FUNCTION}"))
    assert "canonicalize" in opened.outline()["file"]["problem"]
    opened.edit("cse")
    assert opened.outline()["file"]["problem"] == ""
    assert OpenedFile(wb.load(FUNCTION)).outline()["file"]["problem"] == ""


def test_a_split_file_opens_on_its_first_program_that_loads():
    opened = OpenedFile(wb.load(f"not IR\n// -----\n{FUNCTION}", name="two.mlir"))
    assert "two.mlir:1" in opened.answer("choose", {"index": 0})["error"]
    assert opened.outline()["file"] == {"programs": 2, "chosen": 1, "problem": ""}
    assert "@good" in opened.stage(0)["text"]
