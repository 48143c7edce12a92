"""What the lowering asks of the place where code will run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from workbench import limits
from workbench.backends.codegen.emit import (
    ANY_MEMORY,
    NULL,
    POINTER,
    Function,
    Index,
    Module,
    Root,
    Scalar,
    compare,
    current,
    integer,
    known,
    scalar,
    size_of,
)
from workbench.backends.codegen.flow import Variable, begin, jump, label, when
from workbench.backends.codegen.geometry import Geometry, Position
from workbench.backends.codegen.pointers import load, store
from workbench.backends.codegen.team import Team
from workbench.backends.codegen.tiles import StridedView, Tile, Unlowerable, count_of
from workbench.contexts import holding

EXIT = "^exit"
DIVERGENT_LANES = "A subgroup operation that only some lanes of a subgroup reach is not supported."
MOST_THREADS = 1024
"""In a CUDA block; and assumed of a workgroup whose size is known only at run time."""
Site = dict[str, Any]
"""Describes one place where compiled code calls out. See `backends.callouts`."""

_machine: ContextVar[Target] = ContextVar("machine")


def machine() -> Target:
    return _machine.get()


def team() -> Team:
    return _machine.get().team


@dataclass(eq=False)
class Output:
    """All that one lowering produces."""

    on: str
    recording: bool = False
    """Kernels are compiled for the CPU as well, so that host code can go on without a GPU."""
    has_atomics: bool = False
    host: Module = field(default_factory=Module)
    device: Module = field(default_factory=lambda: Module(constant_space=1))
    sites: list[Site] = field(default_factory=list)
    stack_bytes: int = 0

    def number(self, site: Site) -> int:
        if site not in self.sites:
            self.sites.append(site)
        return self.sites.index(site)


class Target(ABC):
    """One function being written: host code, or a kernel for either end."""

    def __init__(self, output: Output, function: Function) -> None:
        self.output, self.function = output, function
        self.team = Team()
        self.line: int | None = None
        """Of the op being lowered."""
        self._position: Position | None = None
        self.dynamic_shared: int | None = 0
        """The bytes of it that the launch gives, where that is a constant."""
        self._made: dict[Any, StridedView] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        with holding(_machine, self), self.function.writing():
            yield

    @property
    def in_kernel(self) -> bool:
        return self._position is not None

    @property
    def position(self) -> Position:
        if self._position is None:
            raise Unlowerable("it is in host code, outside any launch")
        return self._position

    @contextmanager
    def as_subgroup(self, number: int) -> Iterator[None]:
        outer = self.position
        self._position = replace(outer, first_subgroup=number)
        yield
        self._position = outer

    @abstractmethod
    def reserve(self, count: int, type_: str) -> Scalar:
        """Memory for this team that is the same each time this point is reached."""

    @abstractmethod
    def allocate(self, size: Scalar) -> Scalar:
        """That many new bytes for this team."""

    @abstractmethod
    def free(self, pointer: Scalar) -> None: ...

    @abstractmethod
    def call_out(
        self, site: Site, values: Sequence[Scalar | StridedView], words: int = 0
    ) -> Scalar:
        """Hands values to Python. Gives the address of the `words` that it answers with."""

    @abstractmethod
    def math_name(self, c_name: str) -> str: ...

    def shared(self, size: int) -> Scalar:
        """Memory that all instances of the workgroup see."""
        return self.buffer([size], "i8").pointer

    def barrier(self, in_step: bool = True) -> None:  # noqa: B027 - the host waits for nobody
        """Waits for the workgroup. Unless they are `in_step`, threads may wait at different ops."""

    def subgroup_barrier(self, members: Scalar | None = None) -> None:  # noqa: B027
        """`members` has a bit for each lane that takes part; the others pass by."""

    def fence(self) -> None:  # noqa: B027
        pass

    def launch(self, geometry: Geometry, body: Callable[[], None]) -> None:
        raise Unlowerable("a kernel cannot launch another")

    def atomically(self, address: Scalar, type_: str, update: Callable[[Scalar], Scalar]) -> Scalar:
        """Replaces an element by `update` of it, and gives what was there."""
        old = load(address, type_)
        store(update(old), address)
        return old

    def buffer(self, shape: Sequence[Index], type_: str, root: Root | None = None) -> StridedView:
        """As `reserve`, for any shape."""
        count = count_of(shape)
        if count.known is not None:
            if count.known * size_of(type_) > limits.ALLOCATION_BYTES:
                raise Unlowerable(f"it needs a buffer of over {limits.allocation_limit()}")
            with self.function.at_start():
                pointer = self.reserve(count.known, type_)
        else:
            pointer = Growing().at_least(count * size_of(type_))
        return StridedView.dense(
            replace(pointer, root=root or Root(holds_value=True)), type_, shape
        )

    def fail_if(self, condition: Scalar, kind: str, message: str, line: int | None = None) -> None:
        if condition.known == 0:
            return
        with when(condition), self.team.perhaps():
            self.call_out(
                {"do": "fault", "kind": kind, "message": message, "line": line or self.line}, []
            )
            jump(EXIT)
            begin(label())

    def once(self, key: Any, make: Callable[[], StridedView]) -> StridedView:
        """Memory that every op with the same key is given."""
        if key not in self._made:
            with self.function.at_start():
                self._made[key] = make()
        return self._made[key]

    def exchange(self, tile: Tile, barrier: Callable[[], None]) -> Tile:
        """Each instance's tile, along a new first axis. Valid until the next exchange."""
        barrier()
        every = self.offer(tile, barrier)  # barriers of another scope would not guard its memory
        barrier()
        return every

    def offer(self, tile: Tile, purpose: Hashable) -> Tile:
        """As `exchange`, with the waiting left to the caller."""
        shape = (self.position.geometry.instances.known or MOST_THREADS, *tile.shape)

        def make() -> StridedView:
            pointer = self.shared((count_of(shape).known or 0) * size_of(tile.type))
            return StridedView.dense(
                replace(pointer, root=Root(holds_value=True)), tile.type, shape
            )

        view = self.once((*map(known, shape), tile.type, purpose), make)
        self.team.access(tile.reads, [view.root])
        with self.team.spread(tile.shape) as point:
            store(tile.at(point), view.address([self.position.instance, *point]))
        return view.tile()

    def check_size(self, size: Scalar) -> None:
        message = f"An allocation's size is negative, or over {limits.allocation_limit()}."
        self.fail_if(compare("ugt", size, limits.ALLOCATION_BYTES), "crash", message)

    def from_leader(self, type_: str, compute: Callable[[], Scalar]) -> Scalar:
        """Computes a scalar once, for the whole team."""
        if self.team.size == 1:
            return compute()
        slot = self.buffer((), type_)
        self.team.access(writes=[slot.root])
        with self.team.leader():
            store(compute(), slot.pointer)
        self.team.access(reads=[slot.root])
        return load(slot.pointer, type_)

    @contextmanager
    def touching_anything(self) -> Iterator[None]:
        """For a spread loop whose body is any code at all."""
        self.team.settle()
        yield
        self.team.access(writes=[ANY_MEMORY])
        self.team.settle()


class Growing:
    """Memory whose size is known only at run time, replaced when it is too small."""

    def __init__(self) -> None:
        self._pointer, self._capacity = Variable(POINTER), Variable("i64")
        function = current()
        for variable, nothing in (self._pointer, NULL), (self._capacity, integer(-1)):
            text = f"{function.reference(nothing)}, {variable.address.name} : {variable.type}"
            function.prologue.append(f"llvm.store {text}, {POINTER}")

    def at_least(self, size: Index) -> Scalar:
        with when(compare("sgt", size, self._capacity.get())), team().perhaps():
            machine().free(self._pointer.get())
            self._pointer.set(machine().allocate(scalar(size)))
            self._capacity.set(size)
        return self.pointer()

    def pointer(self) -> Scalar:
        return self._pointer.get()


def described(value: Scalar | StridedView) -> tuple[str, int | None]:
    """Its element type, and its rank unless it is a scalar."""
    return value.type, len(value.shape) if isinstance(value, StridedView) else None


def words_of(value: Scalar | StridedView) -> list[Scalar]:
    """How a value is handed over: a view as its pointer, offset, sizes and strides."""
    if isinstance(value, Scalar):
        return [value]
    return [value.pointer, *map(scalar, (value.offset, *value.shape, *value.strides))]
