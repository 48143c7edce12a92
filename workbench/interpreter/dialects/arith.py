"""Integer and float arithmetic."""

import operator
from typing import Any

import numpy as np

from workbench.interpreter.definitions import Meaning, elementwise, prepare
from workbench.interpreter.site import Site
from workbench.interpreter.values import wrap
from workbench.ir.attributes import Elements
from workbench.ir.types import IntegerType, element_of

_WRAPPING = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}
_FLOAT = {"arith.addf": operator.add, "arith.subf": operator.sub, "arith.mulf": operator.mul}


@prepare("arith.constant")
def constant(op: Site) -> Meaning:
    value = op.attributes["value"]
    if isinstance(value, Elements):
        value = value.array()
    else:
        value = wrap(value, op.type) if isinstance(op.type, IntegerType) else op.dtype.type(value)
    return lambda: value


@elementwise(*_WRAPPING)
def wrapping(op: Site) -> Meaning:
    function, element = _WRAPPING[op.name], element_of(op.type)
    assert isinstance(element, IntegerType)
    if element.width == 8 * op.dtype.itemsize:
        return function
    return lambda a, b: wrap(function(a.astype(np.int64), b.astype(np.int64)), element)


@elementwise(*_FLOAT)
def float_arithmetic(op: Site) -> Meaning:
    return _FLOAT[op.name]


@elementwise("arith.index_cast")
def index_cast(op: Site) -> Meaning:
    def cast(value: Any) -> Any:
        return wrap(value, op.type)

    return cast
