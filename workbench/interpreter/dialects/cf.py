"""Branches between blocks, and assertions."""

from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.ir.model import Op, consecutive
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


def cases_of(op: Op) -> Any:
    cases = op.attributes["case_values"].array() if "case_values" in op.attributes else ()
    return np.asarray(cases).astype(dtype_of(op.operands[0].type))


def shares_of(op: Op) -> list[slice]:
    """Which of a switch's operands after the flag go to each successor; the default is first."""
    counts = (op.attributes["operandSegmentSizes"][1], *op.attributes["case_operand_segments"])
    return consecutive(counts)


@prepare("cf.switch", "llvm.switch", terminator=True, carries=True)
def switch(op: Site) -> Meaning:
    cases, shares = cases_of(op.ir), shares_of(op.ir)

    def run(flag: Any, *arguments: Any) -> tuple[Any, Any]:
        flag = op.defined(flag)
        choice = sum((flag == case) * number for number, case in enumerate(cases, 1))
        return choice, [arguments[share] for share in shares]

    return run


@define("cf.assert")
def assert_(op: Site, condition: Any) -> None:
    op.fault_if(~condition, "assertion", f"fails: {op.attributes['msg'].rstrip('.')}")
