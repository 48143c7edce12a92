"""A fault that is planted in one stage is blamed on that stage."""

import re

import pytest

import workbench as wb
from tests.triton.kernels import (
    attention,
    compiled,
    dropout,
    layer_norm,
    matmul,
    softmax,
    vector_add,
)
from workbench.check.arithmetic import arithmetic_of
from workbench.runs.signatures import entry_of


def whole_tiles():
    return vector_add(256)


def planted(make, target, step, right, wrong, is_called=True):
    """The input, the stage before that pass, its result with a fault, and the sound last stage."""
    trace = compiled(make, target)
    at = next(index for index, stage in enumerate(trace) if stage.step == step)
    text, count = re.subn(right, wrong, trace[at].text, count=1)
    assert count
    first = trace[0] if is_called else wb.load(trace[0].text)
    return wb.Trace.of(first, trace[at - 1], wb.load(text, name="planted"), trace[-1])


@pytest.mark.parametrize(
    "plant",
    [
        (whole_tiles, "cuda:80", "tritongpu-coalesce", r"(tt.load %\w+), %\w+", r"\1"),
        (whole_tiles, "cuda:80", "tritongpu-coalesce", "cmpi slt", "cmpi sle"),
        (softmax, "cuda:80", "tritongpu-coalesce", "0xFF800000", "0x00000000"),
        (matmul, "cuda:80", "tritongpu-pipeline", "num = 2", "num = 4"),
        (matmul, "hip:gfx942", "tritonamdgpu-convert-buffer-ops", "arith.mulf", "arith.addf"),
        (dropout, "hip:gfx942", "tritongpu-coalesce", "cmpf ogt", "cmpf olt"),
        (layer_norm, "cuda:90", "tritongpu-coalesce", r"addf (%\w+), %eps", r"subf \1, %eps"),
        (attention, "cuda:90", "tritongpu-pipeline", "cmpi sge, (.*x)", r"cmpi sgt, \1"),
        (matmul, "cuda:80", "allocate-shared-memory-nv", "offset = 8192", "offset = 4096"),
        (whole_tiles, "cuda:80", "tritongpu-coalesce", r"(tt.load %\w+), %\w+", r"\1", False),
        (matmul, "cuda:90", "tritongpu-pipeline", "pendings = 0", "pendings = 1", False),
    ],
    ids=lambda plant: f"{plant[0].__name__}-{plant[4]}",
)
def test_a_planted_fault_is_blamed_with_a_witness(plant):
    trace = planted(*plant)
    report = trace.check(effort=0.05)
    assert (report.verdict, report.first_bad) == ("differs", 2)
    assert not report.witness.run(trace[1]).faults


def test_a_lost_mask_in_the_prologue_of_a_loop_shows_on_less_than_one_trip():
    trace = planted(
        matmul,
        "hip:gfx942",
        "tritonamdgpu-pipeline",
        r"(tt.load %\w+), %\w+, %\w+( .*prologue)",
        r"\1\2",
    )
    assert trace[:3].check(effort=0.05).first_bad == 2


def test_a_sum_in_f32_excuses_little_in_an_f16_result():
    trace = planted(
        matmul, "hip:gfx942", "tritonamdgpu-pipeline", r"dense<0\.0+e\+00>(.*f32)", r"dense<0.5>\1"
    )
    assert not wb.compare(before=trace[0].run(), after=trace[2].run()).agree


def test_the_length_of_a_flat_array_is_not_taken_for_the_trips_of_a_loop():
    stage = compiled(matmul, "cuda:80")[1]
    assert arithmetic_of(entry_of(stage.stage, None), 2**16).terms <= 2**16


def test_the_search_keeps_a_promise_of_divisibility():
    # Clearing the low bits of n changes nothing while n is a multiple of 16, but bit 4 does.
    def clearing(bits):
        cleared = rf"%m = arith.constant {-(2**bits)} : i32\n%k = arith.andi %n, %m : i32\n\1%k"
        return planted(
            whole_tiles, "cuda:80", "tritongpu-coalesce", r"(%\w+ = tt.splat )%n", cleared
        )

    assert clearing(4).check().verdict == "same"
    assert clearing(5).check().witness.args[3] % 32 == 16


def test_a_sound_compilation_is_the_same_on_more_inputs_than_its_call():
    report = compiled(matmul, "cuda:90").check()
    assert report.verdict == "same" and report.evidence.inputs > 1
