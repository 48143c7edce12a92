"""A file for each dialect that has kernels. Each defines `DIALECT`, a `KernelDialect`."""

import pkgutil
from importlib import import_module

from workbench.runs.dialect import KernelDialect

DIALECTS: list[KernelDialect] = [
    import_module(module.name).DIALECT for module in pkgutil.iter_modules(__path__, f"{__name__}.")
]
