"""MLIR Workbench: load IR, step through its lowering, see its layouts, and run every stage."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from workbench import wiring as _wiring
from workbench.errors import WorkbenchError as WorkbenchError

if TYPE_CHECKING:
    from workbench import limits as limits
    from workbench.backends.bundles import load_run as load_run
    from workbench.check.measurements import measure as measure
    from workbench.check.side_by_side import compare as compare
    from workbench.course.exercises import exercise as exercise
    from workbench.course.progress import progress as progress
    from workbench.interpreter.user_ops import define_op as define_op
    from workbench.layouts import layout as layout
    from workbench.loading import example as example
    from workbench.loading import example_text as example_text
    from workbench.loading import examples as examples
    from workbench.loading import load as load
    from workbench.loading import upload as upload
    from workbench.lowering.user.python_passes import pattern as pattern
    from workbench.lowering.user.python_passes import patterns as patterns
    from workbench.program import Program as Program
    from workbench.running.dispatch import back_ends as back_ends
    from workbench.trace import Trace as Trace
    from workbench.triage.divergence import diverge as diverge
    from workbench.triton_launch import triton as triton
    from workbench.views.of_course.quiz import Question as Question
    from workbench.views.of_course.quiz import quiz as quiz
    from workbench.views.of_runs.array import show as show

# Imported on first use, which keeps `import workbench` and the command quick.
_HOMES = {
    "Program": "program",
    "Question": "views.of_course.quiz",
    "Trace": "trace",
    "back_ends": "running.dispatch",
    "compare": "check.side_by_side",
    "diverge": "triage.divergence",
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
    "progress": "course.progress",
    "quiz": "views.of_course.quiz",
    "show": "views.of_runs.array",
    "triton": "triton_launch",
    "upload": "loading",
}


def _import_on_first_use(name: str) -> object:
    if name == "limits":
        return import_module("workbench.limits")
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_HOMES[name]}"), name)


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _import_on_first_use

_wiring.renderer = lambda: cast("_wiring.Renderer", import_module("workbench.views"))
_wiring.traffic_of = lambda *args, **model: import_module("workbench.traffic.traffic").traffic_of(
    *args, **model
)


def __dir__() -> list[str]:
    return [*_HOMES, "WorkbenchError", "limits"]


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%mlir`. Importing the package in a notebook does this too."""
    import_module("workbench.magics").register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
