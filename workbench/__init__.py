"""MLIR Workbench: load IR, step through its lowering, see its layouts, and run every stage."""

import sys
from importlib import import_module
from typing import Any

from workbench.errors import WorkbenchError as WorkbenchError

# Imported on first use, which keeps `import workbench` and the command quick.
_HOMES = {
    "Program": "program",
    "Question": "views.of_course.quiz",
    "Trace": "trace",
    "back_ends": "running.dispatch",
    "compare": "check.side_by_side",
    "define_op": "interpreter.user_ops",
    "example": "loading",
    "example_text": "loading",
    "examples": "loading",
    "exercise": "course.exercises",
    "layout": "layouts",
    "load": "loading",
    "load_run": "backends.bundles",
    "measure": "check.measurements",
    "pattern": "lowering.user.python_passes",
    "patterns": "lowering.user.python_passes",
    "quiz": "views.of_course.quiz",
    "show": "views.of_runs.array",
    "upload": "loading",
}


def __getattr__(name: str) -> Any:
    if name == "limits":
        return import_module("workbench.limits")
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "WorkbenchError", "limits"]


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%mlir`. Importing the package in a notebook does this too."""
    import_module("workbench.magics").register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
