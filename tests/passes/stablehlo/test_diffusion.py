"""The diffusion kernel, and its variants with other reads and other indices."""

import numpy as np
import pytest

import workbench as wb
from tests.benchmarks.diffusion import as_written, variants
from tests.stablehlo_programs import count

VARIANTS = variants(elements=32)


@pytest.mark.parametrize("name", VARIANTS)
def test_only_the_stores_to_the_output_remain(name):
    folded = wb.load(VARIANTS[name]).lower("fold-constant-indices")
    (expected,) = folded[0].run().results
    for forward in ("gather-scatter-constant-forward", "forward-scratch"):
        result = folded[1].lower(forward)[1]
        assert count(result, "scatter") == 4
        np.testing.assert_array_equal(result.run().results[0], expected)
    assert count(result, "select") == 0


def test_the_masked_form_sees_nothing_until_the_indices_are_folded():
    result = wb.load(as_written(2)).lower("gather-scatter-constant-forward")[1]
    assert not result.changed
    assert "run fold-constant-indices first" in result.diagnostics[0].message


@pytest.mark.parametrize(
    "name", ["as written", "element in the indices", "element in flat indices"]
)
def test_the_ir_stays_small_at_full_size(name):
    trace = wb.load(variants()[name]).lower("fold-constant-indices,forward-scratch")
    assert count(trace[2], "scatter") == 4
    assert max(len(stage.text) for stage in trace) < 4 * len(trace[0].text)


def test_xla_makes_fewer_fusions_and_check_agrees():
    trace = wb.load(as_written(64)).lower("forward-scratch")
    before, after = (stage.run(on="cpu") for stage in trace)
    assert after.facts["fusions"] < before.facts["fusions"]
    assert wb.compare(before, after).agree
    assert trace.check().verdict == "same"
