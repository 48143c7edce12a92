"""The reducer's moves that rearrange a program: calls, regions, blocks and operands."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from workbench.explain.effects import is_reference
from workbench.explain.finding import defined_by
from workbench.explain.value_flow import handovers, region_ends
from workbench.ir.model import Block, Op, Value
from workbench.lowering.op_paths import is_printed
from workbench.runs.entry import callee_of, is_function, own_signature, qualified
from workbench.triage.cutting import body_of, returned_by, unreached_from
from workbench.triage.dependence import function_of
from workbench.triage.edit import Edit, Specimen
from workbench.triage.held_values import can_be_held

_TRIED_EXECUTIONS = 8


def start_in_callee(specimen: Specimen) -> Iterator[Edit]:
    """Makes a function that was called, or a kernel that was launched, the entry."""
    witness, reference = specimen.case.witness, specimen.sighting.reference
    if not (witness and reference):
        return
    launches = dict(zip(reference.kernel_lines, reference.launches, strict=False))
    for function in (each for each in specimen.functions if each is not specimen.entry):
        parameters = function.regions[0][0].arguments[: len(own_signature(function).inputs)]
        calls = min(map(specimen.held.executions, parameters), default=1)
        for call in _spread(calls):
            args = tuple(specimen.held.of(each, call) for each in parameters)
            started = replace(witness, entry=_name_of(specimen, function), args=args)
            if launch := launches.get(function.line):
                started = replace(started, grid=launch.grid, block=launch.block)
            edit = Edit(specimen)
            edit.start_in(function, started)
            if function.attributes.get("sym_visibility") == "private":
                edit.drop_attribute(function, "sym_visibility")
            edit.erase(unreached_from(specimen, function))
            yield edit


def _name_of(specimen: Specimen, function: Op) -> str:
    is_shared = sum(each.symbol == function.symbol for each in specimen.functions) > 1
    return qualified(function) if is_shared else str(function.symbol)


def inline_calls(specimen: Specimen) -> Iterator[Edit]:
    """Where it is the only call of its function."""
    calls = [(op, callee_of(op)) for op in specimen.ops if "callee" in op.attributes]
    for call, callee in calls:
        is_only = sum(other is callee for _, other in calls) == 1
        if not callee or not is_only or len(callee.regions[0]) != 1 or function_of(call) is callee:
            continue
        edit, (body,) = Edit(specimen), callee.regions[0]
        for parameter, operand in zip(body.arguments, call.operands, strict=False):
            edit.replace(parameter, operand)
        edit.move(body.ops[:-1], call)
        for result, returned in zip(call.results, body.ops[-1].operands, strict=False):
            edit.replace(result, returned)
        edit.erase([call, callee])
        yield edit


def unwrap_regions(specimen: Specimen) -> Iterator[Edit]:
    """Puts one run of a loop's body, or one arm of a branch, in place of the op."""
    for op in (op for function in specimen.functions for op in reversed(body_of(function))):
        for block in (region[0] for region in op.regions if len(region) == 1):
            if not block.ops or not is_printed(block.ops[0]):
                continue
            initial = {each.receiver: each.value for each in handovers(op) if each.giver is op}
            yield from _unwrap(specimen, op, block, 0, initial)
            if specimen.entry and block.arguments:
                for execution in _spread(specimen.held.executions(block.arguments[0])):
                    yield from _unwrap(specimen, op, block, execution, {})


def _unwrap(
    specimen: Specimen, op: Op, block: Block, execution: int, initial: dict[Value, Value]
) -> Iterator[Edit]:
    edit, end, function = Edit(specimen), block.ops[-1], function_of(op)
    yielded = {each.receiver: each.value for each in handovers(op) if each.giver is end}
    given = {new: old for new, old in (initial | yielded).items() if new.type == old.type}
    given |= {new: initial[new] for new in block.arguments if new in given and new in initial}
    fresh = [each for each in block.arguments if each not in initial or each not in given]
    fresh += [each for each in op.results if each not in given]
    if not all(specimen.can_be_argument(each) for each in fresh if specimen.users[each]):
        return
    returned = returned_by(specimen, function)
    if returned is not None and op.parent is function:
        lost = [each for each in end.operands if each not in map(given.get, op.results)]
        edit.set_results(function, [*returned, *(each for each in lost if can_be_held(each.type))])
    for value in (each for each in (*block.arguments, *op.results) if specimen.users[each]):
        if value in fresh:
            edit.replace_by_argument(value, execution)
        else:
            edit.replace(value, given[value])
    edit.move(block.ops[:-1], op)
    edit.erase([op])
    yield edit


def isolate_blocks(specimen: Specimen) -> Iterator[Edit]:
    """Of a function with branches, keeps the first block and one run of another."""
    for function in specimen.open_functions:
        first, *later = function.regions[0]
        for block in later if region_ends(function.regions[0]) else ():
            inside = {op for each in block.ops for op in each.walk()}
            operands = dict.fromkeys(v for op in sorted(inside, key=_line) for v in op.operands)
            outer = [v for v in operands if _block_of(v) in later and v.owner not in inside]
            if not all(map(specimen.can_be_argument, outer)):
                continue
            made = [result for op in block.ops for result in op.results]
            results = [
                v for v in made if set(specimen.users[v]) - inside or v in block.ops[-1].operands
            ]
            results = [v for v in results if can_be_held(v.type) and not is_reference(v)]
            counts = [specimen.held.executions(v) for v in made[:1]] if specimen.entry else []
            for execution in _spread(max(counts, default=1)):
                edit = Edit(specimen)
                for value in outer:
                    edit.replace_by_argument(value, execution)
                edit.move(block.ops[:-1], first.ops[-1])
                can_return = returned_by(specimen, function) is not None
                edit.set_results(function, results * can_return, first.ops[-1])
                edit.drop_later_blocks(function)
                yield edit


