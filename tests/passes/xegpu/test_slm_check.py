import pytest

import workbench as wb
from tests.support import CASES
from workbench.passes.slm_limits import XE_IMEX_SLM_LIMITS
from workbench.passes.xegpu.slm_check import check_slm
from workbench.views.blocks import Table, walk
from workbench.views.of_ir.slm_report import SlmReportView


def test_the_table_reads_as_the_four_rules():
    assert list(map(str, XE_IMEX_SLM_LIMITS)) == [
        "no 2-D block access",
        "1-D block access only as 64 × f32",
        "2-D scattered access only for f32",
        "1-D scattered access only as 32 elements",
    ]


def test_each_broken_rule_is_reported_with_its_line_and_an_alternative():
    program = wb.example("slm-illegal")
    report = check_slm(program.module)
    assert len(report.accesses) == 4
    assert [(access.form, access.rule) for access in report.violations] == [
        ("1-D block, 64 f16", "1-D block access only as 64 × f32"),
        ("2-D scattered, 4×32 f16", "2-D scattered access only for f32"),
        ("1-D scattered, 16 f16", "1-D scattered access only as 32 elements"),
    ]
    lines = program.text.splitlines()
    assert all(access.op in lines[access.line - 1] for access in report.accesses)
    assert "use 4 loads, scattered, of 32 elements" in report.violations[1].alternative
    assert "16 live in the last, the rest masked" in repr(report)


def test_a_2d_block_descriptor_that_mlir_lets_through():
    shared = "memref<8x16xf32, #gpu.address_space<workgroup>>"
    program = wb.load(f"""func.func @f(%m: {shared}) {{
      %d = xegpu.create_nd_tdesc %m : {shared} -> !xegpu.tensor_desc<8x16xf32>
      %v = xegpu.load_nd %d[0, 0] : !xegpu.tensor_desc<8x16xf32> -> vector<8x16xf32>
      return }}""")
    (access,) = check_slm(program.module).violations
    assert access.rule == "no 2-D block access"
    assert "2 loads of a 1-D block of 64" in access.alternative


def test_an_address_that_lost_its_space():
    stage = wb.load(CASES / "wrong" / "slm-read-becomes-global.mlir").lower(
        "convert-vector-to-xegpu"
    )[1]
    (access,) = check_slm(stage.module).violations
    assert "typed as global" in access.rule


@pytest.mark.parametrize(("subgroups", "legal"), [(4, True), (2, False)])
def test_a_layout_cuts_an_access_into_its_messages(subgroups, legal):
    program = wb.load("""func.func @f(%m: memref<128xf16, 3>, %i: index, %x: f16) {
      %v = vector.broadcast %x : f16 to vector<128xf16>
      vector.transfer_write %v, %m[%i] : vector<128xf16>, memref<128xf16, 3>
      return }""")
    stage = program.lower(f"transfer-to-scatter,attach-xegpu-layouts{{sg-layout={subgroups}}}")[2]
    assert check_slm(stage.module).ok is legal


def test_global_memory_has_no_limits():
    report = check_slm(wb.example("scattered-load").lower("transfer-to-scatter")[1].module)
    assert (report.ok, report.accesses) == (True, ())


def test_the_view_lists_the_rules_and_marks_each_access():
    report = check_slm(wb.example("slm-illegal").module)
    rules, accesses = (b for b in walk(SlmReportView(report).draw()) if isinstance(b, Table))
    assert len(rules.rows) == 4
    assert list(accesses.tones) == ["bad", "bad", "bad", "good"]
