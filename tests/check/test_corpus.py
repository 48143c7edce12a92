import random

import pytest

import workbench as wb
from tests.check.corpus_traces import CPU_FILES, CPU_PIPELINE, XEGPU_FILES, XEGPU_PIPELINE
from tests.check.mutation import blamed_share
from tests.support import CASES


@pytest.mark.parametrize("path", CPU_FILES + XEGPU_FILES, ids=lambda path: path.stem)
def test_an_ordinary_pipeline_raises_no_alarm(path):
    report = wb.load(path).lower(CPU_PIPELINE if path in CPU_FILES else XEGPU_PIPELINE).check()
    # Some of them read memory that they never wrote, which leaves nothing to compare.
    assert report.verdict == ("unknown" if report.reference.faults else "same"), report


def test_planted_faults_are_blamed_on_their_stage():
    trace = wb.load(CASES / "right" / "subview-scattered-read.mlir").lower(CPU_PIPELINE)
    changing, blamed = blamed_share(trace, random.Random(0), 20, on_runner=True)
    assert blamed == changing > 5
