import pytest

import workbench as wb
from workbench.views.blocks import Bars, Text, walk
from workbench.views.of_runs.measurements import MeasurementsView


def test_each_variant_is_counted_timed_and_compared():
    program = wb.example("scratch-chain")
    wrong = wb.load(program.text.replace("[6, 4, 2, 1]", "[6, 4, 2, 0]"))
    measured = wb.measure({"before": program, "after": program.lower()[-1], "wrong": wrong})
    assert repr(measured).splitlines()[1:] == [
        "before: same answer",
        "after: same answer",
        "wrong: another answer",
    ]
    view, first = MeasurementsView(measured), measured.variants["after"].run
    ops, fusions, times = (block.bars for block in walk(view.draw()) if isinstance(block, Bars))
    assert ops["before"] == 13
    assert fusions["after"] < fusions["before"]
    assert min(times.values()) > 0
    assert measured.variants["after"].run is first
    said = [block.text for block in walk(view.draw(repeats=1)) if isinstance(block, Text)]
    assert said == ["wrong: another answer"]
    assert measured.variants["after"].run is not first


def test_it_takes_a_dict_of_programs():
    with pytest.raises(wb.WorkbenchError, match="dict of programs"):
        wb.measure([wb.example("scratch-chain")])
