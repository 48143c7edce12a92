"""Triton's kernels: a function runs once for each program, which is a workgroup."""

from workbench.ir.model import Op
from workbench.ir.types import IntegerType, MemRefType, pointee_of
from workbench.lowering.stage import Stage
from workbench.runs.dialect import KernelDialect, Launch, Parameter
from workbench.runs.entry import ops_run_by

_USUAL_WARPS, _USUAL_LANES = 4, 32
_POLLING = ("atomic_cas", "atomic_poll", "atomic_load")


def _default_launch(stage: Stage, kernel: Op, level: str | None, lanes: int | None) -> Launch:
    """Until the conversion to TritonGPU the IR names no warps, and they make no difference."""
    module = kernel.parent.attributes if kernel.parent else {}
    lanes = module.get("ttg.threads-per-warp", _USUAL_LANES)
    block = (module.get("ttg.num-warps", _USUAL_WARPS) * lanes, 1, 1)
    return Launch(
        "workgroup",
        (1, 1, 1),
        block,
        lanes,
        open_grid=True,
        in_turn=_may_spin(kernel),
        division_faults=False,  # kernels divide whole tiles, also where these are masked off
    )


def _may_spin(kernel: Op) -> bool:
    """Whether a program may loop until another has written something, as it does for a lock."""
    ops = list(ops_run_by(kernel))
    if any(op.name.endswith(_POLLING) or op.attributes.get("isVolatile") for op in ops):
        return True
    seen = {value for op in ops if op.name.endswith("atomic_rmw") for value in op.results}
    tests = {op.results[0] for op in ops if op.name == "arith.cmpi" and seen & {*op.operands}}
    return any(op.name in ("scf.condition", "cf.cond_br") and op.operands[0] in tests for op in ops)


def _is_kernel(function: Op) -> bool:
    return function.name == "tt.func"


def _parameter(kernel: Op, index: int) -> Parameter | None:
    if not _is_kernel(kernel):
        return None
    type_ = kernel.regions[0][0].arguments[index].type
    if pointee := pointee_of(type_):
        return Parameter(MemRefType(f"memref<?x{pointee}>", (None,), pointee, (1,), 0))
    if not isinstance(type_, IntegerType) or not (promises := kernel.attributes.get("arg_attrs")):
        return None
    return Parameter(type_, max(promises[index].get("tt.divisibility", 1), 1))


DIALECT = KernelDialect(_is_kernel, _default_launch, parameter=_parameter)
