"""Finds the view of an object, and the stepper's panes, among the files of this package."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar

from workbench.views.base import View

_Base = TypeVar("_Base")


def view_of(subject: object, *args: Any, **options: Any) -> View[Any]:
    shown: type = type(subject)
    return _view_class(shown)(subject, *args, **options)


def subclasses_in(package: str, base: type[_Base], first: str = "") -> Iterator[type[_Base]]:
    """Those that the package's files define. Files are imported one by one, `first` first."""
    names = [module.name for module in iter_modules(import_module(package).__path__)]
    for name in sorted(names, key=lambda name: name != first):
        module = import_module(f"{package}.{name}")
        for found in vars(module).values():
            is_own = isinstance(found, type) and found.__module__ == module.__name__
            if is_own and issubclass(found, base):
                yield found


@cache
def _view_class(shown: type) -> type[View[Any]]:
    for ancestor in shown.__mro__:
        file_name = re.sub(r"(?<!^)(?=[A-Z])", "_", ancestor.__name__).lower()
        for view in subclasses_in("workbench.views", View, file_name):
            if ancestor.__name__ in vars(view).get("shows", ()):
                return view
    return View
