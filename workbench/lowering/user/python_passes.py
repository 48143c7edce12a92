"""A user's Python functions and rewrite patterns, as passes."""

import inspect
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.lowering.step import Step
from workbench.lowering.user.pattern_driver import Logs, Pattern, PatternDriver
from workbench.lowering.user.user_code import blamed_on_user, frozen
from workbench.passes.base import Pass


def pattern(root: Any, *, benefit: int = 1) -> Callable[[Callable[[Any, Any], Any]], Pattern]:
    """Makes `function(op, rewriter)` a rewrite pattern for ops of that name or class.

    It rewrites through `rewriter.replace_op` and `rewriter.erase_op`, or changes `op` in place.
    To leave the op alone it just returns, best with the reason as a string, which `why` shows.
    """
    name = getattr(root, "OPERATION_NAME", root)
    if not isinstance(name, str) or "." not in name:
        raise WorkbenchError('A pattern needs the op that it is for: @wb.pattern("arith.addi").')

    def decorate(function: Callable[[Any, Any], Any]) -> Pattern:
        if not _accepts(function, 2):
            raise WorkbenchError(f"The pattern {_name_of(function)} must take (op, rewriter).")
        return Pattern(_name_of(function), name, function, benefit)

    return decorate


@dataclass(frozen=True, repr=False)
class Patterns:
    name: str
    members: tuple[Pattern, ...]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.name}: one pass of", *map(repr, self.members)])


def patterns(*members: Pattern, name: str | None = None) -> Patterns:
    """One pass that applies all these patterns until none matches."""
    if not members or not all(isinstance(member, Pattern) for member in members):
        raise WorkbenchError("wb.patterns takes one or more functions marked with @wb.pattern.")
    return Patterns(name or "-and-".join(member.name for member in members), members)


@dataclass(frozen=True)
class FunctionPass(Pass):
    code: bytes
    """Frozen as it was when the pipeline was planned, so that it can be run again alike."""

    def run(self, module: Any) -> Iterable[Diagnostic]:
        handle = _PassHandle()
        with blamed_on_user(), module.location:
            function = pickle.loads(self.code)
            result = function(module.opview, *([] if _accepts(function, 1) else [handle]))
            said = list(result) if inspect.isgenerator(result) else result
        if handle.failed:
            raise WorkbenchError("it called signal_pass_failure()")
        if isinstance(said, ir.Module) or (hasattr(said, "operation") and said != module):
            raise WorkbenchError("it returned new IR, but a pass must change the IR it is given")
        remarks = said if isinstance(said, list | tuple) else [said]
        return [
            Diagnostic("remark", remark) if isinstance(remark, str) else remark
            for remark in remarks
            if isinstance(remark, str | Diagnostic)
        ]


class _PassHandle:
    """What MLIR's own `PassManager.add` gives a function as its second argument."""

    failed = False

    def signal_pass_failure(self) -> None:
        self.failed = True


@dataclass(frozen=True)
class PatternPass(Pass):
    code: bytes
    logs: Logs = None

    def run(self, module: Any) -> Iterable[Diagnostic]:
        with blamed_on_user():
            members = pickle.loads(self.code)
        return PatternDriver(members, self.logs).run(module)


@dataclass(frozen=True)
class _PassObject(Pass):
    code: bytes

    def run(self, module: Any) -> Iterable[Diagnostic]:
        with blamed_on_user():
            return list(pickle.loads(self.code).run(module) or ())


def python_step(given: Any) -> Step | None:
    """The step for a function, a pattern, a set of patterns or a `Pass`; else `None`."""
    if isinstance(given, Pattern):
        given = patterns(given)
    if isinstance(given, Patterns):
        return _step(given.name, PatternPass, given.members)
    if isinstance(given, type) and issubclass(given, Pass):
        given = given()
    if isinstance(given, Pass):
        return _step(type(given).__name__, _PassObject, given)
    if not callable(given):
        return None
    name = _name_of(given)
    if _accepts(given, 2) and "rewriter" in inspect.signature(given).parameters:
        raise WorkbenchError(
            f'{name} looks like a rewrite pattern. Name its op: @wb.pattern("arith.addi").'
        )
    if not _accepts(given, 1) and not _accepts(given, 2):
        raise WorkbenchError(f"The pass {name} must take one argument, the module.")
    return _step(name, FunctionPass, given)


def _step(name: str, kind: Callable[[bytes], Pass], content: Any) -> Step:
    try:
        code = frozen(content)
    except (TypeError, pickle.PicklingError) as error:
        raise WorkbenchError(
            f"{name} runs in another process, and something that it uses cannot be sent there "
            f"({error}). Make MLIR objects and open files inside it."
        ) from None
    return Step(name, python=kind(code), builds=("upstream", "jaxlib"))


def _name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # functools.partial
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def _accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):  # a built-in may have no signature
        return False
    return True