def _line(op: Op) -> int:
    return op.line


def _block_of(value: Value) -> Block | None:
    return value.owner.block if isinstance(value.owner, Op) else value.owner


def drop_carried_values(specimen: Specimen) -> Iterator[Edit]:
    """Drops an unused result of a loop or a branch, with all that is handed on to it."""
    for op in (each for each in specimen.ops if each.regions and not is_function(each)):
        handed = handovers(op)
        for result in (each for each in op.results if not specimen.users[each]):
            slots = {(each.giver, each.position) for each in handed if each.receiver is result}
            fed = {each.receiver for each in handed if (each.giver, each.position) in slots}
            initial = [op.operands[position] for giver, position in slots if giver is op]
            edit = Edit(specimen)
            for argument in (each for each in defined_by(op) if each in fed and each is not result):
                if initial and initial[0].type == argument.type:
                    edit.replace(argument, initial[0])
                edit.drop_block_argument(argument)
            for giver, position in (slot for slot in slots if slot[0] is not op):
                edit.remake(giver, [position])
            edit.remake(op, [at for giver, at in slots if giver is op], [result.index])
            yield edit


def drop_call_results(specimen: Specimen) -> Iterator[Edit]:
    """Drops a function's result that none of its callers uses."""
    for function in specimen.functions:
        calls = [
            op for op in specimen.ops if "callee" in op.attributes and callee_of(op) is function
        ]
        ends = region_ends(function.regions[0])
        for index in range(len(ends[0].operands) if calls and len(ends) == 1 else 0):
            if not any(specimen.users[each] for call in calls for each in call.results[index:][:1]):
                edit, returned = Edit(specimen), ends[0].operands
                edit.set_results(function, [*returned[:index], *returned[index + 1 :]])
                for call in calls:
                    edit.remake(call, results=[index])
                yield edit


def merge_arguments(specimen: Specimen) -> Iterator[Edit]:
    """Uses one argument for two scalars that the witness makes equal."""
    if specimen.entry and specimen.case.witness:
        given = zip(
            specimen.entry.regions[0][0].arguments, specimen.case.witness.args, strict=False
        )
        scalars = [(each, arg) for each, arg in given if np.isscalar(arg)]
        for (first, number), (second, other) in combinations(scalars, 2):
            if first.type == second.type and number == other:
                edit = Edit(specimen)
                edit.replace(second, first)
                yield edit


def bypass_ops(specimen: Specimen) -> Iterator[Edit]:
    """Replaces an op's results by its own operands, or by arguments that there are already."""
    for function in specimen.functions:
        parameters = function.regions[0][0].arguments
        for op in reversed(body_of(function)):
            used = [each for each in op.results if specimen.users[each]]
            others = dict.fromkeys([*op.operands, *parameters])
            choices = [[other for other in others if other.type == each.type] for each in used]
            for pick in range(min(2, *map(len, choices)) if choices else 0):
                edit = Edit(specimen)
                for result, same_typed in zip(used, choices, strict=True):
                    edit.replace(result, same_typed[pick])
                edit.erase([op])
                yield edit


def fold_to_constants(specimen: Specimen) -> Iterator[Edit]:
    """Replaces a computed value by the constant that it held."""
    for function in specimen.functions if specimen.entry else ():
        for op in reversed(body_of(function)):
            if op.operands and op.results and all(map(_can_be_constant, op.results)):
                edit = Edit(specimen)
                for result in op.results:
                    edit.replace_by_constant(result, specimen.held.of(result))
                edit.erase([op])
                yield edit


def _can_be_constant(value: Value) -> bool:
    return can_be_held(value.type) and not is_reference(value)


def pin_arguments(specimen: Specimen) -> Iterator[Edit]:
    """The reverse: writes an argument of the witness into the program."""
    if specimen.entry and specimen.case.witness:
        parameters = specimen.entry.regions[0][0].arguments
        for parameter, given in zip(parameters, specimen.case.witness.args, strict=False):
            if _can_be_constant(parameter):
                edit = Edit(specimen)
                edit.replace_by_constant(parameter, given)
                yield edit


def drop_attributes(specimen: Specimen) -> Iterator[Edit]:
    """Those that a dialect has put on a function or a module."""
    for op in (each for each in specimen.ops if each.symbol or each is specimen.module):
        for name in (each for each in op.attributes if "." in each and "kernel" not in each):
            edit = Edit(specimen)
            edit.drop_attribute(op, name)
            yield edit


def _spread(count: int) -> list[int]:
    """A few numbers below `count`, with the first and the last among them."""
    step = -(-count // _TRIED_EXECUTIONS) or 1
    return [*dict.fromkeys([*range(count)[:1], *range(count)[-1:], *range(0, count, step)])]
