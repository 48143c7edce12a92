"""Branches and loops in the code being written."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from workbench.backends.codegen.emit import (
    Index,
    Scalar,
    compare,
    current,
    integer,
    known,
    scalar,
    spelled,
    statement,
)
from workbench.backends.codegen.pointers import load, stack, store

Point = tuple[Scalar, ...]

# Unrolling the loops over tiles triples the time to compile, and gains nothing over vectorizing.
_MOST_UNROLLED = 4
_NO_UNROLLING = " {loop_annotation = #llvm.loop_annotation<unroll = <disable = true>>}"


def label() -> str:
    return current().module.fresh("^b")


def begin(block: str, *types: str) -> list[Scalar]:
    """Starts a block, and gives its arguments."""
    arguments = [current().value(type_) for type_ in types]
    current().lines.append(f"{block}{_listed(arguments)}:" % tuple(a.name for a in arguments))
    return arguments


def _listed(values: Sequence[Scalar]) -> str:
    return f"({', '.join(f'%s: {spelled(value.type)}' for value in values)})" if values else ""


def jump(block: str, value: Scalar | None = None) -> None:
    values = [] if value is None else [value]
    statement(f"llvm.br {block}{_listed(values)}", *values)


def branch(condition: Scalar, then: str, otherwise: str) -> None:
    statement(f"llvm.cond_br %s, {then}, {otherwise}", condition)


@contextmanager
def scope() -> Iterator[None]:
    """Values made inside are not at hand afterwards."""
    function = current()
    outer, function.memo = function.memo, function.memo.new_child()
    yield
    function.memo = outer


@contextmanager
def when(condition: Scalar) -> Iterator[None]:
    if condition.known:
        yield
        return
    then, after = label(), label()
    branch(condition, then, after)
    begin(then)
    with scope():
        yield
    jump(after)
    begin(after)


def choose(
    condition: Scalar, then: Callable[[], Scalar], otherwise: Callable[[], Scalar]
) -> Scalar:
    """Like `select`, but only the chosen side is computed: the other may be out of bounds."""
    if condition.known is not None:
        return then() if condition.known else otherwise()
    sides, after = (label(), label()), label()
    branch(condition, *sides)
    for block, compute in zip(sides, (then, otherwise), strict=True):
        begin(block)
        with scope():
            value = compute()
        jump(after, value)
    return begin(after, value.type)[0]


@contextmanager
def repeat() -> Iterator[Callable[[Scalar], None]]:
    """An endless loop. It gives a function that leaves the loop unless its argument holds."""
    top, after = label(), label()

    def go_on_if(condition: Scalar) -> None:
        rest = label()
        branch(condition, rest, after)
        begin(rest)

    jump(top)
    begin(top)
    with scope():
        yield go_on_if
    jump(top)
    begin(after)


@contextmanager
def loop(start: Index, stop: Index, step: Index = 1, predicate: str = "slt") -> Iterator[Scalar]:
    first = scalar(start)
    if (first.known, known(stop), known(step)) == (0, 1, 1):
        yield first
        return
    top, body, after = label(), label(), label()
    jump(top, first)
    (index,) = begin(top, first.type)
    with scope():
        branch(compare(predicate, index, stop), body, after)
        begin(body)
        yield index
        jump(top, index + step)
        if (known(stop) or 0) > _MOST_UNROLLED:
            current().lines[-1] += _NO_UNROLLING
    begin(after)


@contextmanager
def nest(shape: Sequence[Index]) -> Iterator[Point]:
    with ExitStack() as loops:
        yield tuple(loops.enter_context(loop(0, size)) for size in shape)


def linear(point: Sequence[Index], shape: Sequence[Index]) -> Scalar:
    position = integer(0)
    for index, size in zip(point, shape, strict=True):
        position = position * size + index
    return position


def unravel(position: Index, shape: Sequence[Index]) -> Point:
    """The point at that row-major position, which must be inside the shape."""
    rest, point = scalar(position), []
    for axis in reversed(range(len(shape))):
        is_outermost = all(known(size) == 1 for size in shape[:axis])
        if known(shape[axis]) in (0, 1):
            point.append(integer(0))
        elif is_outermost:
            point.append(rest)
        else:
            point.append(rest % shape[axis])
            rest = rest // shape[axis]
    return tuple(reversed(point))


class Variable:
    """A scalar that can be assigned. LLVM keeps it in a register."""

    def __init__(self, type_: str) -> None:
        self.type = type_
        self.address = stack(1, type_)

    @classmethod
    def holding(cls, value: Scalar) -> "Variable":
        variable = cls(value.type)
        variable.set(value)
        return variable

    def get(self) -> Scalar:
        return load(self.address, self.type)

    def set(self, value: Index) -> None:
        store(scalar(value, self.type), self.address)
