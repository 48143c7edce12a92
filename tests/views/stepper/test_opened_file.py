import workbench as wb
from workbench.views.stepper.opened_file import OpenedFile

FUNCTION = "func.func @good() { return }"


def opened(text, setup=None):
    view = OpenedFile(wb.load, setup)
    view.open("file.mlir", text.encode())
    return view


def test_a_run_line_that_cannot_be_followed_is_told():
    view = opened(f"// RUN: mlir-opt %s --canonicalise\n{FUNCTION}")
    assert "canonicalize" in view.file()["problem"]
    view.edit("cse")
    assert view.file()["problem"] == ""
    assert opened(FUNCTION).file()["problem"] == ""


def test_a_split_file_opens_on_its_first_program_that_loads():
    view = opened(f"not IR\n// -----\n{FUNCTION}")
    assert (view.file()["programs"], view.file()["setup"]["program"]) == (2, 1)
    assert "@good" in view.answer("stage", {"index": 0})["result"]["text"]
    view.choose(0)
    assert "file.mlir:1" in view.file()["problem"] and view.file()["isStale"]


def test_a_typed_pipeline_lasts_until_the_run_line_is_edited():
    text = f"// RUN: mlir-opt %s --cse\n{FUNCTION}"
    view = opened(text)
    view.edit("inline")
    view.open("file.mlir", text.replace("good", "better").encode())
    assert view.subject.pipeline == "inline" and "@better" in view.subject[0].text
    assert not view.subject.steps[0].is_trusted
    assert opened(text, view.file()["setup"]).subject.pipeline == "inline"
    view.open("file.mlir", text.replace("cse", "sccp").encode())
    assert view.subject.pipeline == "sccp"
