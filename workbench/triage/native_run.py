"""How upstream's own tools run a program: the passes that take it to LLVM, and `mlir-runner`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, TimeoutExpired

from workbench.errors import WorkbenchError
from workbench.ir.bindings import installed_file
from workbench.lowering.plan import plan
from workbench.lowering.sandbox import start_confined
from workbench.lowering.stage import Failure, Stage
from workbench.triage.case import Sighting, lower
from workbench.triage.harness import with_harness

_TO_LLVM = {
    "symbol-privatize=exclude={entry}": r"transform\.",
    "symbol-dce": r"transform\.",
    "convert-elementwise-to-linalg": "tensor<",
    "convert-tensor-to-linalg": r"tensor\.pad",
    "one-shot-bufferize=bufferize-function-boundaries": "tensor<",
    "convert-bufferization-to-memref": "tensor<|bufferization",
    "convert-linalg-to-loops": "tensor<|linalg",
    "lower-vector-mask": r"vector\.mask ",
    "lower-vector-multi-reduction": "multi_reduction",
    "convert-vector-to-scf": "vector<",
    "memref-expand": r"memref\.(reshape|atomic)",
    "expand-realloc": "realloc",
    "expand-strided-metadata": "tensor<|memref<",
    "lower-affine": "",
    "convert-complex-to-standard": "complex",
    "convert-math-to-funcs": "ipowi",
    "convert-arith-to-apfloat": r"\bf[468]E|xf[468]E",
    "convert-scf-to-cf": "",
    "convert-math-to-llvm": r"math\.|complex",
    "convert-math-to-libm": r"math\.|complex",
    "convert-vector-to-llvm": "vector",
    "convert-to-llvm": "",
    "reconcile-unrealized-casts": "",
}
"""Each flag of `mlir-opt`, with what the IR must hold for it to be tried."""
_ALWAYS = ("convert-to-llvm", "reconcile-unrealized-casts")
_SECONDS = 20.0


def flags_to_llvm(stages: Sequence[Stage], entry: str) -> list[str] | None:
    """Flags that take each of these stages to the llvm dialect; `None` if there are none."""
    texts = "".join(stage.snapshot.text for stage in stages)
    flags = [flag.format(entry=entry) for flag, sign in _TO_LLVM.items() if re.search(sign, texts)]
    needed = set(_ALWAYS)
    for stage in stages:
        if not (lowered := _lowered(stage, flags)):
            return None
        needed.update(flag for flag, each in zip(flags, lowered[1:], strict=True) if each.changed)
    return [f"--{flag}" for flag in flags if flag in needed]


def _lowered(stage: Stage, flags: Sequence[str]) -> list[Stage] | None:
    with suppress(WorkbenchError):
        ours = Stage(stage.snapshot, stage.name, stage.source)
        stages = lower(ours, plan(ours, " ".join(f"--{flag}" for flag in flags)), _SECONDS)
        if not isinstance(stages, Failure):
            names = [op.name for op in stages[-1].snapshot.module.walk()][1:]
            return stages if all(name.startswith("llvm.") for name in names) else None
    return None


def libraries_for(flags: Sequence[str]) -> list[str]:
    """The names of the libraries that the lowered program may call."""
    apfloat = ["mlir_apfloat_wrappers"] * any("apfloat" in flag for flag in flags)
    return ["mlir_runner_utils", "mlir_c_runner_utils", *apfloat]


def shows_natively(sighting: Sighting) -> bool:
    """Whether `mlir-runner` prints another answer for the bad stage than the input gives."""
    found = with_harness(sighting)
    if not (found and found.reference and found.case.witness):
        return False
    entry = str(found.case.witness.entry)
    flags = flags_to_llvm(found.stages[-1:], entry)
    lowered = flags and _lowered(found.stages[-1], [flag.removeprefix("--") for flag in flags])
    if not (flags and lowered):
        return False
    with suppress(WorkbenchError, TimeoutExpired):
        folder = installed_file("mlir", "lib")
        paths = (path for name in libraries_for(flags) for path in folder.glob(f"lib{name}.*"))
        options = ["-e", entry, "--entry-point-result=void", *(f"--shared-libs={p}" for p in paths)]
        command = [str(installed_file("mlir", "bin/mlir-runner")), *options]
        with start_confined(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as runner:
            try:
                printed, _ = runner.communicate(lowered[-1].snapshot.text.encode(), _SECONDS)
            finally:
                runner.kill()
        return not runner.returncode and printed.split() != found.reference.output.encode().split()
    return False
