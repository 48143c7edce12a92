"""Finds the view of an object, and the stepper's panes, among the files of this package."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from workbench.views.base import View

_Base = TypeVar("_Base")


def view_of(subject: object, *args: Any, **options: Any) -> View[Any]:
    shown: type = type(subject)
    return _view_class(shown)(subject, *args, **options)


def subclasses_in(package: str, base: type[_Base], first: str = "") -> Iterator[type[_Base]]:
    """The subclasses defined under a package. Files are imported one by one, `first` first."""
    (folder,) = import_module(package).__path__
    files = sorted(Path(folder).rglob("[!_]*.py"))
    for file in sorted(files, key=lambda file: file.stem != first):
        module = import_module(".".join([package, *file.relative_to(folder).with_suffix("").parts]))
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
