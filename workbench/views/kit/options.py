"""Holds what a user passes to `view(...)` against the keywords that the view's `draw` takes."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from workbench.errors import WorkbenchError

_KINDS: dict[Any, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    bool: (Integral | np.bool_, "True or False"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
}


def check_options(
    draw: Callable[..., Any], options: Mapping[str, Any], others: Sequence[str] = ()
) -> None:
    """`others` are options that are taken elsewhere, for the message to list."""
    parameters = signature(draw).parameters.values()
    named = {each.name: each for each in parameters if each.default is not Parameter.empty}
    catch_all = next((each for each in parameters if each.kind is each.VAR_KEYWORD), None)
    for name, value in options.items():
        if not (parameter := named.get(name, catch_all)):
            known = ", ".join([*others, *named]) or "none"
            raise WorkbenchError(f"This view has no {name}. Its options: {known}.")
        check_option(name, value, parameter.annotation)


def check_option(name: str, value: Any, annotation: Any) -> None:
    if wanted := _wanted_instead(value, annotation):
        raise WorkbenchError(f"{name} must be {wanted}, not {value!r}.")


def _wanted_instead(value: Any, annotation: Any) -> str | None:
    """`None` if the value is of that type, or the type is none of those that controls have."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (UnionType, Union):
        wanted = [_wanted_instead(value, member) for member in members]
        return " or ".join(map(str, wanted)) if all(wanted) else None
    if origin is Literal:
        return None if value in members else " or ".join(map(repr, members))
    if origin is Sequence:
        is_list = isinstance(value, list | tuple) or np.ndim(value) == 1
        fits = is_list and all(isinstance(item, Integral) for item in value)
        return None if fits else "a list of whole numbers"
    kind, description = _KINDS.get(annotation, (object, ""))
    return None if isinstance(value, kind) else description
