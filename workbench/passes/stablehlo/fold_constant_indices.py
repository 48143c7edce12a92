"""Replaces integer arithmetic on constants by its result, so that indices can be read off."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from workbench.ir.bindings import Build
from workbench.ir.model import Op
from workbench.passes.base import Pass
from workbench.passes.stablehlo.constants import LITERALS, Constants, is_small
from workbench.passes.stablehlo.editor import Editor
from workbench.passes.stablehlo.tables import SMALL, Table


@dataclass(frozen=True)
class FoldConstantIndices(Pass):
    """Folds StableHLO's integer arithmetic on constants, where the result is small."""

    build: ClassVar[Build] = "jaxlib"

    def run(self, module: Any) -> None:
        editor = Editor(module)
        known = Constants(editor.module).cheap
        ops = list(editor.module.walk())
        folded = {
            op
            for op in ops
            if op.results and all(v in known and _gains(op, known[v]) for v in op.results)
        }
        needed = {value for op in ops if op not in folded for value in op.operands}
        for op in filter(folded.__contains__, ops):
            editor.allow_erasing(op)
            with editor.before(op):
                for value in filter(needed.__contains__, op.results):
                    element = editor[value].type.element_type
                    editor.replace(value, editor.table(known[value], known[value].shape, element))
        editor.sweep()


def _gains(op: Op, table: Table) -> bool:
    """A large iota, or a large broadcast of a literal, is already as small as it can be written."""
    if math.prod(table.shape) <= SMALL:
        return op.name != "stablehlo.constant"
    if op.name == "stablehlo.broadcast_in_dim":
        source = op.operands[0].owner
        if isinstance(source, Op) and source.name == "stablehlo.constant":
            return False
    return op.name not in LITERALS and is_small(table)
