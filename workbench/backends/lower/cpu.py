"""Host code, and kernels on the CPU.

A kernel is called once for each instance. One that has barriers becomes an LLVM coroutine, and
the instances of a workgroup take turns: each runs until it must wait for another.
"""

from collections.abc import Callable, Sequence

from workbench import limits
from workbench.backends.jit import CALLBACK, MAIN
from workbench.backends.lower.code import (
    FALSE,
    NULL,
    POINTER,
    Function,
    Index,
    Scalar,
    call,
    compare,
    impure,
    integer,
    select,
    size_of,
    statement,
)
from workbench.backends.lower.data import View, count_of
from workbench.backends.lower.flow import begin, jump, label, loop, repeat, scope, when
from workbench.backends.lower.geometry import Geometry, Position
from workbench.backends.lower.gpu import GpuKernel
from workbench.backends.lower.machine import (
    DIVERGENT_LANES,
    EXIT,
    MOST_THREADS,
    UNSUPPORTED,
    Machine,
    Output,
    Site,
    words_of,
)
from workbench.backends.lower.pointers import advance, load, stack, store

_TOKEN = "!llvm.token"


class Cpu(Machine):
    def reserve(self, count: int, type_: str) -> Scalar:
        return stack(count, type_)

    def allocate(self, size: Scalar) -> Scalar:
        self.check_size(size)
        pointer = call("calloc", POINTER, size + 1, integer(1))
        self.fail_if(compare("eq", pointer, NULL), "crash", "The machine is out of memory.")
        return pointer

    def free(self, pointer: Scalar) -> None:
        call("free", None, pointer)

    def call_out(self, site: Site, values: Sequence[Scalar | View], words: int = 0) -> Scalar:
        given = [word for value in values for word in words_of(value)]
        slots = stack(max(len(given), words), "i64")
        for index, word in enumerate(given):
            store(word, advance(slots, index, "i64"))
        call(CALLBACK, None, integer(self.output.number(site)), slots)
        return slots

    def math_name(self, c_name: str) -> str:
        return c_name

    def finish(self) -> None:
        jump(EXIT)
        begin(EXIT)
        statement("llvm.return")
        self.function.finish(
            " attributes {no_inline}", "" if self.function.name == MAIN else "internal "
        )
        self.output.stack_bytes += self.function.stack_bytes


class Host(Cpu):
    """Code outside kernels, when those run on the CPU too."""

    def launch(self, geometry: Geometry, body: Callable[[], None]) -> None:
        workgroups = self.workgroups(geometry)
        kernel = _CpuKernel(self.output, geometry)
        with kernel.writing():
            kernel.line = self.line
            with scope():  # a fault may skip to the kernel's end from anywhere
                body()
            kernel.finish()
        kernel.run_all(self, workgroups)
        if any(site.get("threaded") for site in self.output.sites):
            self.call_out({"do": "flush", "values": []}, [])

    def workgroups(self, geometry: Geometry) -> Scalar:
        for size in (*geometry.grid, *geometry.block):
            self.fail_if(
                compare("ugt", size, 2**31), "undefined", "A launch's size is negative or huge."
            )
        if geometry.instances.known is None:
            message = f"A workgroup has over {MOST_THREADS} threads."
            self.fail_if(compare("ugt", geometry.instances, MOST_THREADS), "crash", message)
        count = count_of(geometry.grid)
        message = f"The launch has over {limits.WORKGROUPS} workgroups."
        self.fail_if(compare("ugt", count, limits.WORKGROUPS), "crash", message)
        return count


class GpuHost(Host):
    """Code outside kernels, when those run on a GPU.

    Python owns its memory, so that a launch can find and copy the buffers that it is given.
    """

    def reserve(self, count: int, type_: str) -> Scalar:
        return self.allocate(integer(count * size_of(type_)))

    def allocate(self, size: Scalar) -> Scalar:
        self.check_size(size)
        return load(self.call_out({"do": "allocate"}, [size]), POINTER)

    def free(self, pointer: Scalar) -> None:
        self.call_out({"do": "free"}, [pointer])

    def launch(self, geometry: Geometry, body: Callable[[], None]) -> None:
        kernel = GpuKernel(self.output, geometry, self.line)
        site, captured = kernel.write(body)
        self.call_out(site, [self.workgroups(geometry), kernel.threads(), *captured])
        if self.output.recording:
            super().launch(geometry, body)
            self.call_out({"do": "launched"}, [])


