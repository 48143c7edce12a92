import numpy as np
import pytest

import workbench as wb

LAYOUT = "#xegpu.layout<sg_layout = [2, 2], sg_data = [2, 2]>"


@pytest.fixture(scope="module")
def trace():
    return wb.example("slm-add").lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"line": "7"}, "line must be a whole number or None, not '7'"),
        ({"value": 3}, "value must be text or None, not 3"),
        ({"value": "%1", "workgroup": "y"}, "workgroup must be a whole number or a list of"),
        ({"value": "%1", "cell": [0.5]}, "cell must be a list of whole numbers"),
        ({"pane": "Run", "against": "first"}, "against must be 'input' or 'before' or None"),
        ({"pane": "Memory", "banks": "many"}, "banks must be a whole number"),
        ({"pane": "Data flow", "extent": "all"}, "extent must be 'function' or 'backward'"),
    ],
)
def test_the_stepper_refuses_an_option_of_the_wrong_kind(trace, options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        trace.view(**options)


def test_other_views_refuse_them_too(trace):
    with pytest.raises(wb.WorkbenchError, match=r"level must be .*'lane'.*, not 'lanes'"):
        wb.layout(LAYOUT, (4, 4)).view(level="lanes")
    with pytest.raises(wb.WorkbenchError, match="Its options: fault, page, near, whole"):
        trace[0].run().view(colour=1)


def test_numpy_numbers_and_tuples_will_do(trace):
    widget = trace[0].run().view(page=np.int64(0), near=np.array([1, 2]), whole=np.True_)
    assert "image/png" in widget._repr_mimebundle_()[0]


def test_a_number_is_the_index_of_a_questions_answer():
    assert wb.Question("2 + 2?", [3, 4], 1, "").lettered[1] == "b) 4"
    with pytest.raises(wb.WorkbenchError, match="by its index"):
        wb.Question("2 + 2?", [3, 4], 4, "")
