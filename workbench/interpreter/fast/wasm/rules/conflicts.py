"""Notices when two iterations of a compiled parallel loop may touch one element, and one writes.

Then the run starts again with its parallel loops uncompiled, and `memory/conflicts.py` tells.
A clock ticks at each iteration. Each element has two stamps: the time of its last write, and of a
read, which is kept for as long as it lies in an earlier iteration of a loop that is still running.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from workbench.interpreter.fast.wasm import sandbox
from workbench.interpreter.fast.wasm.arrays import ArrayView, Point
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, any_of, compare, number
from workbench.interpreter.fast.wasm.elements import narrow, read_bytes, write_bytes
from workbench.interpreter.fast.wasm.emitter import Emitter
from workbench.interpreter.fast.wasm.sandbox import CLOCK, MOST_WATCHES, SUSPICION, WATCHES

Entry = Callable[[int], Expr]
"""Gives the address of a word in a buffer's entry of the table."""


class _Watches(list[tuple[Expr, Expr]]):
    """For each open parallel loop: when it began, and how long before this iteration that was."""


@contextmanager
def watch_iterations(e: Emitter, writes: bool) -> Iterator[Callable[[], None]]:
    """Encloses a parallel loop, and gives a function that writes the start of an iteration."""
    watches, code = e.state(_Watches), e.code
    if not writes or e.conflicts == "ignore":
        yield lambda: None
        return
    if e.conflicts == "refuse" or len(watches) == MOST_WATCHES:
        raise Unsuited
    e.loop.has_stamps, cells = True, WATCHES + 16 * len(watches)
    began, span = code.let(Expr(read_bytes(CLOCK, 8)) + 1), code.variable()

    def advance() -> None:
        now = code.let(Expr(read_bytes(CLOCK, 8)) + 1)
        code.set((span, now - began))
        code.add(write_bytes(CLOCK, 8, now), write_bytes(cells + 8, 8, span))

    code.add(write_bytes(cells, 8, began))
    watches.append((began, span))
    try:
        yield advance
    finally:
        watches.pop()
    code.add(write_bytes(cells + 8, 8, number(0)))


def suspect(e: Emitter, condition: str) -> None:
    """Has the run start again if the condition holds. Python looks whenever it gets a turn."""
    with e.code.when(condition, is_rare=True):
        e.code.add(write_bytes(SUSPICION, 8, number(1)))


def stamp_access(e: Emitter, entry: Entry, array: ArrayView, sizes: Point, writes: bool) -> None:
    """Checks and stamps elements that have been located."""
    watches, code = e.state(_Watches), e.code
    if not watches:
        return
    words = (sandbox.STAMPS, sandbox.POINTER, sandbox.SHIFT)
    stamps, pointer, shift = (code.let(Expr(read_bytes(entry(word), 8))) for word in words)
    code.guard(compare("eq", stamps, 0))
    now = narrow(code.let(watches[-1][0] + watches[-1][1]))

    def is_earlier(stamp: str) -> str:
        ages = ((f"(i32.sub {stamp} {narrow(began)})", narrow(span)) for began, span in watches)
        return any_of(*(f"(i32.lt_u {age} {span})" for age, span in ages))

    with e.arrays.nest(sizes) as point:
        at = code.keep(
            "i32", narrow(stamps + Expr(f"(i64.shr_u {array.at(point) - pointer} {shift})") * 8)
        )
        wrote, read = (code.keep("i32", f"(i32.load offset={n} {at})") for n in (0, 4))
        suspect(e, any_of(is_earlier(wrote), is_earlier(read) if writes else ""))
        new = now if writes else f"(select {read} {now} {is_earlier(read)})"
        code.add(f"(i32.store offset={0 if writes else 4} {at} {new})")


def clear_stamps(e: Emitter, entry: Entry) -> None:
    """Forgets the accesses to a buffer that stands for a new one from here on."""
    stamps, size, shift = (
        read_bytes(entry(n), 8) for n in (sandbox.STAMPS, sandbox.SIZE, sandbox.SHIFT)
    )
    if e.state(_Watches):
        with e.code.when(compare("ne", Expr(stamps), 0)):
            count = narrow(Expr(f"(i64.shr_u {size} {shift})") * 8)
            e.code.add(f"(memory.fill $data {narrow(Expr(stamps))} (i32.const 0) {count})")
