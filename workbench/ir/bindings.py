"""The only place that imports MLIR. The import happens on first use, and so only in a worker.

There are two builds, upstream's and jaxlib's (for StableHLO). Each worker holds one of them, and
`ir`, `passmanager` and `rewrite` stand for that build's modules.
"""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from workbench.errors import WorkbenchError

Build = Literal["upstream", "jaxlib"]
BUILD_VARIABLE = "WORKBENCH_MLIR_BUILD"


def current_build() -> Build:
    return "jaxlib" if os.environ.get(BUILD_VARIABLE) == "jaxlib" else "upstream"


def mlir_module(name: str) -> Any:
    """A module of this worker's build, such as `dialects.arith` or `execution_engine`."""
    package = "jaxlib.mlir" if current_build() == "jaxlib" else "mlir"
    return import_module(f"{package}.{name}")


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        value = getattr(mlir_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


ir: Any = _LazyModule("ir")
passmanager: Any = _LazyModule("passmanager")
rewrite: Any = _LazyModule("_mlir_libs._mlir.rewrite")  # jaxlib has no public name for it


def new_context() -> Any:
    """A fresh context for each module, since a context never frees its types and attributes."""
    if current_build() == "jaxlib":
        mlir_module("dialects.stablehlo").register_stablehlo_passes()
        context = import_module("jax.interpreters.mlir").make_ir_context()
    else:
        context = ir.Context()
        context.enable_multithreading(False)  # keeps diagnostics and debug output in order
    context.allow_unregistered_dialects = True
    return context


def bare_context() -> Any:
    """A context that spares loading every dialect: enough for a pipeline, or for disguised IR."""
    if current_build() == "jaxlib":
        return new_context()
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    return context


@cache
def installed_file(package: Literal["mlir", "llvm"], relative: str) -> Path:
    """A file of the installed toolchain: `installed_file("mlir", "bin/mlir-opt")`."""
    spec = find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or ():
        if (path := Path(folder, relative)).exists():
            return path
    raise WorkbenchError(f"{package}/{relative} is not installed. Run `workbench doctor`.")
