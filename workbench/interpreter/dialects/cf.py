"""Branches between blocks, and assertions."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from workbench.interpreter.definitions import Meaning, define, prepare
from workbench.interpreter.site import Site
from workbench.ir.types import dtype_of


@prepare("cf.br", "llvm.br", terminator=True, carries=True)
def branch(op: Site) -> Meaning:
    return lambda *arguments: (0, (arguments,))


@prepare("cf.cond_br", "llvm.cond_br", terminator=True, carries=True)
def conditional_branch(op: Site) -> Meaning:
    taken = op.attributes["operandSegmentSizes"][1]

    def run(condition: Any, *arguments: Any) -> tuple[Any, Any]:
        passed = (arguments[:taken], arguments[taken:])
        if type(condition) is np.bool_:
            return (0 if condition else 1), passed
        return np.where(op.defined(condition), 0, 1)[()], passed

    return run


@prepare("cf.switch", "llvm.switch", terminator=True, carries=True)
def switch(op: Site) -> Meaning:
    cases = op.attributes["case_values"].array() if "case_values" in op.attributes else ()
    cases = np.asarray(cases).astype(dtype_of(op.operand_types[0]))
    counts = (op.attributes["operandSegmentSizes"][1], *op.attributes["case_operand_segments"])
    spans = list(pairwise(accumulate(counts, initial=0)))

    def run(flag: Any, *arguments: Any) -> tuple[Any, Any]:
        flag = op.defined(flag)
        choice = sum((flag == case) * number for number, case in enumerate(cases, 1))
        return choice, [arguments[start:end] for start, end in spans]

    return run


@define("cf.assert")
def assert_(op: Site, condition: Any) -> None:
    op.fault_if(~condition, "assertion", f"fails: {op.attributes['msg'].rstrip('.')}")
