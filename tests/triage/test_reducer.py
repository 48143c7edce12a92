import pytest

import workbench as wb
from tests.support import CASES
from tests.triage.buried import buried, count_ops, passes_of
from tests.triage.lit import assert_shows_a_wrong_answer


@pytest.mark.parametrize("name", ["wrong/masked-copy-folded-away", "missed/index-cast-round-trip"])
def test_a_buried_bug_comes_down_to_its_small_case(name, tmp_path):
    path = CASES / f"{name}.mlir"
    report = wb.load(buried(path, ops=120)).lower(passes_of(path)).check()
    small = report.reduce()
    assert count_ops(small) <= count_ops(wb.load(path))
    again = small.lower().check()
    assert again.stages[again.first_bad].step.name == report.stages[report.first_bad].step.name
    assert not again.reference.faults
    small.save_reproducer(test := tmp_path / "bug.mlir")
    assert_shows_a_wrong_answer(test)
    assert wb.load(test).lower().check().verdict == "differs"
