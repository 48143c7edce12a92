"""The pass `linalg-to-xegpu`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import Pass
from workbench.passes.building import LeftAlone
from workbench.passes.xegpu import kernels
from workbench.passes.xegpu.linalg.elementwise import lower_elementwise
from workbench.passes.xegpu.linalg.matmul import lower_matmul
from workbench.passes.xegpu.linalg.overlap import require_apart
from workbench.passes.xegpu.linalg.structure import Structured


@dataclass(frozen=True)
class LinalgToXegpu(Pass):
    """Lowers linalg ops in GPU kernels to XeGPU, within the limits of shared local memory."""

    def run(self, module: Any) -> Iterator[Diagnostic]:
        ops = [op for op in build.nested_ops(module) if _is_linalg(op)]
        outermost = [op for op in ops if not any(map(_is_linalg, build.ancestors(op)))]
        return kernels.lower_each(module, outermost, _lower)


def _is_linalg(op: Any) -> bool:
    return bool(op.name.startswith("linalg."))


def _lower(op: Any) -> None:
    if not any(parent.name in ("gpu.module", "gpu.launch") for parent in build.ancestors(op)):
        raise LeftAlone("it is not inside a gpu.func or gpu.launch")
    structured = Structured(op)
    require_apart(structured)
    with build.before(op):
        (lower_elementwise if structured.is_elementwise else lower_matmul)(structured)
    build.replace(op)
