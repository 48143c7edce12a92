"""Rules for ops that make and free buffers.

The plain meaning makes every buffer. If its address cannot outlive an iteration, the next one
clears the same buffer and uses it again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.interpreter.dialects.memref.ops import free
from workbench.interpreter.fast.wasm import sandbox
from workbench.interpreter.fast.wasm.code import (
    I64,
    Expr,
    Unsuited,
    any_of,
    compare,
    negate,
    number,
)
from workbench.interpreter.fast.wasm.elements import narrow, read_bytes, write_bytes
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.access import entry_of, source_of
from workbench.interpreter.fast.wasm.rules.conflicts import clear_stamps
from workbench.interpreter.fast.wasm.rules.control import write_region
from workbench.interpreter.fast.wasm.rules.escapes import Escapes
from workbench.interpreter.fast.wasm.runner import LoopRunner
from workbench.interpreter.fast.wasm.values import Descriptor, Held, form_of
from workbench.interpreter.memory.causes import NEVER_WRITTEN
from workbench.ir.model import Op
from workbench.runs.entry import is_function

STACK_ALLOCATIONS = ("memref.alloca", "llvm.alloca")


@dataclass(frozen=True)
class _Reused:
    address: int
    """The word that holds the buffer's address, or 0."""
    freed: dict[Op, int]
    """For each op that may free it, the flag that says that it has."""


class _Buffers:
    def __init__(self) -> None:
        self.escapes: Escapes | None = None
        self.reused: dict[Op, _Reused] = {}
        """By the ops that see the buffer."""


def escapes_of(e: Emitter) -> Escapes:
    state = e.state(_Buffers)
    state.escapes = state.escapes or Escapes(e.machine)
    return state.escapes


def _word(address: int | Expr) -> Expr:
    return Expr(read_bytes(address, 8))


def _remember(e: Emitter, op: Op, is_stale: Callable[[Held], str]) -> Held:
    """Hands an op over if its last result, which stays in memory, will not do."""
    cells, has_run = e.frame.cells(form_of(op.results[0].type)), e.frame.flag()
    with e.code.when(any_of(compare("eq", _word(has_run), 0), is_stale(cells)), is_rare=True):
        e.hand_over(op, [e[value] for value in op.operands], [cells])
        e.code.add(write_bytes(has_run, 8, number(1)))
    held = e.arrays.fetch(cells)
    return replace(held, note="") if isinstance(held, Expr) else held


@rule("memref.get_global", "llvm.mlir.addressof")
def global_(e: Emitter, op: Op) -> Held:
    return _remember(e, op, lambda _: "")


@rule("memref.alloc", *STACK_ALLOCATIONS)
def allocate(e: Emitter, op: Op) -> Held:
    if (users := escapes_of(e).find_users(op)) is None or not form_of(op.results[0].type):
        raise Unsuited
    code, sizes, reused = e.code, e.indices(op.operands), _Reused(e.frame.flag(), {})
    earlier = [e.frame.reserve(8) for _ in sizes]
    word = entry_of(e, address := code.let(_word(reused.address)))
    changes = (compare("ne", _word(cell), size) for cell, size in zip(earlier, sizes, strict=True))
    is_gone = any_of(compare("eq", address, 0), compare("ne", _word(word(sandbox.OWNER)), address))
    is_stale = code.keep("i32", any_of(is_gone, *changes))
    with code.when(negate(is_stale)):
        code.add(write_bytes(word(sandbox.BASE), 8, address))
        clear_stamps(e, word)
        _clear(
            e, *(code.let(_word(word(at))) for at in (sandbox.POINTER, sandbox.SIZE, sandbox.SHIFT))
        )
    result = _remember(e, op, lambda _: is_stale)
    first = result.fields[1] if isinstance(result, Descriptor) else e.arrays.scalar(result)
    for cell, value in zip((reused.address, *earlier), (first, *sizes), strict=True):
        code.add(write_bytes(cell, 8, value))
    e.state(_Buffers).reused.update(
        dict.fromkeys(users if op.name not in STACK_ALLOCATIONS else (), reused)
    )
    return result


def _clear(e: Emitter, pointer: Expr, size: Expr, shift: Expr) -> None:
    """Fills a buffer with zeros that were never written. It is padded to a multiple of 16 bytes."""
    ones = [sum(NEVER_WRITTEN << 8 * at for at in range(0, 8, 1 << n)) for n in range(4)]
    table = int(e.frame.constant(np.array(ones), I64).addresses[0])
    notes = e.code.keep("v128", f"(v128.load64_splat {narrow(shift * 8 + table)})")
    e.arrays.spend(Expr(f"(i64.shr_u {size} {number(4)})"))
    with e.code.count(pointer, pointer + size, number(16)) as at:
        e.code.add(
            write_bytes(at, 16, "(v128.const i64x2 0 0)"), write_bytes(at, 16, notes, "$notes")
        )


@rule("memref.dealloc")
def deallocate(e: Emitter, op: Op) -> None:
    """Only shuts the table's entry. Python frees the buffer if it gets a turn before the reuse."""
    if (reused := e.state(_Buffers).reused.get(op)) is None:
        raise Unsuited
    held = e[op.operands[0]]
    address = source_of(e, held).anchor if isinstance(held, Descriptor) else e.index(held)
    assert address
    word, known = entry_of(e, address), _word(reused.address)
    e.code.guard(
        compare("eq", known, 0),
        compare("ne", address, known),
        compare("ne", _word(word(sandbox.BASE)), known),
    )
    freer = e.frame.flag()

    def catch_up(runner: LoopRunner) -> None:
        words = runner.sandbox.words
        if runner.sandbox.is_shut(address := int(words[reused.address // 8])):
            free(runner.machine.compiler.sites[op], address)

    e.loop.frees.append((freer, catch_up))
    e.code.add(write_bytes(word(sandbox.BASE), 8, number(0)), write_bytes(freer, 8, number(1)))


def _stays_between(e: Emitter, ops: Sequence[Op]) -> bool:
    """Whether all that these ops put on the stack is used by them alone."""
    inside = {each for op in ops for each in op.walk()}
    found = (escapes_of(e).find_users(op) for op in inside if op.name in STACK_ALLOCATIONS)
    is_outside = (
        u is None or any(x not in inside and _shares_function(x, ops[0]) for x in u) for u in found
    )
    return not any(is_outside)


def _shares_function(first: Op, second: Op) -> bool:
    functions = (next(filter(is_function, op.ancestors()), None) for op in (first, second))
    return len(set(functions)) == 1


def keeps_its_stack(e: Emitter, op: Op) -> bool:
    return _stays_between(e, list(op.children()))


@rule("memref.alloca_scope")
def alloca_scope(e: Emitter, op: Op) -> list[Held]:
    if not keeps_its_stack(e, op):
        raise Unsuited
    return write_region(e, op.regions[0], [])


@rule("llvm.intr.stacksave", "llvm.intr.stackrestore")
def mark_stack(e: Emitter, op: Op) -> list[Held]:
    """A pair of these does nothing if the buffers between them are only reused."""
    save = op if op.results else op.operands[0].owner
    if not isinstance(save, Op) or save.name != "llvm.intr.stacksave" or not save.block:
        raise Unsuited
    restore, *others = escapes_of(e).users_of(save.results[0]) or [save]
    if others or restore.name != "llvm.intr.stackrestore" or restore.block is not save.block:
        raise Unsuited
    ops = save.block.ops
    if not _stays_between(e, ops[ops.index(save) : ops.index(restore)]):
        raise Unsuited
    return [number(0)] * len(op.results)
