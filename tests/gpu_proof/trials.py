"""The runs that make up the proof: the programs of the back ends' tests."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import workbench as wb
from tests.backends import test_corpus, test_faults, test_xla
from tests.backends.generated import generated
from tests.backends.programs import PROGRAMS
from tests.stablehlo_programs import random_chain
from tests.support import CASES, CORPUS

RUNNABLE_CASES = ("failing", "right", "unchanged", "wrong")


@dataclass
class Trial:
    name: str
    program: wb.Program
    args: list = field(default_factory=list)
    options: dict = field(default_factory=dict)
    expects: Callable | None = None
    """Asserts on the run. Without it, the run must agree with the interpreter's."""

    def check(self, run):
        if self.expects:
            return self.expects(run)
        wanted = self.program.run(*self.args, **self.options)
        if wanted.faults:  # it counts on what hardware happens to do, such as zeroed buffers
            wanted = self.program.run(*self.args, on="cpu", **self.options)
        both = wb.compare(wanted, run)
        assert both.agree, both


def against_numpy(name):
    case = PROGRAMS[name]()
    return Trial(name, case.program(), case.args, case.options, case.check)


def faulting(kind, text, *args):
    def expects(run):
        assert [fault.kind for fault in run.faults] == [kind], run

    return Trial(kind, wb.load(text), [test_faults.FOUR, *args], {"timeout": 5}, expects)


def named_barrier_in_two_branches():
    """One subgroup stores 7 before the barrier, and the other copies it afterwards."""

    def expects(run):
        assert not run.faults and run.args[0].tolist() == [7, 7], run

    program = wb.load(CASES / "faults" / "nbarrier-two-branches.mlir")
    return Trial("named-barrier-in-two-branches", program, expects=expects)


def trials():
    yield from map(against_numpy, PROGRAMS)
    yield faulting("crash", test_faults.STORE, 2**44)
    yield faulting("timeout", test_faults.SPIN.replace("BODY", ""))
    for path in sorted(CASES.glob("*/*.mlir")):
        if path.parent.name in RUNNABLE_CASES and "slice-desc" not in path.name:
            yield Trial(f"case-{path.stem}", wb.load(path))
    yield named_barrier_in_two_branches()
    for seed in range(24):
        yield Trial(f"generated-{seed}", *generated(seed))
    for path in test_corpus.FILES:
        yield Trial("-".join(path.relative_to(CORPUS).with_suffix("").parts), wb.load(path))
    yield Trial("xla-double", wb.load(test_xla.DOUBLE), [np.array([1, 1 + 2**-40, 3])])
    yield Trial("xla-product", wb.load(test_xla.PRODUCT))
    for seed in range(4):
        kernel = random_chain(seed)
        yield Trial(f"xla-chain-{seed}", wb.load(kernel.text), kernel.args)
