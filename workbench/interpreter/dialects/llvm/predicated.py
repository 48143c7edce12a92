"""The `vp.*` intrinsics: ops on the lanes that a mask and a length leave on."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.intrinsics import REDUCTIONS
from workbench.interpreter.dialects.vector.reductions import reduced
from workbench.interpreter.engine.definitions import DEFINITIONS, Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import guard_meaning
from workbench.interpreter.numeric.reductions import combiner
from workbench.interpreter.numeric.values import expand, select, split


def _enabled(op: Site, mask: Any, length: Any) -> Any:
    mask = op.defined(mask, 1)
    return mask & (np.arange(mask.shape[-1]) < expand(op.defined(length), 1))


@define(
    *(f"llvm.intr.vp.reduce.{name}" for name in REDUCTIONS if not name.endswith("imum")),
    carries=True,
    rounds=True,
)
def predicated_reduce(op: Site, start: Any, source: Any, mask: Any, length: Any) -> Any:
    combine = combiner(REDUCTIONS[op.name.rpartition(".")[2]], op.type)
    return reduced(combine, source, [-1], start, _enabled(op, mask, length))


@define("llvm.intr.vp.select", "llvm.intr.vp.merge", carries=True)
def predicated_select(op: Site, mask: Any, first: Any, second: Any, length: Any) -> Any:
    return select(_enabled(op, mask, length), first, second, 0)


_PREDICATED = """add and ashr fadd fdiv fma fmul fmuladd fneg fpext fptosi fptoui fptrunc frem fsub
    inttoptr lshr mul or ptrtoint sdiv sext shl sitofp smax smin srem sub trunc udiv uitofp umax
    umin urem xor zext"""


@prepare(*(f"llvm.intr.vp.{name}" for name in _PREDICATED.split()), carries=True, rounds=True)
def predicated(op: Site) -> Meaning:
    """The plain op, whose result is poison in the lanes that are off."""
    name = op.name.rpartition(".")[2]
    definition = DEFINITIONS.get(f"llvm.{name}") or DEFINITIONS[f"llvm.intr.{name}"]
    plain = Site(replace(op.ir, operands=op.ir.operands[:-2]), op.machine)
    meaning = guard_meaning(plain, definition, definition.prepare(plain))

    def run(*operands: Any) -> Any:
        mask = _enabled(op, *operands[-2:])
        result = meaning(*(select(mask, x, split(x)[0].dtype.type(1), 0) for x in operands[:-2]))
        return result if mask.all() else select(mask, result, op.undefined(split(result)[0]), 0)

    return run
