"""Changes a native module for the reducer, in the worker. Ops and values are given by number."""

from collections.abc import Callable, Sequence
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir
from workbench.ir.diagnostics import collected_diagnostics
from workbench.ir.native.modules import bytecode_of, keep
from workbench.lowering.user.pattern_driver import address_of
from workbench.passes.building import attributes_of, has_uses, is_used, nested_ops

Command = tuple[Callable[..., None], tuple[Any, ...]]
"""A method of `Editor`, with its arguments."""


def edit_module(
    module: Any, commands: Sequence[Command], sweepable: Sequence[int], functions: Sequence[int]
) -> tuple[bytes, dict[int, list[int]]]:
    """Carries out the commands, then drops the ops and the functions' arguments left unused.

    Gives the new bytecode, and which of its arguments each function has kept.
    """
    editor = Editor(module)
    with collected_diagnostics(module.context):
        try:
            for method, arguments in commands:
                method(editor, *arguments)
            editor.sweep(sweepable)
            kept = {each: editor.drop_unused_arguments(each) for each in functions}
            if module.verify():
                keep(module, data := bytecode_of(module))
                return data, kept
        except ir.MLIRError:
            pass
    raise WorkbenchError("The edit leaves invalid IR.")


class Editor:
    def __init__(self, module: Any) -> None:
        self._ops = [module, *nested_ops(module)]
        self._values = [value for op in self._ops for value in _defined_by(op)]
        self._originals = list(self._values)
        # By address, since an op's hash changes with its operands.
        self._numbers = {address_of(op): number for number, op in enumerate(self._ops)}
        self._erased: set[int] = set()

    def replace(self, value: int, by: int) -> None:
        self._values[value].replace_all_uses_with(self._values[by])
        self._values[value] = self._values[by]

    def replace_by_argument(self, value: int, function: int) -> None:
        old, op = self._values[value], self._ops[function]
        block = op.regions[0].blocks[0]
        inputs, results = _signature(op)
        self._values[value] = block.add_argument(old.type, ir.Location.unknown())
        old.replace_all_uses_with(self._values[value])
        for buffer in list(block.arguments)[len(inputs) : -1]:  # a kernel's own buffers come last
            buffer.replace_all_uses_with(block.add_argument(buffer.type, ir.Location.unknown()))
            block.erase_argument(len(inputs))
        _set_signature(op, [*inputs, old.type], results)

    def replace_by_constant(self, value: int, text: str, before: int) -> None:
        constant = ir.Operation.parse(f"%0 = {text}")
        ir.InsertionPoint(self._ops[before]).insert(constant)
        self._values[value].replace_all_uses_with(constant.result)

    def move(self, ops: Sequence[int], before: int) -> None:
        for op in ops:
            self._ops[op].move_before(self._ops[before])

    def set_results(self, function: int, end: int, values: Sequence[int], name: str) -> None:
        """Puts a return of these values, an op of that name, in place of the op `end`."""
        returned = [self._values[each] for each in values]
        self._swap(end, ir.Operation.create(name, [], returned, ip=self._before(end)))
        op = self._ops[function]
        _set_signature(op, _signature(op)[0], [value.type for value in returned])

    def remake(self, op: int, operands: Sequence[int], results: Sequence[int]) -> None:
        """Leaves the op with only its operands and results at these positions."""
        old = self._ops[op]
        attributes = attributes_of(old)
        if "operandSegmentSizes" in attributes:
            sizes = list(attributes["operandSegmentSizes"])
            groups = [group for group, size in enumerate(sizes) for _ in range(size)]
            left = [groups[each] for each in operands]
            sizes = [left.count(group) for group in range(len(sizes))]
            attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get(sizes)
        new = ir.Operation.create(
            old.name,
            [old.results[each].type for each in results],
            [old.operands[each] for each in operands],
            attributes,
            list(old.successors),
            len(old.regions),
            ip=self._before(op),
        )
        for position, result in zip(results, new.results, strict=True):
            old.results[position].replace_all_uses_with(result)
        for region, new_region in zip(old.regions, new.regions, strict=True):
            for block in list(region):
                block.append_to(new_region)
        self._swap(op, new)

    def drop_block_argument(self, value: int) -> None:
        argument = ir.BlockArgument(self._originals[value])
        _require_unused([argument])
        argument.owner.erase_argument(argument.arg_number)

    def drop_later_blocks(self, function: int) -> None:
        """All but the first, which must no longer use them."""
        trash = ir.Operation.create("workbench.trash", regions=1, ip=self._before(function))
        for block in list(self._ops[function].regions[0])[1:]:
            block.append_to(trash.regions[0])
        self._erase(trash.operation)

    def drop_attribute(self, op: int, name: str) -> None:
        del self._ops[op].attributes[name]

    def erase(self, ops: Sequence[int]) -> None:
        for op in sorted(ops, reverse=True):
            if op not in self._erased:
                self._erase(self._ops[op])

    def sweep(self, ops: Sequence[int]) -> None:
        for op in sorted(ops, reverse=True):
            if op not in self._erased and not is_used(self._ops[op]):
                self._erase(self._ops[op])

    def drop_unused_arguments(self, function: int) -> list[int]:
        if function in self._erased:
            return []
        op = self._ops[function]
        block, (inputs, results) = op.regions[0].blocks[0], _signature(op)
        kept = [index for index in range(len(inputs)) if has_uses(block.arguments[index])]
        for index in sorted(set(range(len(inputs))) - set(kept), reverse=True):
            block.erase_argument(index)
        if len(kept) < len(inputs):
            _set_signature(op, [inputs[index] for index in kept], results)
        return kept

    def _before(self, op: int) -> Any:
        return ir.InsertionPoint(self._ops[op])

    def _swap(self, number: int, new: Any) -> None:
        self._erase(self._ops[number])
        self._ops[number] = new.operation
        self._numbers[address_of(new.operation)] = number
        self._erased.remove(number)

    def _erase(self, op: Any) -> None:
        inside = {address_of(each): each for each in (op, *nested_ops(op))}
        uses = (use for each in inside.values() for v in _defined_by(each) for use in v.uses)
        if any(address_of(use.owner.operation) not in inside for use in uses):
            raise WorkbenchError(f"{op.name} is still used.")  # MLIR would abort
        self._erased.update(self._numbers.pop(each) for each in inside if each in self._numbers)
        op.erase()


