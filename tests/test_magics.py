import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb

BODY = "func.func @f(%x: i32) -> i32 {\n  %y = arith.subi %x, %x : i32\n  return %y : i32\n}"


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell.instance()
    wb.load_ipython_extension(shell)
    yield shell
    InteractiveShell.clear_instance()


def test_a_cell_becomes_a_named_program(shell):
    program = shell.run_cell_magic("mlir", "kernel", BODY)
    assert shell.user_ns["kernel"] is program and "arith.subi" in program.text


@pytest.mark.parametrize(
    "line",
    ["canonicalize", "t -p canonicalize{top-down=false}", "--canonicalize", "t 'canonicalize'"],
)
def test_a_pipeline_gives_a_trace(shell, line):
    assert "arith.constant 0" in shell.run_cell_magic("mlir", line, BODY)[1].text


def test_an_error_counts_lines_as_the_cell_does(shell):
    with pytest.raises(wb.WorkbenchError) as refusal:
        shell.run_cell_magic("mlir", "", BODY.replace("subi", "sub"))
    assert refusal.value.line == 3


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("%%mlir -p cse,canonic", "canonicalize"), ("%%mlir canonicalize{top", "top-down=")],
)
def test_passes_and_options_complete(shell, typed, offered):
    with provisionalcompleter():
        found = list(shell.Completer.completions(typed, len(typed)))
    assert [completion.text for completion in found] == [offered]
    assert len(found[0].type) > 10
