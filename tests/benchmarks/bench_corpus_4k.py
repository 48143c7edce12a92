"""The corpus's 4k programs, host code included, pass their CHECK lines within the default timeout."""

import workbench as wb
from tests.benchmarks.figures import Figure
from tests.interpreter.dialects.test_corpus_xegpu import check_output
from tests.support import CORPUS
from workbench import limits


def measure():
    for path in sorted(CORPUS.glob("xegpu/*/*4kx4kx4k*.mlir")):
        run = wb.load(path).run()
        assert not run.faults, run.faults
        check_output(path, run.output)
        yield Figure(
            f"{path.parent.name}/{path.stem}", run.run_seconds, "limit", limits.RUN_SECONDS
        )
