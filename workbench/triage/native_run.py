"""How upstream's own tools run a program: the passes that take it to LLVM, and `mlir-runner`."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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
_ROUNDING = 1e-4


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


@dataclass(frozen=True)
class NativeRuns:
    """What `mlir-runner` prints for the stages before and after the guilty pass."""

    flags: list[str]
    """Those of `mlir-opt` that prepare either stage for it."""
    right: str
    wrong: str | None
    """`None` if the run does not end well."""
    shows_the_bug: bool
    """Whether the first run agrees with the interpreter, and the second does not with the first."""
    are_both_wrong: bool
    """Both print what the interpreter gets from the bad stage. Lowering repeats a wrong fold."""


def native_runs(printing: Sighting | None) -> NativeRuns | None:
    """For a case that `with_harness` gave. `None` if the good stage cannot run there.

    An access out of bounds shows only under MLIR's own run-time checks.
    """
    if not printing:
        return None
    assert printing.case.witness and printing.reference
    entry, stages = str(printing.case.witness.entry), [printing.given, printing.stages[-1]]
    flags = _flags_to_llvm(stages, entry, checked=printing.symptom.detail == "out-of-bounds")
    if not flags or (right := _printed_by(stages[0], flags, entry)) is None:
        return None
    wrong = _printed_by(stages[1], flags, entry)
    differs = wrong is None or _words(wrong) != _words(right)
    is_right = _is_close(right, printing.reference.output)
    said = [_words(run.output) for run in (printing.reference, printing.actual) if run]
    is_wrong = printing.symptom.kind == "differs" and _words(right) == said[1] != said[0]
    return NativeRuns(flags, right, wrong, differs and is_right, is_wrong and not differs)


def shows_natively(sighting: Sighting) -> bool | None:
    """`None` if it cannot run there."""
    runs = native_runs(with_harness(sighting))
    return runs.shows_the_bug if runs and not runs.are_both_wrong else None


def _printed_by(stage: Stage, flags: Sequence[str], entry: str) -> str | None:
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
        return None if runner.returncode else printed.decode(errors="replace")
    return None


def _words(output: str) -> list[str]:
    return re.findall(r"[^\s,()[\]]+", re.sub(r"0x[0-9a-f]+", "", output).replace("-nan", "nan"))


def _is_close(output: str, other: str) -> bool:
    """Another math library may print other last digits."""
    try:
        pairs = list(zip(_words(output), _words(other), strict=True))
        return all(
            a == b or ("." in a + b and math.isclose(float(a), float(b), rel_tol=_ROUNDING))
            for a, b in pairs
        )
    except ValueError:
        return False
