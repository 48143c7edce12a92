"""Rules for the loops that `convert-scf-to-openmp` makes. One thread runs them."""

from workbench.interpreter.engine.loop_estimates import bounds_of
from workbench.interpreter.fast.wasm.code import Unsuited
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.control import open_loops
from workbench.interpreter.fast.wasm.rules.graph import inline
from workbench.ir.model import Op


@rule("omp.parallel")
def parallel(e: Emitter, op: Op) -> None:
    inline(e, op.regions[0], [], [])


@rule("omp.wsloop")
def wsloop(e: Emitter, op: Op) -> None:
    """Its region holds just the loop nest, and no terminator."""
    if op.operands:
        raise Unsuited
    e.note_visit(block := op.regions[0][0])
    e.write_op(block.ops[0])


@rule("omp.loop_nest")
def loop_nest(e: Emitter, op: Op) -> None:
    if op.parent and op.parent.operands:  # the updates of a reduction would seem to conflict
        raise Unsuited
    bounds = [(first, end, step) for first, end, step in map(e.indices, bounds_of(op))]
    with open_loops(e, op, bounds) as counters:
        inline(e, op.regions[0], counters, [])
