"""Barriers on the CPU: each instance is an LLVM coroutine, which runs until it must wait.

A workgroup's instances share a `state` of 64-bit words: how many have ended, how many moves they
made, and then for each barrier its arrivals and its round. Barrier 0 is the whole workgroup's.
Last comes a word for each instance: the lanes that it waits for, if those are part of a subgroup.
"""

from collections.abc import Callable

from workbench.backends.codegen.emit import (
    FALSE,
    NULL,
    POINTER,
    TRUE,
    Index,
    Scalar,
    call,
    compare,
    current,
    impure,
    integer,
    select,
    statement,
)
from workbench.backends.codegen.flow import Variable, begin, jump, label, loop, repeat, when
from workbench.backends.codegen.geometry import Geometry, Position, has_bit
from workbench.backends.codegen.numbers import combine
from workbench.backends.codegen.pointers import advance, load, store
from workbench.backends.codegen.target import DIVERGENT_LANES, EXIT, machine
from workbench.backends.launcher.cuda import UNSUPPORTED

_TOKEN = "!llvm.token"
_SUSPEND = "^suspend"
_ENDED, _MOVES, _BARRIERS = range(3)
_TURNS_IN_A_ROW = 256


def _word(state: Scalar, index: Index) -> Scalar:
    return load(advance(state, index, "i64"), "i64")


def _count(state: Scalar, index: Index) -> None:
    store(_word(state, index) + 1, advance(state, index, "i64"))


def _no_token() -> Scalar:
    return impure(_TOKEN, f"llvm.mlir.none : {_TOKEN}")


def _suspend() -> None:
    resumed, how = label(), impure("i8", "llvm.intr.coro.suspend %s, %s : i8", _no_token(), FALSE)
    statement(f"llvm.switch %s : i8, {_SUSPEND} [0: {resumed}]", how)
    begin(resumed)


def wait(state: Scalar, barrier: Index, expected: Scalar) -> None:
    """Goes on once that many instances have arrived."""
    arrivals = advance(state, _BARRIERS + 2 * barrier, "i64")
    round_ = advance(arrivals, 1, "i64")
    mine, arrived = load(round_, "i64"), load(arrivals, "i64") + 1
    is_last = compare("eq", arrived, expected)
    store(select(is_last, 0, arrived), arrivals)
    store(select(is_last, mine + 1, mine), round_)
    _count(state, _MOVES)
    with repeat() as go_on_if:
        go_on_if(compare("eq", load(round_, "i64"), mine))
        _suspend()


def _awaited(instances: Scalar) -> Scalar:
    """Where the last part of the state starts."""
    return _BARRIERS + 2 * (instances + 1)


def wait_for_lanes(state: Scalar, position: Position, members: Scalar) -> None:
    """Goes on once all those lanes wait for just each other."""
    first = _awaited(position.geometry.instances) + position.instance - position.lane
    store(members, advance(state, first + position.lane, "i64"))
    _count(state, _MOVES)
    is_last = Variable.holding(TRUE)
    with loop(0, position.lanes_present) as lane, when(has_bit(members, lane)):
        is_last.set(is_last.get() & compare("eq", _word(state, first + lane), members))
    with when(is_last.get()), loop(0, position.lanes_present) as lane, when(has_bit(members, lane)):
        store(integer(0), advance(state, first + lane, "i64"))
    with repeat() as go_on_if:
        go_on_if(compare("ne", _word(state, first + position.lane), 0))
        _suspend()


def finish(state: Scalar) -> None:
    """Makes a coroutine of the function being written. Once it has ended, it only suspends."""
    function = current()
    body, function.lines = function.lines, []
    text = f"llvm.intr.coro.id %s, %s, %s, %s : (i32, {POINTER}, {POINTER}, {POINTER}) -> {_TOKEN}"
    identity = impure(_TOKEN, text, integer(16, "i32"), NULL, NULL, NULL)
    memory = call("malloc", POINTER, impure("i64", "llvm.intr.coro.size : i64"))
    text = f"llvm.intr.coro.begin %s, %s : ({_TOKEN}, {POINTER}) -> {POINTER}"
    handle = impure(POINTER, text, identity, memory)
    function.lines += body
    jump(EXIT)
    begin(EXIT)
    _count(state, _ENDED)
    _count(state, _MOVES)
    with repeat():
        _suspend()
    jump(_SUSPEND)
    begin(_SUSPEND)
    text = f"llvm.intr.coro.end %s, %s, %s : ({POINTER}, i1, {_TOKEN}) -> i1"
    impure("i1", text, handle, FALSE, _no_token())
    statement(f"llvm.return %s : {POINTER}", handle)
    function.finish(
        f' -> {POINTER} attributes {{passthrough = ["presplitcoroutine"]}}', "internal "
    )


def run_in_turns(geometry: Geometry, start: Callable[[Scalar, Scalar], Scalar]) -> None:
    """Runs one workgroup. `start(instance, state)` calls the coroutine and gives its handle."""
    host, instances = machine(), geometry.instances
    words = _awaited(instances) + instances
    state, handles = host.buffer([words], "i64").pointer, host.buffer([instances], POINTER)
    with loop(0, words) as word:
        store(integer(0), advance(state, word, "i64"))
    with loop(0, instances) as instance:
        store(start(instance, state), handles.address([instance]))

    def has_moved(first: Scalar, stop: Scalar) -> Scalar:
        before = _word(state, _MOVES)
        with loop(first, stop) as instance:
            handle = load(handles.address([instance]), POINTER)
            statement(f"llvm.intr.coro.resume %s : {POINTER}", handle)
        return compare("ne", _word(state, _MOVES), before)

    lanes = geometry.launch.lanes
    with repeat() as go_on_if:
        go_on_if(compare("slt", _word(state, _ENDED), instances))
        before = _word(state, _MOVES)
        # A subgroup keeps its turn while it moves, so that its lanes' frames stay in the cache.
        with loop(0, instances, lanes) as first:
            turns = Variable.holding(integer(0))
            with repeat() as keep_turn_if:
                keep_turn_if(has_moved(first, combine("minsi", first + lanes, instances)))
                turns.set(turns.get() + 1)
                keep_turn_if(compare("slt", turns.get(), _TURNS_IN_A_ROW))
        with when(compare("eq", _word(state, _MOVES), before)):
            accounted = _word(state, _ENDED) + _word(state, _BARRIERS)
            host.fail_if(compare("ne", accounted, instances), UNSUPPORTED, DIVERGENT_LANES)
            message = "Some threads of a workgroup wait at a barrier that others never reach."
            host.fail_if(TRUE, "barrier-divergence", message)
    with loop(0, instances) as instance:
        call("free", None, load(handles.address([instance]), POINTER))
