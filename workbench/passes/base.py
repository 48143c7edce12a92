"""What a pass of our own is, and how one is found by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from workbench.ir.bindings import Build
from workbench.ir.diagnostics import Diagnostic, position_of


@dataclass(frozen=True)
class Pass(ABC):
    """A frozen dataclass whose fields are the options; its docstring's first line describes it.

    Field `sg_layout: tuple[int, ...]` is option `sg-layout=4,2`. Fields may be `bool`, `int`,
    `float`, `str` or tuples of those, and `metadata={"help": ...}` describes one.
    """

    build: ClassVar[Build] = "upstream"

    @abstractmethod
    def run(self, module: Any) -> Iterable[Diagnostic] | None:
        """Rewrites the native op in place, in the worker, and returns or yields its remarks.

        `module` is the op that the pass is nested under. Raising `WorkbenchError` fails the pass.
        """


def remark(op: Any, message: str) -> Diagnostic:
    return Diagnostic("remark", f"{op.operation.name}: {message}", *position_of(op.location))


@cache
def own_pass(name: str) -> type[Pass] | None:
    """The pass of that name, imported only now."""
    if name not in _module_names():
        return None
    module = import_module(_module_names()[name])
    for value in vars(module).values():
        is_pass = isinstance(value, type) and issubclass(value, Pass) and value is not Pass
        if is_pass and value.__module__ == module.__name__:
            found: type[Pass] = value
            return found
    return None


def own_passes() -> dict[str, type[Pass]]:
    return {name: found for name in _module_names() if (found := own_pass(name))}


@cache
def _module_names() -> dict[str, str]:
    """The module that would hold each pass: a file of its name, here or one folder down."""
    folder = Path(__file__).parent
    return {
        file.stem.replace("_", "-"): ".".join(
            ["workbench.passes", *file.relative_to(folder).with_suffix("").parts]
        )
        for file in sorted([*folder.glob("[!_]*.py"), *folder.glob("*/[!_]*.py")])
    }
