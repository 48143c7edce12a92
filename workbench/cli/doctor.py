import argparse
import platform
import re
import subprocess
from collections.abc import Callable
from importlib import metadata

from workbench.cli.answer import FINDING, FINE, Answer
from workbench.cli.flags import with_flags
from workbench.errors import WorkbenchError
from workbench.ir.bindings import installed_file

_REINSTALL = "Install the workbench again with pip, on Linux or an arm64 Mac (on Windows, use WSL)."
_OPTIONAL = ("gpu", "triton")
_PROBE = """func.func @main(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}"""
_STABLEHLO_PROBE = """func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.multiply %x, %x : tensor<i32>
  return %y : tensor<i32>
}"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> Answer:
    probes: dict[str, Callable[[], str]] = {
        "python": lambda: (
            f"{platform.python_version()} on {platform.system()} {platform.machine()}"
        ),
        "mlir": _mlir,
        "interpreter": lambda: _squares(_PROBE, "interpreter", "numpy"),
        "cpu": lambda: _squares(_PROBE, "cpu", "xtc-mlir-python-bindings"),
        "stablehlo": lambda: _squares(_STABLEHLO_PROBE, "cpu", "jaxlib"),
        "gpu": _gpu,
        "triton": _triton,
        "jupyterlab": lambda: metadata.version("jupyterlab"),
    }
    facts = {}
    for name, probe in probes.items():
        try:
            facts[name] = {"found": True, "detail": probe()}
        except (WorkbenchError, ImportError, OSError, subprocess.SubprocessError) as error:
            advice = "" if name in _OPTIONAL else f" {_REINSTALL}"
            facts[name] = {"found": False, "detail": with_flags(f"{error}{advice}")}
    rows = [
        f"{name:<12} {'found' if fact['found'] else 'missing':<8} {fact['detail']}"
        for name, fact in facts.items()
    ]
    is_whole = all(fact["found"] for name, fact in facts.items() if name not in _OPTIONAL)
    return Answer("\n".join(rows), facts, FINE if is_whole else FINDING)


def _mlir() -> str:
    tool = installed_file("mlir", "bin/mlir-opt")
    said = subprocess.run([tool, "--version"], capture_output=True, text=True, check=True).stdout
    version = re.search(r"version (\S+)", said)
    return f"MLIR {version[1] if version else 'of an unknown version'}, {tool}"


def _squares(source: str, on: str, package: str) -> str:
    from workbench.loading import load_program

    done = load_program(source).run(7, on=on)
    if done.faults or done.results[0] != 49:
        raise WorkbenchError(f"A trial run went wrong: {done!r}")
    return f"a trial run passed, with {package} {metadata.version(package)}"


def _triton() -> str:
    from workbench.lowering.foreign.triton.stages import require_triton

    require_triton()
    return metadata.version("triton")


def _gpu() -> str:
    from workbench.backends.nvptx import gpu_name

    return gpu_name()
