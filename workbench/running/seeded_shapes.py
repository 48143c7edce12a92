"""Finds sizes for a function's dynamic dimensions that agree with how its ops use them."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import repeat
from math import lcm, prod

from workbench.ir.affine import AffineExpr
from workbench.ir.linalg_maps import indexing_maps
from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.runs.entry import callee_of, ops_run_by

_WINDOW = 3
_LAYERS = 8
_SMALLER = (7, 5, 3)
_MOST_ITERATIONS = 2**16
_BELOW = (2, 6)
"""`slt` and `ult`."""
_SAME_SHAPE = (
    "arith.", "math.", "tensor.cast", "memref.cast", "memref.memory_space_cast", "memref.copy",
    "bufferization.to_", "bufferization.clone", "bufferization.materialize", "linalg.softmax",
    *(f"stablehlo.{name}" for name in ("add", "subtract", "multiply", "divide", "max", "min")),
)  # fmt: skip
_INTEGER_CASTS = ("arith.index_cast", "arith.ext", "arith.trunci", "index.cast")
_ALLOCATIONS = ("tensor.empty", "memref.alloc", "gpu.alloc", "bufferization.alloc_tensor")
_LOOPS = ("scf.for", "scf.forall", "scf.parallel", "affine.for", "affine.parallel")


class _Sizes(dict[Hashable, int]):
    """By the root of each class."""

    def __init__(self, draw: Callable[[], int]) -> None:
        self._draw = draw

    def __missing__(self, root: Hashable) -> int:
        return self.setdefault(root, root if isinstance(root, int) else self._draw())


class Shapes:
    """Sorts sizes into classes that must be equal.

    A size is an integer value, `(value, axis)`, or `(op, axis)` for a loop of a linalg op.
    """

    def __init__(self, function: Op) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        """A class whose size the program fixes has that number for its root."""
        self._reaches: list[tuple[Hashable, AffineExpr, list[Hashable]]] = []
        """A size, the index that a linalg op takes along it, and that op's loops."""
        self._multiples: list[tuple[Hashable, int]] = []
        self._bounds: list[Value] = []
        self._nests: list[list[Hashable]] = []
        self.longest_loop = 0
        """The largest constant at which a loop ends."""
        for op in ops_run_by(function):
            self._note(op)

    def is_bound(self, value: Value) -> bool:
        """Whether the integer ends a loop or sizes a buffer."""
        return self._root(value) in set(map(self._root, self._bounds))

    def of(self, values: Sequence[Value], free: int, looped: int | None) -> list[tuple[int, ...]]:
        """Their shapes. A size that nothing decides is `free`, or `looped` if it ends a loop."""
        # A convolution has seven loops, and must stay quick to interpret as branches.
        choices = [self._sizes(repeat(size).__next__, looped) for size in (free, *_SMALLER)]
        enough = max(_MOST_ITERATIONS, self._iterations(choices[-1]))
        sizes = next(each for each in choices if self._iterations(each) <= enough)
        return [tuple(sizes[self._root(size)] for size in self._axes(value)) for value in values]

    def drawn(
        self, values: Sequence[Value], draw: Callable[[], int]
    ) -> tuple[list[tuple[int, ...]], list[int]] | None:
        """Their shapes, and the size that each stands for if it is an integer.

        Each size that nothing decides is drawn. Gives `None` if a loop nest would be too long.
        """
        sizes = self._sizes(draw, None)
        least = self._iterations(self._sizes(repeat(_SMALLER[-1]).__next__, None))
        if self._iterations(sizes) > max(_MOST_ITERATIONS, least):
            return None
        shapes = [tuple(max(sizes[self._root(n)], 0) for n in self._axes(v)) for v in values]
        return shapes, [sizes[self._root(value)] for value in values]

    def _iterations(self, sizes: _Sizes) -> int:
        return max((prod(sizes[self._root(n)] for n in nest) for nest in self._nests), default=0)

    def _sizes(self, draw: Callable[[], int], looped: int | None) -> _Sizes:
        sizes = _Sizes(draw)
        for root in map(self._root, self._bounds):
            if looped and not isinstance(root, int):
                sizes[root] = looped
        factors: dict[Hashable, int] = {}
        for size, factor in self._multiples:
            root = self._root(size)
            factors[root] = lcm(factors.get(root, 1), factor)
        for root, factor in factors.items():
            if not isinstance(root, int):
                sizes[root] = max(-(-draw() // factor), 2) * factor
        self._fit_windows(sizes)
        return sizes

    def _fit_windows(self, sizes: dict[Hashable, int]) -> None:
        """A convolution's input must hold what its output and its window reach."""
        reaches = [
            (self._root(size), index, list(map(self._root, loops)))
            for size, index, loops in self._reaches
        ]
        inputs = {size for size, _, _ in reaches}
        for _, index, loops in reaches:
            window = loops[max(_dims_in(index))]
            if not isinstance(window, int) and window not in inputs:
                sizes[window] = _WINDOW
        for _ in range(min(len(reaches), _LAYERS)):  # one's input may be another's output
            for size, index, loops in reaches:
                output = loops[min(_dims_in(index))]
                if not isinstance(size, int):
                    sizes[size] = _extent(index, loops, sizes)
                elif not isinstance(output, int):
                    sizes[output] = size
                    while sizes[output] > 1 and _extent(index, loops, sizes) > size:
                        sizes[output] -= 1

    def _root(self, size: Hashable) -> Hashable:
        root = size
        while root in self._parents:
            root = self._parents[root]
        if root != size:
            self._parents[size] = root
        return root

    def _join(self, first: Hashable, second: Hashable) -> None:
        first, second = sorted(map(self._root, (first, second)), key=lambda n: isinstance(n, int))
        if first != second and not isinstance(first, int):
            self._parents[first] = second

    def _axes(self, value: Value) -> list[Hashable]:
        shape = getattr(value.type, "shape", None) or ()
        return [(value, axis) if size is None else size for axis, size in enumerate(shape)]

    def _alike(self, first: Value, second: Value) -> None:
        for pair in zip(self._axes(first), self._axes(second), strict=False):
            self._join(*pair)

    def _note(self, op: Op) -> None:
        if op.name.startswith(_INTEGER_CASTS):
            self._join(op.operands[0], op.results[0])
        if op.name.startswith(_SAME_SHAPE):
            shaped = [value for value in op.operands + op.results if self._axes(value)]
            for value in shaped[1:]:
                self._alike(shaped[0], value)
        elif op.name.startswith("linalg.") and op.regions:
            self._note_structured(op)
        elif op.name in ("tensor.dim", "memref.dim"):
            axis, axes = _constant(op.operands[1]), self._axes(op.operands[0])
            if axis is not None and 0 <= axis < len(axes):
                self._join(op.results[0], axes[axis])
        elif op.name.startswith(_ALLOCATIONS):
            given = [value for value in op.operands if value.type.text == "index"]
            dynamic = [size for size in self._axes(op.results[0]) if not isinstance(size, int)]
            self._bounds += given
            for pair in zip(given, dynamic, strict=False):
                self._join(*pair)
        elif op.name.endswith(".expand_shape"):
            shape = op.attributes["static_output_shape"]
            groups = zip(self._axes(op.operands[0]), op.attributes["reassociation"], strict=False)
            self._multiples += [(size, prod(max(shape[n], 1) for n in g)) for size, g in groups]
        elif op.name in ("tensor.concat", "stablehlo.concatenate"):
            along = op.attributes.get("dim", op.attributes.get("dimension"))
            for axis, sizes in enumerate(
                zip(*map(self._axes, op.operands + op.results), strict=False)
            ):
                for size in sizes if axis != along else ():
                    self._join(size, sizes[0])
        elif op.name == "stablehlo.dot_general":
            self._note_dot(op)
        elif op.name in _LOOPS:
            self._note_loop(op)
        elif op.name == "arith.constant" and (number := _constant(op.results[0])) is not None:
            self._join(op.results[0], number)
        if op.name == "arith.cmpi" and op.attributes["predicate"] in _BELOW:
            self._bounds.append(op.operands[1])
        if op.name in ("func.call", "gpu.launch_func"):
            self._note_call(op)

    def _note_structured(self, op: Op) -> None:
        maps = indexing_maps(op)
        loops: list[Hashable] = [(op, axis) for axis in range(maps[0].dims)]
        self._nests.append(loops)
        for operand, map_ in zip(op.operands, maps, strict=False):
            for size, index in zip(self._axes(operand), map_.results, strict=False):
                if index.kind == "dim":
                    self._join(size, loops[index.value])
                elif not map_.symbols and len(set(_dims_in(index))) > 1:
                    self._reaches.append((size, index, loops))
        for result, output in zip(op.results[::-1], op.operands[::-1], strict=False):
            self._alike(result, output)

    def _note_dot(self, op: Op) -> None:
        numbers = op.attributes["dot_dimension_numbers"].keywords

        def paired(side: str, value: Value) -> list[Hashable]:
            lists = (
                numbers.get(f"{side}_{kind}_dimensions", "") for kind in ("batching", "contracting")
            )
            return [self._axes(value)[axis] for text in lists for axis in integers_in(text)]

        for pair in zip(paired("lhs", op.operands[0]), paired("rhs", op.operands[1]), strict=True):
            self._join(*pair)

    def _note_loop(self, op: Op) -> None:
        if op.name == "scf.for":
            ends = op.operands[1:2]
        elif op.name == "affine.parallel":
            ends = op.operands
        else:
            ends = op.operand_groups()[1]
        self._bounds += ends
        numbers = [_constant(end) for end in ends] + [*op.attributes.get("staticUpperBound", ())]
        for name in "upperBoundMap", "upperBoundsMap":
            results = op.attributes[name].results if name in op.attributes else ()
            numbers += [result.value for result in results if result.kind == "constant"]
        self.longest_loop = max([self.longest_loop, *(number or 0 for number in numbers)])

    def _note_call(self, op: Op) -> None:
        if not (callee := callee_of(op)) or not callee.regions or not callee.regions[0]:
            return
        given = op.operands if op.name == "func.call" else op.operand_groups()[11]
        for value, parameter in zip(given, callee.regions[0][0].arguments, strict=False):
            self._alike(value, parameter)
            self._join(value, parameter)


def _constant(value: Value) -> int | None:
    match value.owner:
        case Op(name="arith.constant", attributes={"value": int(number)}):
            return number
    return None


def _dims_in(index: AffineExpr) -> Iterator[int]:
    if index.kind == "dim":
        yield index.value
    for side in index.operands:
        yield from _dims_in(side)


def _extent(index: AffineExpr, loops: Sequence[Hashable], sizes: Mapping[Hashable, int]) -> int:
    return int(index.evaluate([sizes[loop] - 1 for loop in loops])) + 1
