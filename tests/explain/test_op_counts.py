import re

import workbench as wb
from tests.lowering.programs import matmul, mlir_opt
from workbench.explain.op_meaning import meaning_of


def counted_by_mlir(text):
    report = mlir_opt(text, "--print-op-stats")
    rows = re.findall(r"(?m)^ *([\w.]+) *, (\d+)$", report.stderr + report.stdout)
    return {name: int(count) for name, count in rows}


def test_counts_are_those_of_print_op_stats():
    trace = wb.load(matmul()).lower("convert-linalg-to-loops,convert-scf-to-cf")
    for stage in trace:
        assert dict(stage.op_counts) == counted_by_mlir(stage.text)
    change = trace[1].op_counts.change
    assert (change["linalg.matmul"], change["scf.for"]) == (-1, 3)
    assert "+3 scf.for" in trace[1].op_counts.summary
    assert trace[1].op_counts["vector.contract"] == 0
    assert not trace[0].op_counts.change


def test_an_op_has_a_meaning_of_one_line():
    for name in ("scf.if", "xegpu.dpas", "llvm.add", "vector.mask", "transform.structured.pad"):
        assert re.fullmatch(r"[^\n`]{10,220}\.", meaning_of(name)), name
    assert meaning_of("toy.transpose") is None
    assert meaning_of("../../etc.x") is None
