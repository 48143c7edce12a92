"""Host code, and kernels on the CPU."""

from collections.abc import Callable, Sequence
from functools import partial

from workbench import limits
from workbench.backends.codegen import coroutines
from workbench.backends.codegen.emit import (
    NULL,
    POINTER,
    TRUE,
    Function,
    Index,
    Scalar,
    call,
    compare,
    integer,
    size_of,
    statement,
)
from workbench.backends.codegen.flow import begin, jump, loop, scope, when
from workbench.backends.codegen.geometry import Geometry, Position, has_bit
from workbench.backends.codegen.gpu import GpuKernel
from workbench.backends.codegen.pointers import advance, aligned, load, stack, store
from workbench.backends.codegen.target import (
    EXIT,
    MOST_THREADS,
    Output,
    Site,
    Target,
    machine,
    words_of,
)
from workbench.backends.codegen.tiles import StridedView, count_of
from workbench.backends.jit import CALLBACK, MAIN


class Cpu(Target):
    def reserve(self, count: int, type_: str) -> Scalar:
        return stack(count, type_)

    def allocate(self, size: Scalar) -> Scalar:
        self.check_size(size)
        pointer = call("calloc", POINTER, size + 1, integer(1))
        self.fail_if(compare("eq", pointer, NULL), "crash", "The machine is out of memory.")
        return pointer

    def free(self, pointer: Scalar) -> None:
        call("free", None, pointer)

    def call_out(
        self, site: Site, values: Sequence[Scalar | StridedView], words: int = 0
    ) -> Scalar:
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
        kernel.run_all(workgroups)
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
        message = (
            f"The launch has over {limits.WORKGROUPS:,} workgroups, "
            "which is the limit (workbench.limits.WORKGROUPS)."
        )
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
    """Each instance is one call, or one coroutine if it ever waits for the others."""

    def __init__(self, output: Output, geometry: Geometry) -> None:
        function = Function(output.host, output.host.fresh("kernel"))
        super().__init__(output, function)
        workgroup, instance = function.parameter("i64"), function.parameter("i64")
        self._shared, self._state = function.parameter(POINTER), function.parameter(POINTER)
        self._shared_bytes, self._waits = 0, False
        is_alone = geometry.instances.known == 1
        self._position = Position(geometry, workgroup, integer(0) if is_alone else instance)

    def shared(self, size: int) -> Scalar:
        start, self._shared_bytes = self._shared_bytes, self._shared_bytes + aligned(size)
        return advance(self._shared, start)

    def barrier(self, in_step: bool = True) -> None:
        self._wait(0, self.position.geometry.instances)

    def subgroup_barrier(self, members: Scalar | None = None) -> None:
        position = self.position
        is_whole = TRUE if members is None else compare("eq", members, position.every_lane)
        if is_whole.known != 0:
            with when(is_whole):
                self._wait(position.subgroup + 1, position.lanes_present)
        if members is not None and not is_whole.known:
            self._waits = True
            with when(~is_whole & has_bit(members, position.lane)):
                coroutines.wait_for_lanes(self._state, position, members)

    def _wait(self, barrier: Index, expected: Scalar) -> None:
        if expected.known != 1:
            self._waits = True
            coroutines.wait(self._state, barrier, expected)

    def finish(self) -> None:
        if self._waits:
            coroutines.finish(self._state)
        else:
            super().finish()

    def run_all(self, workgroups: Scalar) -> None:
        """Writes, into the host's code, the loops that call this kernel."""
        geometry, shared = self.position.geometry, machine().buffer([self._shared_bytes], "i8")
        captured = [outer for outer, _ in self.function.captures.values()]

        def start(workgroup: Scalar, instance: Scalar, state: Scalar) -> Scalar:
            arguments = workgroup, instance, shared.pointer, state, *captured
            result = POINTER if self._waits else None
            return call(self.function.name, result, *arguments, declare=False)

        with loop(0, workgroups) as workgroup:
            if self._waits:
                coroutines.run_in_turns(geometry, partial(start, workgroup))
            else:
                with loop(0, geometry.instances) as instance:
                    start(workgroup, instance, NULL)
