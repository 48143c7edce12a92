import sys

import pytest

import workbench as wb
from tests.lowering.programs import SUMS, match, matmul, script, vectorize
from workbench.ir.bindings import installed_file

MLIR_OPT = installed_file("mlir", "bin/mlir-opt")
TOY = "toy.func @main() {\n  %0 = toy.transpose(%1)\n  toy.return\n}\n"


def tool(folder, body):
    path = folder / "my $(tool); -opt"
    path.write_text(
        f"#!{sys.executable}\nimport os, sys, time\nflags, text = ' '.join(sys.argv), sys.stdin.read()\n{body}\n"
    )
    path.chmod(0o755)
    return path


def test_a_real_tool_gives_the_same_stages():
    pipeline = (
        "convert-linalg-to-affine-loops,affine-loop-tile{tile-size=2},buffer-deallocation-pipeline"
    )
    ours, theirs = (wb.load(matmul()).lower(pipeline, opt=opt) for opt in (None, MLIR_OPT))
    assert [each.text for each in theirs] == [each.text for each in ours]
    assert [each.changed for each in theirs] == [each.changed for each in ours]


def test_a_script_and_a_python_pass_join_its_pipeline():
    given = script(match("%mm", "linalg.matmul"), vectorize("%mm"))
    trace = wb.load(matmul()).lower(
        ["transform-interpreter", lambda module: None, "cse"], script=given, opt=MLIR_OPT
    )
    assert trace.failure is None
    assert trace[3].op_counts["vector.transfer_write"] == 1


def test_a_dialect_that_only_the_tool_knows_is_stepped(tmp_path):
    opt = tool(
        tmp_path, "print(text.replace('toy.transpose', 'toy.flip') if 'flip' in flags else text)"
    )
    trace = wb.load(TOY, opt=opt).lower("nothing,flip")
    assert [each.changed for each in trace] == [False, False, True]
    assert trace[2].op_counts.change == {"toy.flip": 1, "toy.transpose": -1}
    assert trace.origins(2, "toy.return").source_lines == (3,)
    assert trace.edit("flip")[1].changed


def test_no_shell_reads_the_tool_or_the_pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opt = tool(tmp_path, "print(text)")
    assert wb.load(SUMS).lower("p{x=$(touch made);`touch made`}", opt=opt).failure is None
    with pytest.raises(wb.WorkbenchError, match="not a program"):
        wb.load(SUMS).lower("cse", opt=f"{MLIR_OPT}; touch made")
    assert list(tmp_path.iterdir()) == [opt]


@pytest.mark.parametrize(
    ("body", "kind", "said"),
    [
        ("print('LLVM ERROR: no luck', file=sys.stderr); os.abort()", "crash", "no luck"),
        (
            "sys.exit('<stdin>:2:3: error: not this')",
            "error",
            "not this\nat line 2 of the stage before: func.func",
        ),
        ("time.sleep(60)", "timeout", "stopped after"),
        ("pass", "error", "printed no IR"),
    ],
)
def test_a_tool_that_stops_leaves_the_earlier_stages(tmp_path, body, kind, said):
    opt = tool(tmp_path, f"if 'bad' in flags and text: {body}\nelse: print(text)")
    trace = wb.load(SUMS).lower("good,bad,good", opt=opt, timeout=2)
    assert (len(trace), trace.failure.kind) == (2, kind)
    assert said in trace.failure.message


def test_what_the_tool_refuses_is_refused_at_once():
    with pytest.raises(wb.WorkbenchError, match="mlir-opt has no pass named flip"):
        wb.load(SUMS).lower("flip", opt=MLIR_OPT)
    with pytest.raises(wb.WorkbenchError, match="<string>:1") as refusal:
        wb.load(TOY, opt=MLIR_OPT)
    assert refusal.value.line == 1


@pytest.mark.parametrize("name", ["convert-vector-to-xegpu", "canonicalize"])
def test_a_tool_with_a_debug_log_gives_reasons_and_rewrites(name):
    program = wb.load("""
    func.func @f(%m: memref<10xf32>, %at: index, %pad: f32) -> vector<4xf32> {
      %one = arith.constant 1 : index
      %x = arith.addi %at, %one : index
      %y = arith.addi %x, %one : index
      %v = vector.transfer_read %m[%y], %pad : memref<10xf32>, vector<4xf32>
      return %v : vector<4xf32>
    }""")
    ours, theirs = (program.lower(name, opt=opt)[1] for opt in (None, MLIR_OPT))
    assert theirs.why().reasons == ours.why().reasons != []
    assert [each.line for each in theirs.why().ops] == [each.line for each in ours.why().ops]
    assert [each.diff for each in theirs.rewrites()] == [each.diff for each in ours.rewrites()]


def test_a_named_pipeline_whose_dumps_are_too_long_is_one_step(monkeypatch):
    program = wb.load(matmul())
    expected = program.lower("buffer-deallocation-pipeline")[-1].text
    monkeypatch.setattr(wb.limits, "FILE_BYTES", 2 * len(expected))
    trace = program.lower("buffer-deallocation-pipeline", opt=MLIR_OPT)
    assert (trace.failure, len(trace), trace[1].text) == (None, 2, expected)


def test_a_crash_behind_a_python_wrapper_is_a_crash(tmp_path):
    crash = "print('Stack dump:', file=sys.stderr); sys.exit(-11)"
    opt = tool(tmp_path, f"if 'bad' in flags and text: {crash}\nelse: print(text)")
    assert wb.load(SUMS).lower("bad", opt=opt).failure.kind == "crash"
