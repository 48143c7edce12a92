"""The loops that `convert-scf-to-openmp` makes, run by a team of one thread."""

from collections.abc import Sequence
from typing import Any

from workbench.interpreter.dialects.llvm.layout import layout_of
from workbench.interpreter.dialects.llvm.memory import loader, storer
from workbench.interpreter.dialects.scf import parallel_nest
from workbench.interpreter.engine.definitions import Meaning, Region, define_yields, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.conflicts import IterationWatches
from workbench.interpreter.numeric.integers import width_of
from workbench.ir.attributes import SymbolRef
from workbench.runs.entry import lookup

_NUM_THREADS, _REDUCTIONS = 3, 5
"""Groups of operands, of `omp.parallel` and of `omp.wsloop`."""

define_yields("omp.yield", "omp.terminator")


def _refuse_other_clauses(op: Site, group: int) -> None:
    if op.attributes["operandSegmentSizes"][group] != len(op.operand_types):
        op.unsupported("it has a clause that is not modelled")


@prepare("omp.parallel", effects=True)
def parallel(op: Site) -> Meaning:
    _refuse_other_clauses(op, _NUM_THREADS)
    for inner in op.ir.children():
        definition = op.machine.compiler.definitions.get(inner)
        is_pure = definition and not definition.effects and (inner.results or definition.terminator)
        if not is_pure and inner.name != "omp.wsloop":
            op.unsupported(f"each of its threads would run {inner.name}")
    return lambda *_, regions: regions[0]()


@prepare("omp.wsloop", effects=True)
def wsloop(op: Site) -> Meaning:
    """A lone thread keeps its private copies in the shared variables themselves."""
    _refuse_other_clauses(op, _REDUCTIONS)
    watches = op.machine.state(IterationWatches)
    reductions = [_Reduction(op, symbol) for symbol in op.attributes.get("reduction_syms", ())]

    def run(*variables: Any, regions: Sequence[Region]) -> Sequence[Any]:
        pairs, outer = list(zip(reductions, variables, strict=True)), watches.reduced
        shared = [reduction.start(address) for reduction, address in pairs]
        watches.reduced = tuple(op.machine.memory.owner(op.uniform(each)) for each in variables)
        regions[0](*variables)
        watches.reduced = outer
        for (reduction, address), value in zip(pairs, shared, strict=True):
            reduction.finish(address, value)
        return ()

    return run


class _Reduction:
    """An `omp.declare_reduction`. Each thread starts from its neutral element."""

    def __init__(self, op: Site, symbol: SymbolRef) -> None:
        declared = lookup(op.ir, symbol)
        if not declared or any(op.attributes.get("reduction_byref", ())):
            op.unsupported("only reductions by value are modelled")
        self._neutral, self._combine = map(op.machine.compiler.region, declared.regions[1:3])
        layout = layout_of(declared.attributes["type"])
        self._read, self._write = loader(op, layout, None), storer(op, layout, None)

    def start(self, address: Any) -> Any:
        """Gives the shared value, which the private copy replaces."""
        shared = self._read(address)
        self._write(self._neutral(shared)[0], address)
        return shared

    def finish(self, address: Any, shared: Any) -> None:
        self._write(self._combine(shared, self._read(address))[0], address)


@prepare("omp.loop_nest", effects=True)
def loop_nest(op: Site) -> Meaning:
    if "loop_inclusive" in op.attributes or width_of(op.operand_types[0]) != 64:
        op.unsupported("its counters must have 64 bits and stop before their upper bounds")
    nest, rank = parallel_nest(op), len(op.operand_types) // 3

    def run(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        bounds = [operands[at : at + rank] for at in range(0, len(operands), rank)]
        return nest(regions[0], bounds, lambda _, *index: regions[0](*index), ())

    return run
