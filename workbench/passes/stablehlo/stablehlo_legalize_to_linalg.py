"""jaxlib's pass of this name, with what it needs before it and what it leaves undone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build, passmanager
from workbench.ir.diagnostics import Diagnostic, position_of
from workbench.ir.model import values_in
from workbench.passes.base import Pass, remark
from workbench.passes.building import nested_ops, replace
from workbench.passes.stablehlo.to_linalg.element_types import settle_types
from workbench.passes.stablehlo.to_linalg.loops import LOWERINGS, lower_to_loops
from workbench.passes.stablehlo.to_linalg.saturation import CONVERSIONS, saturate
from workbench.passes.stablehlo.to_linalg.select_and_scatter import expand_select_and_scatter

_EXPANSIONS = "chlo-legalize-to-stablehlo,stablehlo-legalize-composite-to-call"
_UNSIGNED = re.compile(r"ui\d")


@dataclass(frozen=True)
class StablehloLegalizeToLinalg(Pass):
    """Lowers StableHLO to linalg on signless tensors, with scatter and control flow as scf."""

    build: ClassVar[Build] = "jaxlib"

    enable_primitive_ops: bool = field(
        default=False, metadata={"help": "Makes linalg.map, reduce and the like, not generics."}
    )

    def run(self, module: Any) -> Iterator[Diagnostic]:
        _run(module, _EXPANSIONS, "func.func")
        if any(map(_has_batching, nested_ops(module))):  # jaxlib's lowering crashes on those
            whole = module if module.name == "builtin.module" else module.parent
            _run(whole, "stablehlo-compatibility-expander{target=1.0.0}")
        yield from _adapt_ops(module)
        for op in nested_ops(module)[::-1]:
            settle_types(op)
        primitive = str(self.enable_primitive_ops).lower()
        _run(module, f"stablehlo-legalize-to-linalg{{enable-primitive-ops={primitive}}}")
        if any(map(_has_unsigned, [module, *nested_ops(module)])):
            _run(module, "stablehlo-convert-to-signless,canonicalize")
        for op in [op for op in nested_ops(module) if op.name in LOWERINGS][::-1]:
            lower_to_loops(op)
        for op in nested_ops(module):
            if op.name in CONVERSIONS:
                saturate(op)
            elif "hlo." in op.name and op.name != "stablehlo.return":
                line = position_of(op.location)[0]
                raise WorkbenchError(f"{op.name} has no lowering to linalg.", line)


def _run(anchor: Any, passes: str, under: str | None = None) -> None:
    nested = f"{under}({passes})" if under not in (None, anchor.name) else passes
    passmanager.PassManager.parse(f"{anchor.name}({nested})").run(anchor)


def _adapt_ops(module: Any) -> Iterator[Diagnostic]:
    """Removes the ops that compute nothing, and expands one that jaxlib lowers wrongly."""
    for op in nested_ops(module):
        is_custom = op.name == "stablehlo.custom_call"
        target = op.attributes["call_target_name"].value if is_custom else ""
        if target.startswith("check.") and not len(op.results):
            yield remark(op, f"@{target} belongs to StableHLO's tests, and is removed")
            op.erase()
        elif target == "Sharding" or op.name == "sdy.sharding_constraint":
            replace(op, op.operands)
        elif op.name == "sdy.mesh":
            op.erase()
        elif op.name == "stablehlo.select_and_scatter":
            expand_select_and_scatter(op)


def _has_unsigned(op: Any) -> bool:
    return any(_UNSIGNED.search(str(value.type)) for value in values_in(op))


def _has_batching(op: Any) -> bool:
    return op.name == "stablehlo.gather" and "batching" in str(op.attributes["dimension_numbers"])
