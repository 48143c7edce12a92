"""Whole kernels give NumPy's answer, whichever stage of whichever target runs."""

import pytest

from tests.triton.kernels import TARGETS, TUTORIALS, compiled
from tests.triton.more_kernels import OTHERS

each_target = pytest.mark.parametrize("target", TARGETS)


def distinct_stages(trace):
    assert not trace.failure
    return [trace[0], *(stage for stage in trace if stage.changed)]


@each_target
@pytest.mark.parametrize("make", TUTORIALS)
def test_a_tutorial_is_right_at_every_stage(make, target):
    case = make()
    for stage in distinct_stages(compiled(make, target)):
        case.assert_right(stage)


@each_target
@pytest.mark.parametrize("make", OTHERS)
def test_the_rest_of_the_language_is_right_at_the_start_middle_and_end(make, target):
    case = make()
    stages = distinct_stages(compiled(make, target))
    for stage in (stages[0], stages[len(stages) // 2], stages[-1]):
        case.assert_right(stage)
