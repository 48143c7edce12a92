"""Whole kernels give NumPy's answer, whichever stage of whichever target runs."""

import re

import pytest

import workbench as wb
from tests.triton.kernels import TARGETS, TUTORIALS, attention, compiled
from tests.triton.more_kernels import OTHERS, described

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


def test_each_thread_block_of_a_cluster_awaits_its_own_part_of_a_copy():
    case = described()
    case.constants["num_ctas"] = 2
    case.assert_right(case.compile("cuda:90")[-1])


def test_the_ping_pong_schedule_runs_unless_a_value_depends_on_the_lane():
    case = attention(1, 256, 64, (128, 64))
    case.constants |= {"num_warps": 8, "num_stages": 4}
    last = case.compile("hip:gfx942")[-1]
    case.assert_right(last)
    lane = re.search(r"(%\w+) = rocdl.workitem.id.x : i32", last.text)
    printing = (
        f'{lane[0]}\ntt.print "lane" {{hex = false, isSigned = array<i32: 1>}} : {lane[1]} : i32'
    )
    with pytest.raises(wb.WorkbenchError, match=r"tt\.print on line \d+ depends on the lane"):
        wb.load(last.text.replace(lane[0], printing)).run(*last.run().args)
