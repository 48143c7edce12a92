"""Applies a user's rewrite patterns with MLIR's greedy driver, in the worker."""

import ctypes
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir, rewrite
from workbench.ir.diagnostics import Diagnostic, position_of
from workbench.lowering.op_paths import native_ops
from workbench.lowering.user.user_code import blamed_on_user
from workbench.wording import counted

Logs = Literal["attempts", "dumps"] | None
"""What to write to stderr, in the words of MLIR's own drivers, for `pattern_log` to read."""

_REWRITES_OF_EACH_SHARER = 20
_MANY_ATTEMPTS = 100_000
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


def address_of(op: Any) -> int:
    """What MLIR's debug output calls a native op."""
    capsule = op._CAPIPtr
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@dataclass(frozen=True, repr=False)
class Pattern:
    name: str
    root: str
    function: Callable[[Any, Any], Any]
    benefit: int = 1

    def __repr__(self) -> str:
        return f"pattern {self.name} on {self.root}"


class _Rewriter:
    """MLIR's rewriter, which also knows whether it was used."""

    def __init__(self, native: Any) -> None:
        self._native = native
        self.ip = native.ip
        self.used = False

    def replace_op(self, op: Any, new: Any) -> None:
        values = [new] if isinstance(new, ir.Value) else list(getattr(new, "results", new))
        values = [each if isinstance(each, ir.Value) else each.result for each in values]
        if len(values) != len(op.results):
            raise ValueError(
                f"{op.operation.name} has {counted(len(op.results), 'result')}, "
                f"and cannot be replaced by {counted(len(values), 'value')}"
            )
        if any(value in list(op.results) for value in values):
            raise ValueError(f"{op.operation.name} cannot be replaced by its own result")
        self._native.replace_op(op, values)
        self._note_removal(op)

    def erase_op(self, op: Any) -> None:
        if any(any(True for _ in result.uses) for result in op.results):
            raise ValueError(f"{op.operation.name} is still used; replace it instead")
        self._native.erase_op(op.operation)
        self._note_removal(op)

    def _note_removal(self, op: Any) -> None:
        self.used = True
        op.operation._set_invalid()  # or else Python would go on to read the freed op


def _call(pattern: Pattern, op: Any, rewriter: _Rewriter) -> Any:
    """Calls the user's function, and puts two common mistakes into words."""
    try:
        returned = pattern.function(op, rewriter)
    except RuntimeError as error:
        if rewriter.used and "invalidated" in str(error):
            error.args = ("this op has been removed. Return once you have replaced or erased it.",)
        raise
    if not rewriter.used and isinstance(returned, ir.Value):
        raise TypeError("returning a value replaces nothing. Call rewriter.replace_op(op, value).")
    return returned


class PatternDriver:
    def __init__(self, patterns: Sequence[Pattern], logs: Logs) -> None:
        self._patterns, self._logs = patterns, logs
        self._stopped: WorkbenchError | None = None
        self._attempts = 0
        # New ops inherit their root's location, so a location follows one op through its rewrites.
        self._sharers: Counter[str] = Counter()
        self._history: defaultdict[str, list[str]] = defaultdict(list)

    def run(self, module: Any) -> list[Diagnostic]:
        roots = {each.root for each in self._patterns}
        ops = [op for _, op in native_ops(module) if op.name in roots]
        self._sharers.update(str(op.location) for op in ops)
        if not ops:
            return [Diagnostic("remark", f"there is no {' or '.join(sorted(roots))} to rewrite")]
        native = rewrite.RewritePatternSet()
        for each in self._patterns:
            native.add(each.root, partial(self._attempt, each, module), each.benefit)
        # Folding would take the credit, or the blame, for what the user's patterns are to do.
        config = rewrite.GreedyRewriteConfig()
        config.enable_folding = config.enable_constant_cse = False
        config.region_simplification_level = rewrite.GreedySimplifyRegionLevel.DISABLED
        config.use_top_down_traversal = True
        config.max_iterations = -1
        rewrite.apply_patterns_and_fold_greedily(module, native.freeze(), config)
        if self._stopped:
            raise self._stopped
        return []

    def _attempt(self, pattern: Pattern, module: Any, op: Any, native: Any) -> bool:
        """True means no match. No exception may pass through MLIR."""
        if self._stopped:
            return True
        self._attempts += 1
        location, before = op.location, _state_of(op)
        line = position_of(location)[0]
        rewriter = _Rewriter(native)
        self._log(f"Processing operation : '{pattern.root}'({address_of(op.operation):#x}) {{")
        self._log(f'Trying to match "{pattern.name}"')
        try:
            with blamed_on_user(line), rewriter.ip, location:
                reason = _call(pattern, op, rewriter)
            if not rewriter.used and _state_of(op) == before:
                if isinstance(reason, str):
                    self._log(f"  ** Match Failure : {' '.join(reason.split())}")
                return True
            self._count(pattern, str(location), line)
        except WorkbenchError as error:
            self._stopped = error
            return not rewriter.used
        self._log(" -> matchAndRewrite successful")
        if self._logs == "dumps":
            text = module.get_asm(use_local_scope=True)
            self._log(f"// *** IR Dump After Pattern Application ***\n{text.rstrip()}\n")
        return False

    def _count(self, pattern: Pattern, location: str, line: int | None) -> None:
        history = self._history[location]
        history.append(pattern.name)
        sharers = self._sharers.get(location) or self._sharers.total()
        # Each round of a loop tries the whole module again, so a long one gets fewer rounds.
        allowed = limits.REWRITES_OF_ONE_OP // (20 if self._attempts > _MANY_ATTEMPTS else 1)
        if len(history) < allowed + _REWRITES_OF_EACH_SHARER * (sharers - 1):
            return
        *others, last = sorted(set(history[len(history) // 2 :]), key=history.index)
        cycle = (
            f"the patterns {', '.join(others)} and {last} undo each other"
            if others
            else f"the pattern {last} matches its own result"
        )
        raise WorkbenchError(
            f"{cycle} for ever. Stopped after {len(history):,} rewrites of this op "
            "(workbench.limits.REWRITES_OF_ONE_OP).",
            line,
        )

    def _log(self, text: str) -> None:
        if self._logs:
            print(*(f"[python] {line}" for line in text.split("\n")), sep="\n", file=sys.stderr)


def _state_of(op: Any) -> tuple[Any, ...]:
    try:
        attributes = op.operation.attributes
        len(attributes)
    except RuntimeError:
        raise WorkbenchError("a pattern must erase its op with rewriter.erase_op(op)") from None
    names = [each if isinstance(each, str) else each.name for each in attributes]
    results = [(result.type, sum(1 for _ in result.uses)) for result in op.results]
    return list(op.operands), [(name, attributes[name]) for name in names], results
