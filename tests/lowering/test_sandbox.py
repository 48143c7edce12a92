"""A pipeline or script from a file writes and starts nothing. Each attempt stays in tmp_path."""

import os
from contextlib import suppress

import pytest

import workbench as wb
from workbench.ir.bindings import installed_file
from workbench.ir.native.modules import opened
from workbench.ir.native.worker import Job
from workbench.lowering import sandbox

EMPTY = "func.func @f() { return }"
WRITES = "snapshot-op-locations{filename=notes}"
SCRIPT = """module attributes {transform.with_named_sequence} {
  func.func @f() { return }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %g = transform.apply_registered_pass "snapshot-op-locations" with options = {"filename" = "notes"} to %f : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}"""
PRELOADS = "transform-preload-library{transform-library-paths=script.mlir},transform-interpreter"
KERNEL = "gpu.module @m [#nvvm.target] { llvm.func @k() attributes {nvvm.kernel} { llvm.return } }"
TOOLS = [
    pytest.param(None, id="worker"),
    pytest.param(installed_file("mlir", "bin/mlir-opt"), id="tool"),
]


def nested(passes):
    return f"composite-fixed-point-pass{{name=x pipeline={{{passes}}}}}"


def under_run_line(passes, text=EMPTY):
    return wb.load(f'// RUN: mlir-opt %s --pass-pipeline="builtin.module({passes})"\n{text}')


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.mlir").write_text(SCRIPT)
    (path := tmp_path / "notes").write_text("mine")
    return path


def look_inside(trace):
    """Each of these runs the pass again."""
    for look in (trace.why, trace[-1].rewrites, lambda: trace[-1].substages):
        with suppress(wb.WorkbenchError):
            look()
    with suppress(wb.WorkbenchError):
        trace.edit(f"cse,{trace.pipeline}")


@pytest.mark.parametrize("opt", TOOLS)
@pytest.mark.parametrize("passes", [WRITES, nested(nested(WRITES)), PRELOADS, nested(PRELOADS)])
def test_a_run_line_writes_nothing(passes, opt, notes):
    trace = under_run_line(passes).lower(opt=opt)
    assert "may not write a file" in trace.failure.message
    look_inside(trace)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("opt", TOOLS)
@pytest.mark.parametrize(
    ("text", "how"),
    [
        (SCRIPT, {"pipeline": "transform-interpreter"}),
        (SCRIPT, {"pipeline": nested("transform-interpreter")}),
        (EMPTY, {"pipeline": PRELOADS}),
        (EMPTY, {"script": "script.mlir"}),
    ],
    ids=["own", "nested", "preloaded", "given"],
)
def test_a_script_writes_nothing_whichever_way_it_is_run(text, how, opt, notes):
    trace = wb.load(text).lower(**how, opt=opt)
    assert trace.failure
    look_inside(trace)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("opt", TOOLS)
def test_only_a_pipeline_of_the_users_own_starts_a_program(opt, tmp_path):
    (tmp_path / "bin").mkdir()
    (ptxas := tmp_path / "bin" / "ptxas").write_text("#!/bin/sh\necho started >&2; touch started")
    ptxas.chmod(0o755)
    passes = f"gpu-module-to-binary{{format=bin toolkit={tmp_path}}}"
    message = under_run_line(passes, KERNEL).lower(opt=opt).failure.message
    assert "may not write a file" in message and not (tmp_path / "started").exists()
    wb.load(KERNEL).lower(passes, opt=opt)
    assert (tmp_path / "started").exists()


def test_a_pipeline_of_the_users_own_still_writes(notes):
    program = under_run_line(WRITES)
    assert program.lower().failure and not program.lower(WRITES).failure
    assert "func.func @f" in notes.read_text()


def test_without_landlock_nothing_is_written_either(notes):
    def lower():
        sandbox._landlock_version = lambda: 0
        with opened(EMPTY) as module:
            sandbox.run_passes(module, "canonicalize", verifies=True, is_confined=True)
            with suppress(Exception):
                sandbox.run_passes(module, WRITES, verifies=True, is_confined=True)
        return os.listdir()  # noqa: PTH208 - opening works again

    assert "notes" in Job(lower, discard=True)() and notes.read_text() == "mine"


def test_editing_a_run_lines_pipeline_does_not_make_it_trusted(notes):
    trace = under_run_line(WRITES).lower()
    assert trace.edit(nested(WRITES)).failure and notes.read_text() == "mine"
