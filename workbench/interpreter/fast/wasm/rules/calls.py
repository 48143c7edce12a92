"""Rules for calls: a function of the module is written in place, and so are a few of C's."""

from collections.abc import Callable
from typing import Any

from workbench.interpreter.engine.calls import runs_own_body
from workbench.interpreter.fast.wasm.code import Unsuited
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules import buffers
from workbench.interpreter.fast.wasm.rules.arithmetic import ELEMENTARY
from workbench.interpreter.fast.wasm.rules.control import operands_taken
from workbench.interpreter.fast.wasm.rules.copies import copy_described
from workbench.interpreter.fast.wasm.rules.graph import inline
from workbench.interpreter.fast.wasm.values import form_of
from workbench.ir.model import Op, values_in
from workbench.runs.entry import callee_of

_MOST_OPS = 50_000
_SUPPLIED: dict[str, Callable[[Emitter, Op], Any]] = {
    **{f"{name}f": write for name, write in ELEMENTARY.items()},
    **dict.fromkeys(("malloc", "aligned_alloc"), buffers.allocate),
    "free": buffers.deallocate,
    "memrefCopy": copy_described,
}


class _Callers(list[Op]):
    """The functions that are being written in place."""


@rule("func.call", "llvm.call")
def call(e: Emitter, op: Op) -> Any:
    callee, callers = callee_of(op), e.state(_Callers)
    if callee is None:
        raise Unsuited
    if not runs_own_body(e.machine, callee):
        write = _SUPPLIED.get(str(callee.symbol))
        is_held = all(form_of(value.type) for value in (*op.operands, *op.results))
        if not (write and is_held) or callee.symbol in e.machine.request.externals:
            raise Unsuited
        return write(e, op)
    is_watched = any(v in e.machine.watchers for each in callee.walk() for v in values_in(each))
    is_recursive = callee in callers or callee is e.root or callee in e.root.ancestors()
    if is_recursive or is_watched or e.ops > _MOST_OPS or not buffers.keeps_its_stack(e, callee):
        raise Unsuited
    callers.append(callee)
    try:
        return inline(e, callee.regions[0], operands_taken(e, op), [v.type for v in op.results])
    finally:
        callers.pop()
