import random

import pytest

import workbench as wb
from tests.lowering.programs import SUMS, line_with, matmul


def names(trace, found, stage):
    lines = trace[stage].text.split("\n")
    return " ".join(lines[line - 1] for line in found.lines.get(stage, ()))


def test_an_op_leads_back_to_the_users_own_line():
    trace = wb.load("// a comment\n\n" + matmul()).lower(
        "convert-linalg-to-loops,convert-scf-to-cf,convert-arith-to-llvm"
    )
    found = trace.origins(3, "llvm.fmul")
    assert found.source_lines == (4,)
    assert "arith.mulf" in names(trace, found, 2)
    assert "linalg.matmul" in names(trace, found, 0)
    forward = trace.origins(0, "linalg.matmul")
    assert all(op in names(trace, forward, 3) for op in ("cf.br", "llvm.fadd", "memref.store"))
    assert "return" not in names(trace, forward, 3)


@pytest.mark.parametrize("seed", range(3))
def test_every_op_keeps_its_own_line_through_a_lowering(seed):
    choose = random.Random(seed).choice
    kinds = [choose(["addi", "muli", "shli"]) for _ in range(12)]
    body = [f"%v{i + 1} = arith.{kind} %v{i}, %b : i32" for i, kind in enumerate(kinds)]
    text = "\n".join(["func.func @f(%v0: i32, %b: i32) -> i32 {", *body, "return %v12 : i32\n}"])
    trace = wb.load(text).lower("convert-arith-to-llvm,cse,convert-func-to-llvm")
    for index, kind in enumerate(kinds):
        found = trace.origins(-1, f"%{index}")
        assert found.source_lines == (index + 2,)
        assert f"llvm.{kind[:-1]}" in names(trace, found, 3)


def test_ops_that_cse_merged_are_matched_by_structure():
    text = """func.func @f(%a: i32, %b: i32) -> (i32, i32, i32) {
      %x = arith.muli %a, %a : i32
      %other = arith.muli %a, %b : i32
      %y = arith.muli %a, %a : i32
      return %x, %other, %y : i32, i32, i32
    }"""
    trace = wb.load(text).lower("cse")
    assert trace.origins(1, "%0").source_lines == (2, 4)
    assert trace.origins(1, "%1").source_lines == (3,)
    assert "by structure" in repr(trace.origins(0, "%2"))


def test_an_op_that_was_folded_away_is_gone():
    trace = wb.load(SUMS).lower("canonicalize")
    found = trace.origins(0, line_with(trace[0].text, "%arg0, %c0_i32"))
    assert 1 not in found.lines
    assert "erased" in repr(found)


def test_what_has_no_record_is_unknown():
    def add_an_op(module):
        from mlir import ir

        function = module.body.operations[0]
        for location in (ir.Location.unknown(), function.location):
            with ir.InsertionPoint.at_block_begin(function.regions[0].blocks[0]):
                ir.Operation.create("my.op", loc=location)

    trace = wb.load(SUMS).lower([add_an_op])
    for line in (3, 4):
        found = trace.origins(1, line)
        assert list(found.lines) == [1]
        assert not found.source_lines
        assert "unknown" in repr(found)


def test_a_slice_of_a_trace_still_reaches_the_source():
    trace = wb.load(SUMS).lower("cse,convert-arith-to-llvm,cse")[2:]
    assert trace.origins(1, "llvm.mul").source_lines == (8,)
    assert list(trace.origins(1, "llvm.mul").lines) == [0, 1]


@pytest.mark.parametrize(
    ("between", "pipeline", "sources"),
    [
        ("", "cse", (2, 4)),
        ("memref.store %x, %m[] : memref<f32>", "cse", (2,)),
        ("affine.store %x, %m[] : memref<f32>", "affine-scalrep", (2,)),
    ],
)
def test_a_load_is_not_matched_to_one_across_a_store(between, pipeline, sources):
    trace = wb.load(f"""func.func @f(%m: memref<f32>, %x: f32) -> (f32, f32) {{
      %a = affine.load %m[] : memref<f32>
      {between}
      %b = affine.load %m[] : memref<f32>
      return %a, %b : f32, f32
    }}""").lower(pipeline)
    assert trace.origins(-1, "affine.load").source_lines == sources


def test_a_dead_op_is_not_matched_to_its_twin():
    trace = wb.load("""func.func @f(%a: i32) -> i32 {
      %x = arith.muli %a, %a : i32
      %dead = arith.muli %a, %a : i32
      return %x : i32
    }""").lower("canonicalize")
    assert trace.origins(1, "arith.muli").source_lines == (2,)
