import pytest

import workbench as wb
from workbench.check.measurements import Measurement
from workbench.views.blocks import Bars, walk
from workbench.views.of_runs.measurements import MeasurementsView


def test_each_variant_is_counted_timed_and_compared():
    program = wb.example("scratch-chain")
    wrong = wb.load(program.text.replace("[6, 4, 2, 1]", "[6, 4, 2, 0]"))
    measured = wb.measure({"before": program, "after": program.lower()[-1], "wrong": wrong})
    view, first = MeasurementsView(measured), measured.variants["after"]
    assert view.text().splitlines()[1:] == [
        "before: same answer",
        "after: same answer",
        "wrong: another answer",
    ]
    assert len(first.times) >= 3 and min(first.times) > 0
    assert f"after: same answer, {first.spread}" in repr(measured) and " ms to " in first.spread
    ops, fusions, times = (block for block in walk(view.draw()) if isinstance(block, Bars))
    assert ops.bars["before"] == 13
    assert fusions.bars["after"] < fusions.bars["before"]
    assert times.spans["after"] == (1000 * min(first.times), 1000 * max(first.times))
    assert measured.variants["after"] is first
    view.answer("again", {})
    assert measured.variants["after"] is not first


@pytest.mark.parametrize(
    ("times", "said"),
    [
        ((1, 2, 3), "5× faster"),
        ((1, 2, 9), "no clear difference in time"),
        ((11.5, 12, 12), "no clear difference in time"),
        ((15, 20, 90), "2× slower"),
    ],
)
def test_variants_are_ranked_only_where_their_times_lie_apart(times, said):
    first, other = (Measurement(None, None, True, each) for each in ((8, 10, 11), times))
    assert other.speed_against(first) == said


def test_it_takes_a_dict_of_programs():
    with pytest.raises(wb.WorkbenchError, match="dict of programs"):
        wb.measure([wb.example("scratch-chain")])