def _defined_by(op: Any) -> list[Any]:
    blocks = (block for region in op.regions for block in region)
    return [*op.results, *(argument for block in blocks for argument in block.arguments)]


def _require_unused(values: Sequence[Any]) -> None:
    if any(map(has_uses, values)):
        raise WorkbenchError("The value is still used.")


def _signature(function: Any) -> tuple[list[Any], list[Any]]:
    if "function_type" not in function.attributes:
        raise WorkbenchError(f"The signature of a {function.name} cannot be changed.")
    declared = function.attributes["function_type"].value
    if isinstance(declared, ir.FunctionType):
        return list(declared.inputs), list(declared.results)
    ends = (list(block)[-1] for block in function.regions[0])
    returned: Any = next((end.operands for end in ends if end.operation.name == "llvm.return"), [])
    arguments = function.regions[0].blocks[0].arguments
    return [each.type for each in arguments], [each.type for each in returned]


def _set_signature(function: Any, inputs: list[Any], results: list[Any]) -> None:
    if isinstance(function.attributes["function_type"].value, ir.FunctionType):
        type_ = ir.FunctionType.get(inputs, results)
    else:
        returned, taken = (", ".join(map(str, types)) for types in (results, inputs))
        type_ = ir.Type.parse(f"!llvm.func<{returned or 'void'} ({taken})>")
    function.attributes["function_type"] = ir.TypeAttr.get(type_)
    for name in ("arg_attrs", "res_attrs"):
        if name in function.attributes:
            del function.attributes[name]
