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
_ALWAYS = ("--convert-to-llvm", "--reconcile-unrealized-casts")
_SECONDS = 20.0


def _flags_to_llvm(stages: Sequence[Stage], entry: str, checked: bool) -> list[str] | None:
    """Flags that take each of these stages to the llvm dialect; `None` if there are none."""
    texts = "".join(stage.snapshot.text for stage in stages)
    flags = [flag.format(entry=entry) for flag, sign in _TO_LLVM.items() if re.search(sign, texts)]
    flags = [f"--{flag}" for flag in ["generate-runtime-verification"] * checked + flags]
    needed = set(_ALWAYS)
    for stage in stages:
        if not (lowered := _lowered(stage, flags)):
            return None
        needed.update(flag for flag, each in zip(flags, lowered[1:], strict=True) if each.changed)
    return [flag for flag in flags if flag in needed]


def _lowered(stage: Stage, flags: Sequence[str]) -> list[Stage] | None:
    with suppress(WorkbenchError):
        ours = Stage(stage.snapshot, stage.name, stage.source)
        stages = lower(ours, plan(ours, " ".join(flags)), _SECONDS)
        if not isinstance(stages, Failure):
            names = [op.name for op in stages[-1].snapshot.module.walk()][1:]
            return stages if all(name.startswith("llvm.") for name in names) else None
    return None


def libraries_for(flags: Sequence[str]) -> list[str]:
    """The names of the libraries that the lowered program may call."""
    apfloat = ["mlir_apfloat_wrappers"] * any("apfloat" in flag for flag in flags)
    return ["mlir_runner_utils", "mlir_c_runner_utils", *apfloat]


def flags_that_show(printing: Sighting) -> list[str] | None:
    """Flags after which `mlir-runner` runs the good stage, and goes wrong on the bad one.

    The case is one that `with_harness` gave. A fault shows only under MLIR's own run-time checks.
    """
    assert printing.case.witness and printing.reference
    entry, stages = str(printing.case.witness.entry), [printing.given, printing.stages[-1]]
    flags = _flags_to_llvm(stages, entry, checked=printing.symptom.kind == "faulted")
    if not flags or _printed_by(stages[0], flags, entry) is None:
        return None
    printed = _printed_by(stages[1], flags, entry)
    return None if printed == _words(printing.reference.output) else flags


def shows_natively(sighting: Sighting) -> bool:
    printing = with_harness(sighting)
    return bool(printing and flags_that_show(printing))


def _printed_by(stage: Stage, flags: Sequence[str], entry: str) -> list[str] | None:
    """`None` if the run does not end well."""
    with suppress(WorkbenchError, TimeoutExpired):
        lowered, folder = _lowered(stage, flags), installed_file("mlir", "lib")
        paths = (path for name in libraries_for(flags) for path in folder.glob(f"lib{name}.*"))
        options = ["-e", entry, "--entry-point-result=void", *(f"--shared-libs={p}" for p in paths)]
        command = [str(installed_file("mlir", "bin/mlir-runner")), *options]
        text = lowered[-1].snapshot.text if lowered else ""
        with start_confined(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as runner:
            try:
                printed, _ = runner.communicate(text.encode(), _SECONDS)
            finally:
                runner.kill()
        return None if runner.returncode else _words(printed.decode(errors="replace"))
    return None


def _words(output: str) -> list[str]:
    return re.sub(r"0x[0-9a-f]+", "", output).replace("-nan", "nan").split()
