"""Functions and calls."""

from typing import Any

from workbench.interpreter.engine.calls import resolve_callee
from workbench.interpreter.engine.definitions import Meaning, define, define_yields, prepare
from workbench.interpreter.engine.site import Site
from workbench.runs.entry import callee_of, lookup

define_yields("func.return")


@prepare("func.call", effects=True, carries=True, variadic=True)
def call(op: Site) -> Meaning:
    return resolve_callee(op, callee_of(op.ir) or op.unsupported("its callee does not exist"))


@prepare("func.constant")
def constant(op: Site) -> Meaning:
    function = lookup(op.ir, op.attributes["value"])
    if function is None or not function.regions[0]:
        op.unsupported("the function has no body")
    callee = op.machine.function(function)
    return lambda: callee


@define("func.call_indirect", effects=True, carries=True, variadic=True)
def call_indirect(op: Site, callee: Any, *arguments: Any) -> Any:
    return op.defined(callee)(*arguments)
