"""Gives a public method a clear error for a misspelt keyword."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from workbench.errors import WorkbenchError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def checks_keywords(method: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Raises `WorkbenchError`, with the nearest option, where Python would raise `TypeError`."""
    known = [name for name in signature(method).parameters if name not in ("self", "args")]

    @wraps(method)
    def checked(*args: _Parameters.args, **options: _Parameters.kwargs) -> _Result:
        for name in options:
            if name not in known:
                close = ", ".join(get_close_matches(name, known, n=1) or known)
                raise WorkbenchError(f"{method.__name__} has no option {name}=. Try: {close}.")
        return method(*args, **options)

    return checked
