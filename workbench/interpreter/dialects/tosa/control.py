"""Conditions, loops and variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.tosa.common import scalar
from workbench.interpreter.engine.definitions import Region, define, define_yields
from workbench.interpreter.engine.site import Site
from workbench.ir.types import dtype_of

define_yields("tosa.yield")


class _Variables(dict[str, Any]):
    """The value of each `tosa.variable` that was written, by its name."""


@define("tosa.cond_if", effects=True, carries=True)
def cond_if(op: Site, condition: Any, *inputs: Any, regions: Sequence[Region]) -> Sequence[Any]:
    taken = 0 if op.defined(scalar(condition)) else 1
    return regions[taken](*inputs[: len(op.ir.regions[taken][0].arguments)])


@define("tosa.while_loop", effects=True, carries=True)
def while_loop(op: Site, *carried: Any, regions: Sequence[Region]) -> Sequence[Any]:
    while op.defined(scalar(regions[0](*carried)[0])):
        carried = regions[1](*carried)
        op.machine.tick(op.ir)
    return carried


@define("tosa.variable")
def variable(op: Site) -> None:
    """A declaration, which `variable_read` looks up."""


@define("tosa.variable_write", carries=True)
def variable_write(op: Site, value: Any) -> None:
    op.machine.state(_Variables)[op.attributes["name"]] = value


@define("tosa.variable_read", effects=True)
def variable_read(op: Site) -> Any:
    name, written = op.attributes["name"], op.machine.state(_Variables)
    if name in written:
        return written[name]
    declarations = (each for scope in op.ir.ancestors() for each in scope.children())
    declared = next(each for each in declarations if each.symbol == name).attributes
    if "initial_value" in declared:
        return declared["initial_value"].array()[()]
    cause = op.describe("uninitialized", f"reads @{name}, which was never written")
    zeros = np.zeros(declared["var_shape"].array(), dtype_of(op.type))
    return op.machine.mark_undefined(zeros, True, cause)
