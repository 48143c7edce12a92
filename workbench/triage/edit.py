"""Plans one change to a case, on its IR as plain data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from workbench.check.witness import Witness
from workbench.explain.effects import has_effect
from workbench.explain.finding import defined_by, owner_of
from workbench.explain.value_flow import region_ends
from workbench.ir.attributes import SymbolRef
from workbench.ir.model import Op, Value
from workbench.runs.entry import find_entry, is_function
from workbench.triage.case import Case, Sighting
from workbench.triage.dependence import function_of
from workbench.triage.editor import Command, Editor, edit_module
from workbench.triage.held_values import HeldValues, can_be_held
from workbench.triage.literals import constant_op


class Specimen:
    """The best case so far, with what is needed to plan edits of it."""

    def __init__(self, sighting: Sighting) -> None:
        self.sighting, self.case = sighting, sighting.case
        self.module = self.case.stage.snapshot.module
        self.ops = {op: number for number, op in enumerate(self.module.walk())}
        values = (value for op in self.ops for value in defined_by(op))
        self.values = {value: number for number, value in enumerate(values)}
        self.users: defaultdict[Value, list[Op]] = defaultdict(list)
        for op in self.ops:
            for operand in op.operands:
                self.users[operand].append(op)
        witness = self.case.witness
        self.entry = find_entry(self.module, witness.entry) if witness else None

    @cached_property
    def held(self) -> HeldValues:
        stage, witness = self.case.stage, self.case.witness
        assert witness
        return HeldValues(stage, witness.request(stage))

    @cached_property
    def functions(self) -> list[Op]:
        """Those that have a body. A transform script is not part of the program."""
        functions = (op for op in self.ops if is_function(op) and op.regions[0])
        return [op for op in functions if not op.name.startswith("transform.")]

    @cached_property
    def named_symbols(self) -> set[str]:
        return {name for op in self.ops for name in symbols_named_by(op)}

    @cached_property
    def open_functions(self) -> list[Op]:
        """Those whose signature may change: nothing calls them, and their arguments are ours."""
        ours = [self.entry] if self.entry else self.functions
        return [op for op in ours if op.symbol not in self.named_symbols]

    @cached_property
    def sweepable(self) -> list[int]:
        """The ops that serve only to give their results."""
        ops = (op for op in self.ops if not op.name.startswith("transform."))
        used = (op for op in ops if any(self.users[each] for each in op.results))
        return [self.ops[op] for op in used if not any(map(has_effect, op.walk()))]

    def can_be_argument(self, value: Value) -> bool:
        is_open = function_of(owner_of(value)) in self.open_functions
        return is_open and (not self.entry or can_be_held(value.type))


class Edit:
    """Collects changes. They are carried out in this order, and erasures last."""

    def __init__(self, specimen: Specimen) -> None:
        self._specimen, self._ops, self._values = specimen, specimen.ops, specimen.values
        self._commands: list[Command] = []
        self._erased: list[int] = []
        self._entry, self._witness = specimen.entry, specimen.case.witness
        self._functions = specimen.open_functions

    def replace(self, value: Value, by: Value) -> None:
        self._do(Editor.replace, self._values[value], self._values[by])

    def replace_by_argument(self, value: Value, execution: int = 0) -> None:
        """The witness gets what the value held, the time that it was computed with that number."""
        function = function_of(owner_of(value))
        self._do(Editor.replace_by_argument, self._values[value], self._ops[function])
        if self._witness:
            held = self._specimen.held.of(value, execution)
            self._witness = replace(self._witness, args=(*self._witness.args, held))

    def replace_by_constant(self, value: Value, held: Any) -> None:
        first = value.owner if isinstance(value.owner, Op) else value.owner.ops[0]
        text = constant_op(held, value.type, self._specimen.case.stage.snapshot.build)
        self._do(Editor.replace_by_constant, self._values[value], text, self._ops[first])

    def move(self, ops: Iterable[Op], before: Op) -> None:
        self._do(Editor.move, [self._ops[op] for op in ops], self._ops[before])

    def set_results(self, function: Op, values: Sequence[Value], end: Op | None = None) -> None:
        """The function returns these: where it does now, or else in place of the op `end`."""
        returns = region_ends(function.regions[0])
        numbers = [self._values[value] for value in values]
        where = self._ops[end or returns[0]]
        self._do(Editor.set_results, self._ops[function], where, numbers, returns[0].name)

    def remake(self, op: Op, operands: Iterable[int] = (), results: Iterable[int] = ()) -> None:
        """Drops the op's operands and results at these positions."""
        kept = [
            sorted(set(range(len(values))) - set(dropped))
            for values, dropped in ((op.operands, operands), (op.results, results))
        ]
        self._do(Editor.remake, self._ops[op], *kept)

    def drop_block_argument(self, value: Value) -> None:
        self._do(Editor.drop_block_argument, self._values[value])

    def drop_later_blocks(self, function: Op) -> None:
        self._do(Editor.drop_later_blocks, self._ops[function])

    def drop_attribute(self, op: Op, name: str) -> None:
        self._do(Editor.drop_attribute, self._ops[op], name)

    def erase(self, ops: Iterable[Op]) -> None:
        self._erased += [self._ops[op] for op in ops]

    def start_in(self, function: Op, witness: Witness) -> None:
        self._entry, self._witness, self._functions = function, witness, [function]

    def _do(self, method: Any, *arguments: Any) -> None:
        self._commands.append((method, arguments))

    def __call__(self) -> Case:
        """Carries it out. Raises `WorkbenchError` if the IR would be invalid."""
        case, witness = self._specimen.case, self._witness
        commands = [*self._commands, (Editor.erase, (self._erased,))]
        functions = [self._ops[function] for function in self._functions]
        sweepable = self._specimen.sweepable
        data, kept = case.stage.snapshot.apply(edit_module, commands, sweepable, functions)
        if witness and self._entry and self._entry in self._functions:
            args = tuple(witness.args[index] for index in kept[self._ops[self._entry]])
            witness = replace(witness, args=args)
        return replace(case.with_bytecode(data), witness=witness)


def symbols_named_by(op: Op) -> Iterator[str]:
    pending = list(op.attributes.values())
    while pending:
        if isinstance(attribute := pending.pop(), SymbolRef):
            yield from attribute.path
        elif isinstance(attribute, tuple):
            pending += attribute
