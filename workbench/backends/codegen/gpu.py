"""Kernels on an NVIDIA GPU.

A workgroup is one block of a one-dimensional grid. The first five parameters are the launcher's:
the number of the wave's first workgroup, scratch memory, counters, the log and the heap.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench import limits
from workbench.backends.buffers import RECORD_HEADER
from workbench.backends.codegen.atomics import update_atomically
from workbench.backends.codegen.emit import (
    POINTER,
    TRUE,
    Function,
    Index,
    Root,
    Scalar,
    binary,
    cast,
    compare,
    impure,
    integer,
    resize,
    size_of,
    statement,
)
from workbench.backends.codegen.flow import begin, jump, label, when
from workbench.backends.codegen.geometry import Geometry, Position, has_bit
from workbench.backends.codegen.moves import copy
from workbench.backends.codegen.pointers import (
    address_of,
    advance,
    aligned,
    load,
    stack,
    store,
    stored_type,
)
from workbench.backends.codegen.target import (
    DIVERGENT_LANES,
    EXIT,
    MOST_THREADS,
    Output,
    Site,
    Target,
    words_of,
)
from workbench.backends.codegen.team import Team
from workbench.backends.codegen.tiles import StridedView, Unlowerable, count_of
from workbench.backends.launcher.cuda import UNSUPPORTED

_LOG, _HEAP = 0, 1
_WARP = 32
_LARGEST_TEAM = 256
_SUBGROUP_TEAM = 16
_ELEMENTS_PER_THREAD = 8
_STATIC_SHARED_BYTES = 48 * 2**10
_SHARED_FOR_VALUES = 24 * 2**10
_LARGEST_LOCAL = 2**11


def _team_size(geometry: Geometry) -> int:
    """Few enough threads that each has several elements, and so makes wide accesses."""
    instances, wanted = geometry.instances.known, -(-geometry.work // _ELEMENTS_PER_THREAD)
    if instances == 1 and geometry.work > 1:
        return min(-(-wanted // _WARP) * _WARP, _LARGEST_TEAM)
    size = _SUBGROUP_TEAM if geometry.launch.level == "subgroup" else 1
    while size > 1 and (size // 2 >= wanted or (instances or 1) * size > MOST_THREADS):
        size //= 2
    return size


class GpuKernel(Target):
    def __init__(self, output: Output, geometry: Geometry, line: int | None) -> None:
        function = Function(output.device, output.device.fresh("kernel"))
        super().__init__(output, function)
        self.line, self._geometry = line, geometry
        self._first = function.parameter("i64")
        self._scratch, self._counters, *self._arenas = (
            function.parameter(POINTER) for _ in range(4)
        )
        self._shared_bytes = self._scratch_bytes = 0
        instances, self._team_size = geometry.instances.known, _team_size(geometry)
        self._most_threads = (
            max(instances * self._team_size, 1) if instances is not None else MOST_THREADS
        )
        if self._most_threads > MOST_THREADS:
            raise Unlowerable(f"a CUDA block has at most {MOST_THREADS} threads, not {instances}")

    def threads(self) -> Scalar:
        return self._geometry.instances * self._team_size

    def write(
        self, body: Callable[[], None], allocations: Sequence[Scalar] = ()
    ) -> tuple[Site, list[Scalar]]:
        """Gives what a launch must know, and the host's values that follow the five parameters."""
        with self.writing():
            with self.function.at_start():
                self._start()
            body()
            jump(EXIT)
            begin(EXIT)
            statement("llvm.return")
        function, is_dynamic = self.function, self._shared_bytes > _STATIC_SHARED_BYTES
        if self._shared_bytes:
            linkage, size = ("external", 0) if is_dynamic else ("internal", self._shared_bytes)
            function.module.definitions[f"{function.name}_shared"] = (
                f"llvm.mlir.global {linkage} @{function.name}_shared() "
                f"{{addr_space = 3 : i32, alignment = 16}} : !llvm.array<{size} x i8>"
            )
        function.prologue.insert(
            0, f"%scratch_bytes = llvm.mlir.constant({self._scratch_bytes} : i64) : i64"
        )
        self._widen_parameters()
        starts = {function.captures[p.name][1] for p in allocations if p.name in function.captures}
        function.finish(
            " attributes {gpu.kernel, nvvm.kernel, "
            f"nvvm.maxntid = array<i32: {self._most_threads}, 1, 1>}}",
            notes=lambda parameter: " {llvm.align = 256}" if parameter in starts else "",
        )
        captured = [outer for outer, _ in function.captures.values()]
        site = {
            "do": "launch",
            "line": self.line,
            "kernel": function.name,
            "team": self._team_size,
            "scratch": self._scratch_bytes,
            "dynamic_shared": self._shared_bytes if is_dynamic else 0,
            "most_bytes": limits.ALLOCATION_BYTES,
            "sizes": [size_of(value.type) for value in captured],
        }
        return site, captured

    def _widen_parameters(self) -> None:
        """PTX has parameters of 8, 16, 32 and 64 bits only."""
        function = self.function
        for name, (outer, inner) in function.captures.items():
            if (wide := stored_type(inner.type)) != inner.type:
                function.captures[name] = outer, (given := function.value(wide))
                cut = f"{inner.name} = llvm.trunc {given.name} : {wide} to {inner.type}"
                function.prologue.insert(0, cut)

    def _start(self) -> None:
        def register(name: str, bound: int) -> Scalar:
            text = f"nvvm.read.ptx.sreg.{name}.x range <i32, 0, {bound}> : i32"
            return cast("zext", impure("i32", text), "i64")

        self._thread, block = register("tid", self._most_threads), register("ctaid", 2**31 - 1)
        self._block_scratch = advance(
            self._scratch, block * Scalar("%scratch_bytes", "i64", self.function)
        )
        size = self._team_size
        # The mask tells LLVM that 32-bit division is enough for the workgroup's ids.
        workgroup = (self._first + block) & (2**31 - 1)
        if self._geometry.instances.known == 1:
            self._position = Position(self._geometry, workgroup, integer(0))
            self.team = Team(size, self._thread if size > 1 else integer(0), self.barrier)
        else:
            self._position = Position(self._geometry, workgroup, self._thread // size)
            self.team = Team(size, self._thread % size, lambda: self._wait_in_warp(size))

    def barrier(self, in_step: bool = True) -> None:
        if self.team.size != self._team_size:
            raise Unlowerable("it is inside a parallel loop")
        if in_step:
            statement("nvvm.barrier0")
        else:
            text = 'llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.all"(%s) : (i32) -> ()'
            statement(text, integer(0, "i32"))
        self.team.settled()

    def subgroup_barrier(self, members: Scalar | None = None) -> None:
        position = self.position
        if position.lanes_present.known == 1:
            return
        members = position.every_lane if members is None else members
        is_whole = compare("eq", members, position.every_lane)
        with when(is_whole | has_bit(members, position.lane)):
            mask = self._wait_in_warp(self._geometry.launch.lanes, members)
            arrived = impure("i32", "nvvm.vote.sync ballot %s, %s -> i32", mask, TRUE)
            self.fail_if(compare("ne", arrived & mask, mask), UNSUPPORTED, DIVERGENT_LANES)

    def fence(self) -> None:
        self.team.settle()
        statement("llvm.fence seq_cst")

    def _wait_in_warp(self, size: int, members: Index = -1) -> Scalar:
        if _WARP % size:
            raise Unlowerable(f"a subgroup of {size} lanes does not fit a warp")
        mask = resize(
            binary("shl", integer(2**size - 1) & members, self._thread % _WARP & -size), "i32"
        )
        statement("nvvm.bar.warp.sync %s : i32", mask)
        return mask

    def shared(self, size: int) -> Scalar:
        start, self._shared_bytes = self._shared_bytes, self._shared_bytes + aligned(size)
        return advance(address_of(f"{self.function.name}_shared", 3), start)

    def reserve(self, count: int, type_: str) -> Scalar:
        size = aligned(max(count, 1) * size_of(type_))
        # PTX has no atomics on local memory.
        if self.team.size == 1 and size <= _LARGEST_LOCAL and not self.output.has_atomics:
            return stack(count, type_)
        teams = self._most_threads // self.team.size
        mine = (self._thread // self.team.size if teams > 1 else integer(0)) * size
        if self.team.size > 1 and self._shared_bytes + teams * size <= _SHARED_FOR_VALUES:
            return advance(self.shared(teams * size), mine)
        start, self._scratch_bytes = self._scratch_bytes, self._scratch_bytes + teams * size
        if self._scratch_bytes > 4 * limits.ALLOCATION_BYTES:
            raise Unlowerable(f"its scratch memory is over four times {limits.allocation_limit()}")
        return advance(self._block_scratch, mine + start)

    def _take(self, arena: int, size: Scalar) -> Scalar:
        """A thread that finds no room ends, and the launcher tries again with more."""
        asked, capacity = (advance(self._counters, word, "i64") for word in (arena, arena + 2))
        text = f"llvm.atomicrmw add %s, %s monotonic : {POINTER}, i64"
        start = self.from_leader("i64", lambda: impure("i64", text, asked, size))
        with when(compare("ugt", start + size, load(capacity, "i64"))):
            jump(EXIT)
            begin(label())
        return advance(self._arenas[arena], start)

    def allocate(self, size: Scalar) -> Scalar:
        self.check_size(size)
        return self._take(_HEAP, aligned(size))

    def free(self, pointer: Scalar) -> None:
        """The heap lasts as long as the launch."""

    def call_out(
        self, site: Site, values: Sequence[Scalar | StridedView], words: int = 0
    ) -> Scalar:
        """Appends a record to the log. A view's pointer becomes the place of its elements there."""
        if site["do"] == "call":
            raise Unlowerable("code on a GPU cannot call a function that runs on the host")
        size = integer(aligned(8 * (RECORD_HEADER + sum(len(words_of(v)) for v in values))))
        given, arrays = [], []
        for value in values:
            if isinstance(value, StridedView):
                arrays.append((value, size))
                given += [size, *words_of(value)[1:]]
                size += aligned(count_of(value.shape) * size_of(value.type))
            else:
                given.append(value)
        record = self._take(_LOG, size)
        header = [integer(self.output.number(site)), size]
        with self.team.leader():
            for index, word in enumerate(header + given):
                store(word, advance(record, index, "i64"))
        for view, start in arrays:
            pointer = replace(advance(record, start), root=Root(holds_value=True))
            copy(view.tile(), StridedView.dense(pointer, view.type, view.shape))
        return record

    def math_name(self, c_name: str) -> str:
        return f"__nv_{c_name}"

    def atomically(self, address: Scalar, type_: str, update: Callable[[Scalar], Scalar]) -> Scalar:
        return update_atomically(address, type_, update)
