"""Other compilers' tools, which are LLVM 24. A test that needs one skips without it."""

from importlib.util import find_spec
from pathlib import Path

import pytest


def installed(package, relative):
    """The program itself, which starts faster than the script that wraps it."""
    spec = find_spec(package)
    paths = [Path(folder, relative) for folder in (spec and spec.submodule_search_locations) or ()]
    return next((path for path in paths if path.exists()), None)


IREE_OPT = installed("iree", "compiler/_mlir_libs/iree-opt")
IREE_COMPILE = installed("iree", "compiler/_mlir_libs/iree-compile")
TORCH_MLIR_OPT = installed("torch_mlir", "_mlir_libs/torch-mlir-opt")

needs_iree = pytest.mark.skipif(not IREE_OPT, reason="needs iree-base-compiler")
needs_torch_mlir = pytest.mark.skipif(not TORCH_MLIR_OPT, reason="needs torch-mlir")
