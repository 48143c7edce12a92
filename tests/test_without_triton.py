"""Triton is optional."""

import sys

import pytest

import workbench as wb

KERNEL = "module {\n  tt.func public @kernel() {\n    tt.return\n  }\n}\n"


@pytest.fixture(autouse=True)
def _no_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)


@pytest.mark.parametrize("use", [lambda: wb.load(KERNEL), lambda: wb.triton(print)])
def test_the_message_says_what_to_install(use):
    with pytest.raises(wb.WorkbenchError, match=r"pip install 'mlir-workbench\[triton\]'"):
        use()


def test_a_log_still_steps():
    trace = wb.load(
        "".join(
            f"// -----// IR Dump Before {name} ('builtin.module' operation) //----- //\n{KERNEL}\n"
            for name in ("Inliner (inline)", "CSE (cse)")
        )
    )
    assert trace[1].step == "inline" and "tt.return" in trace[1].text
    assert "mlir-workbench[triton]" in trace.check().summary
