"""From a name in the printed IR to its value, and back. Regions and functions reuse names."""

from workbench.ir.model import Op, Value, values_in


def line_of(value: Value) -> int:
    """Where it is defined: for a block's argument, the line above the block's first op."""
    owner = value.owner
    if isinstance(owner, Op):
        return owner.line
    return max([owner.parent.line, *(op.line - 1 for op in owner.ops[:1])])


def value_named(module: Op, name: str, line: int) -> Value | None:
    """The one that the line uses; else the nearest defined at or before it; else the first."""
    names = name, f"{name}#0"
    defined: list[Value] = []
    for op in module.walk():
        if op.line == line and (used := [v for v in op.operands if v.name in names]):
            return used[0]
        if defined and op.line > line:
            break
        defined += (value for value in values_in(op) if value.name in names)
    before = (value for value in defined if line_of(value) <= line)
    return max(before, key=line_of, default=defined[0] if defined else None)


def name_in_runs(value: Value) -> str:
    """What `Run.value` takes for it. Only a use tells the arguments of one op's regions apart."""
    inside = [] if isinstance(value.owner, Op) else value.owner.ops
    uses = (op.line for outer in inside for op in outer.walk() if value in op.operands)
    return f"{value.name}@{next(uses, line_of(value))}"
