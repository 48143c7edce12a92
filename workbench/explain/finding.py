"""Finds the op or value that a user names."""

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.lowering.op_paths import is_printed
from workbench.wording import did_you_mean


def find_ops(module: Op, wanted: int | str) -> list[Op]:
    """The ops on that line, of that name, or that define that `%value`. Never empty."""
    ops = [op for op in module.walk() if is_printed(op)]
    if not isinstance(wanted, str):
        if found := [op for op in ops if op.line == wanted]:
            return found
        raise WorkbenchError(f"No op starts on line {wanted} of this stage's text.")
    if wanted.startswith("%"):
        return [owner_of(value) for value in find_values(module, wanted)]
    if found := [op for op in ops if op.name == wanted]:
        return found
    advice = did_you_mean(wanted, {op.name for op in ops})
    raise WorkbenchError(f"This stage has no {wanted}.{advice}")


def find_values(scope: Op, name: str) -> list[Value]:
    """The values so named; `%3` also names `%3#0` and `%3#1`. Never empty."""
    found = [
        value
        for op in scope.walk()
        for value in defined_by(op)
        if name in (value.name, value.name.partition("#")[0]) and is_printed(op)
    ]
    if not found:
        raise WorkbenchError(
            f"There is no value {name} here. Use the names in this stage's .text: MLIR renames "
            "values when it prints them."
        )
    return found


def defined_by(op: Op) -> list[Value]:
    blocks = (block for region in op.regions for block in region)
    return [*op.results, *(argument for block in blocks for argument in block.arguments)]


def owner_of(value: Value) -> Op:
    return value.owner if isinstance(value.owner, Op) else value.owner.parent