class _CpuKernel(Cpu):
    """Its `state` has 64-bit words: instances that ended, whether any moved, then two a barrier."""

    def __init__(self, output: Output, geometry: Geometry) -> None:
        function = Function(output.host, output.host.fresh("kernel"))
        super().__init__(output, function)
        workgroup, instance = function.parameter("i64"), function.parameter("i64")
        self._shared, self._state, self._ended = (function.parameter(POINTER) for _ in range(3))
        self._shared_bytes, self._waits = 0, False
        with function.writing(), function.at_start():
            is_alone = geometry.instances.known == 1
        self._position = Position(geometry, workgroup, integer(0) if is_alone else instance)

    def shared(self, size: int) -> Scalar:
        start, self._shared_bytes = self._shared_bytes, self._shared_bytes + -(-size // 16) * 16
        return advance(self._shared, start)

    def barrier(self) -> None:
        self._wait(0, self.position.geometry.instances)

    def subgroup_barrier(self) -> None:
        self._wait(self.position.subgroup + 1, self.position.lanes_present)

    def _wait(self, barrier: Index, expected: Scalar) -> None:
        if expected.known == 1:
            return
        self._waits = True
        arrivals = advance(self._state, 2 * barrier + 2, "i64")
        round_ = advance(arrivals, 1, "i64")
        mine, arrived = load(round_, "i64"), load(arrivals, "i64") + 1
        is_last = compare("eq", arrived, expected)
        store(select(is_last, 0, arrived), arrivals)
        store(select(is_last, mine + 1, mine), round_)
        store(integer(1), advance(self._state, 1, "i64"))
        with repeat() as go_on_if:
            go_on_if(compare("eq", load(round_, "i64"), mine))
            none, resumed = impure(_TOKEN, f"llvm.mlir.none : {_TOKEN}"), label()
            how = impure("i8", "llvm.intr.coro.suspend %s, %s : i8", none, FALSE)
            statement(f"llvm.switch %s : i8, ^suspend [0: {resumed}]", how)
            begin(resumed)

    def finish(self) -> None:
        if not self._waits:
            return super().finish()
        function = self.function
        body, function.lines = function.lines, []
        signature = f"(i32, {POINTER}, {POINTER}, {POINTER}) -> {_TOKEN}"
        identity = impure(
            _TOKEN,
            f"llvm.intr.coro.id %s, %s, %s, %s : {signature}",
            integer(16, "i32"),
            *[NULL] * 3,
        )
        memory = call("malloc", POINTER, impure("i64", "llvm.intr.coro.size : i64"))
        handle = impure(
            POINTER,
            f"llvm.intr.coro.begin %s, %s : ({_TOKEN}, {POINTER}) -> {POINTER}",
            identity,
            memory,
        )
        function.lines += body
        jump(EXIT)
        begin(EXIT)
        store(integer(1), self._ended)
        store(load(self._state, "i64") + 1, self._state)
        store(integer(1), advance(self._state, 1, "i64"))
        jump("^suspend")
        begin("^suspend")
        none = impure(_TOKEN, f"llvm.mlir.none : {_TOKEN}")
        impure(
            "i1",
            f"llvm.intr.coro.end %s, %s, %s : ({POINTER}, i1, {_TOKEN}) -> i1",
            handle,
            FALSE,
            none,
        )
        statement(f"llvm.return %s : {POINTER}", handle)
        function.finish(
            f' -> {POINTER} attributes {{passthrough = ["presplitcoroutine"]}}', "internal "
        )

    def run_all(self, host: Host, workgroups: Scalar) -> None:
        """Writes, into the host's code, the loops that call this kernel."""
        instances = self.position.geometry.instances
        shared = host.buffer([self._shared_bytes], "i8").pointer
        captured = [outer for outer, _ in self.function.captures.values()]

        def start(*arguments: Scalar) -> Scalar:
            result = POINTER if self._waits else None
            return call(self.function.name, result, *arguments, *captured, declare=False)

        if not self._waits:
            with loop(0, workgroups) as workgroup, loop(0, instances) as instance:
                start(workgroup, instance, shared, NULL, NULL)
            return
        state = host.buffer([2 * instances + 4], "i64")
        handles, ended = host.buffer([instances], POINTER), host.buffer([instances], "i64")
        with loop(0, workgroups) as workgroup:
            with loop(0, state.shape[0]) as word:
                store(integer(0), state.address([word]))
            with loop(0, instances) as instance:
                flag = ended.address([instance])
                store(integer(0), flag)
                store(
                    start(workgroup, instance, shared, state.pointer, flag),
                    handles.address([instance]),
                )
            with repeat() as go_on_if:
                go_on_if(compare("slt", load(state.pointer, "i64"), instances))
                is_stuck = compare("eq", load(state.address([1]), "i64"), 0)
                accounted = load(state.pointer, "i64") + load(state.address([2]), "i64")
                host.fail_if(
                    is_stuck & compare("ne", accounted, instances), UNSUPPORTED, DIVERGENT_LANES
                )
                message = "Some threads of a workgroup wait at a barrier that others never reach."
                host.fail_if(is_stuck, "barrier-divergence", message)
                store(integer(0), state.address([1]))
                with (
                    loop(0, instances) as instance,
                    when(compare("eq", load(ended.address([instance]), "i64"), 0)),
                ):
                    statement(
                        f"llvm.intr.coro.resume %s : {POINTER}",
                        load(handles.address([instance]), POINTER),
                    )
            with loop(0, instances) as instance:
                call("free", None, load(handles.address([instance]), POINTER))
