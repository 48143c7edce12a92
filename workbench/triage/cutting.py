"""The reducer's moves that cut something out: functions, results and runs of ops."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from workbench.explain.value_flow import region_ends
from workbench.ir.model import Op, Value
from workbench.lowering.op_paths import is_printed
from workbench.triage.dependence import function_of, ops_behind
from workbench.triage.edit import Edit, Specimen, symbols_named_by
from workbench.triage.held_values import can_be_held

_Item = TypeVar("_Item")


def drop_unused_symbols(specimen: Specimen) -> Iterator[Edit]:
    """Functions, globals and modules that nothing names: all at once, then ever fewer."""
    if specimen.entry and (unreached := unreached_from(specimen, specimen.entry)):
        edit = Edit(specimen)
        edit.erase(unreached)
        yield edit
    holders = [specimen.entry, *specimen.entry.ancestors()] if specimen.entry else [specimen.module]
    unused = [
        op
        for op in specimen.ops
        if op.parent and op.parent.name.endswith("module") and is_printed(op) and not op.results
        if op.symbol not in specimen.named_symbols and op not in holders
    ]
    for chunk in chunks(unused):
        edit = Edit(specimen)
        edit.erase(chunk)
        yield edit


def unreached_from(specimen: Specimen, function: Op) -> list[Op]:
    symbols = [op for op in specimen.ops if op.symbol and not op.name.startswith("transform.")]
    reached, pending = {function, *function.ancestors()}, [function]
    while pending:
        names = {name for op in pending.pop().walk() for name in symbols_named_by(op)}
        fresh = [op for op in symbols if op.symbol in names and op not in reached]
        reached.update(fresh)
        pending += [op for op in fresh if not op.name.endswith("module")]
    return [op for op in symbols if op not in reached]


def slice_backward(specimen: Specimen) -> Iterator[Edit]:
    """Keeps one wrong output, and only the ops that it depends on."""
    if not (function := specimen.entry):
        return
    for kind, index in specimen.sighting.wrong_outputs:
        needed = ops_behind(function, (kind, index))
        returned = returned_by(specimen, function)
        results = returned and returned[index : index + 1] * (kind == "result")
        yield _cut(specimen, [op for op in body_of(function) if op not in needed], results)


def drop_results(specimen: Specimen) -> Iterator[Edit]:
    for function in specimen.open_functions:
        returned = returned_by(specimen, function) or []
        for chunk in chunks(range(len(returned))):
            edit = Edit(specimen)
            edit.set_results(function, [v for at, v in enumerate(returned) if at not in chunk])
            yield edit


def drop_ops(specimen: Specimen, share: int) -> Iterator[Edit]:
    """Cuts out runs of a `share`th of the ops of each function, or single ops.

    What a run gave becomes arguments. What it took may become results, to stay in sight.
    """
    for function in specimen.functions:
        # Without its constants an op folds otherwise, so those go when their users have gone.
        ops = [op for op in body_of(function) if not _is_used_constant(specimen, op)]
        size = -(-len(ops) // share) or 1
        returned = returned_by(specimen, function)
        for stop in range(len(ops), 0, -size):
            run = _removable(specimen, ops[max(0, stop - size) : stop])
            if not run:
                continue
            kept = returned and [each for each in returned if each.owner not in run]
            yield _cut(specimen, run, kept)
            if kept is not None and (taken := _taken_by(run, function)):
                yield _cut(specimen, run, [*dict.fromkeys([*kept, *taken])])


def _is_used_constant(specimen: Specimen, op: Op) -> bool:
    return op.name.endswith("constant") and any(specimen.users[each] for each in op.results)


def drop_transform_ops(specimen: Specimen) -> Iterator[Edit]:
    """Where a handle that one gives is still needed, its own target stands in for it."""
    ops = (op for op in reversed(specimen.ops) if op.name.startswith("transform."))
    for op in (each for each in ops if each.symbol not in specimen.named_symbols):
        used = [each for each in op.results if specimen.users[each]]
        if all(op.operands and each.type == op.operands[0].type for each in used):
            edit = Edit(specimen)
            for result in used:
                edit.replace(result, op.operands[0])
            edit.erase([op])
            yield edit


def _taken_by(run: Collection[Op], function: Op) -> list[Value]:
    """The values that the ops use, and that the function could return."""
    operands = (each for op in run for inner in op.walk() for each in inner.operands)
    return [
        each
        for each in dict.fromkeys(operands)
        if isinstance(each.owner, Op) and each.owner not in run and can_be_held(each.type)
        if each.owner.block is function.regions[0][0] and not each.owner.name.endswith("constant")
    ]


def lift_constants(specimen: Specimen) -> Iterator[Edit]:
    """Makes an argument of a constant that the pass does not look at."""
    for function in specimen.open_functions:
        for op in (each for each in body_of(function) if each.name.endswith("constant")):
            yield _cut(specimen, [op], None)


def _cut(specimen: Specimen, ops: Collection[Op], results: list[Value] | None) -> Edit:
    """Erases the ops that it can, and has their function return `results` if they are given."""
    edit, removed = Edit(specimen), _removable(specimen, ops)
    function = function_of(next(iter(ops))) if ops else specimen.entry
    skipped = []
    if function and results is not None:
        edit.set_results(function, results)
        skipped = region_ends(function.regions[0])
    for value in (result for op in removed for result in op.results):
        users = (user for user in specimen.users[value] if user not in skipped)
        if value in (results or ()) or not all(_is_among(user, removed) for user in users):
            edit.replace_by_argument(value)
    edit.erase(removed)
    return edit


def _removable(specimen: Specimen, ops: Collection[Op]) -> dict[Op, None]:
    """Those whose results are not needed, or can be arguments. They keep the order of the text."""
    removed: dict[Op, None] = {}
    for op in reversed(list(ops)):
        is_unused = (all(_is_among(u, removed) for u in specimen.users[v]) for v in op.results)
        pairs = zip(op.results, is_unused, strict=True)
        if all(unused or specimen.can_be_argument(value) for value, unused in pairs):
            removed[op] = None
    return dict.fromkeys(
        op for op in reversed(removed) if not op.parent or not _is_among(op.parent, removed)
    )


def _is_among(op: Op, ops: Collection[Op]) -> bool:
    return op in ops or any(outer in ops for outer in op.ancestors())


def body_of(function: Op) -> list[Op]:
    """Its ops at any depth, but for terminators. Each comes after those inside it."""
    ops: list[Op] = []
    for block in (block for region in function.regions for block in region):
        for op in block.ops:
            ops += [*body_of(op), *([op] if op is not block.ops[-1] and is_printed(op) else [])]
    return ops


def returned_by(specimen: Specimen, function: Op) -> list[Value] | None:
    """`None` if its results cannot be changed."""
    ends = region_ends(function.regions[0])
    is_kernel = any(name.endswith(".kernel") for name in function.attributes)
    is_free = function in specimen.open_functions and len(ends) == 1 and not is_kernel
    return ends[0].operands if is_free else None


def chunks(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """All of them, then each half, each quarter and so on."""
    size = len(items)
    while size:
        yield from (items[start : start + size] for start in range(0, len(items), size))
        size = 0 if size == 1 else -(-size // 2)
