"""Lets a user give an op its meaning from a notebook cell."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from workbench.errors import WorkbenchError
from workbench.interpreter.engine.calls import call_python
from workbench.interpreter.engine.definitions import USER_DEFINITIONS, Definition, Meaning
from workbench.interpreter.engine.site import Site
from workbench.ir.attributes import Elements

_Function = TypeVar("_Function", bound=Callable[..., Any])


def define_op(name: str) -> Callable[[_Function], _Function]:
    """Makes the interpreter run the op `name` by calling the decorated function.

        @wb.define_op("toy.scale")
        def scale(x, *, factor):
            return x * factor

    It is called once for each thread, with NumPy values; a memref arrives as a writable array.
    Keyword-only parameters are filled from the op's attributes, and one named `op` with the op.
    It replaces any meaning that the op had.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w+\.\S+", name):
        raise WorkbenchError('define_op takes the op\'s full name: @wb.define_op("toy.scale").')

    def register(function: _Function) -> _Function:
        prepare = partial(_prepare, function)
        USER_DEFINITIONS[name] = Definition(prepare, effects=True, variadic=True, rounds=True)
        return function

    return register


def _prepare(function: Callable[..., Any], op: Site) -> Meaning:
    if any(op.ir.regions) or op.ir.successors:
        op.unsupported("define_op cannot give a meaning to an op that has regions or successors")
    known = {"op": op.ir} | op.attributes
    keywords = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and name in known:
            value = known[name]
            keywords[name] = value.array() if isinstance(value, Elements) else value
    title, bound = f"the meaning of {op.name}", partial(function, **keywords)
    return lambda *operands, regions=(): call_python(
        op, title, bound, op.operand_types, op.result_types, *operands
    )
