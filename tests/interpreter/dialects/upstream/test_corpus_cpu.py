"""Other people's CPU programs pass their own CHECK lines, at every stage of their own pipelines."""

import re

import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import tool
from tests.interpreter.kernels import run
from tests.support import CORPUS
from workbench.interpreter.runtime.printing import words_of
from workbench.lowering.catalog import catalog

PROGRAMS = sorted((CORPUS / "cpu").rglob("*.mlir"))
# These say so in their own comments, and check what a CPU happens to do.
OWN_FAULTS = {
    "vector-gather": {"out-of-bounds"},
    "vector-load": {"out-of-bounds"},
    "vector-maskedload": {"out-of-bounds"},
    "vector-scatter": {"out-of-bounds"},
    "vector-store": {"uninitialized"},
}


def upstream_passes(text):
    """Those of the RUN line, without the ones that only that project's own tool has."""
    command = " ".join(re.findall(r"// RUN:(.*)", text)).partition("|")[0]
    flags = re.findall(r"""(?<!\S)--?([\w-]+)(="[^"]*"|=\S+)?""", command)
    return " ".join(f"--{name}{options}" for name, options in flags if name in catalog())


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_every_stage_passes_the_check_lines(path):
    text = path.read_text()
    trace = wb.load(text).lower(upstream_passes(text))
    assert not trace.failure, trace.failure
    outputs = {}
    for number, stage in enumerate(trace):
        if stage.changed or not number:
            done = run(stage)
            kinds = {fault.kind for fault in done.faults}
            assert kinds == OWN_FAULTS.get(path.stem, set()), f"stage {number}: {done.faults}"
            returned = "".join(f"{words_of(result)[0]}\n" for result in done.results)
            outputs.setdefault(done.output + returned, number)
    for output in outputs:
        tool("llvm", "FileCheck", output, path)
