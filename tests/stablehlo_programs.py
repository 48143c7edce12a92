"""StableHLO programs for tests, each with the answer that the specification's formulas give."""

from dataclasses import dataclass

import numpy as np

TO_LLVM = (
    "stablehlo-legalize-to-linalg,"
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops},"
    "convert-linalg-to-loops,expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    "convert-complex-to-standard,convert-math-to-llvm,convert-math-to-libm,"
    "widen-boolean-buffers,convert-to-llvm,reconcile-unrealized-casts"
)
INDEX_TYPES = {"i8": np.int8, "i32": np.int32, "i64": np.int64, "ui8": np.uint8, "ui32": np.uint32}


def tensor(shape, element="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def count(program, name):
    return sum(op.name == f"stablehlo.{name}" for op in program.module.walk())


@dataclass
class Indexing:
    """The dimension numbers and indices of a gather or scatter, with the operand's shape."""

    operand: tuple
    indices: np.ndarray
    index_map: list
    collapsed: list
    slice_sizes: list
    window_axes: list = ()
    operand_batching: list = ()
    indices_batching: list = ()
    vector_dim: int = -1
    index_type: str = "i32"

    @classmethod
    def points(cls, size, positions):
        return cls((size,), np.reshape(positions, (-1, 1)), [0], [0], [1], vector_dim=1)

    @classmethod
    def columns(cls, operand, table):
        table = np.asarray(table)
        return cls(operand, table[..., None], [1], [1], [operand[0], 1], [0], vector_dim=table.ndim)

    @classmethod
    def random(cls, random, operand, few=False):
        """Any dimension numbers; some indices lie outside the operand."""
        rank = len(operand)
        roles = random.choice(["window", "collapsed", "batching"], rank, p=[0.4, 0.45, 0.15])
        batching, collapsed = (
            [d for d in range(rank) if roles[d] == r] for r in ("batching", "collapsed")
        )
        sizes = [
            int(random.choice([n, random.integers(1, n + 1)])) if r == "window" else 1
            for n, r in zip(operand, roles, strict=True)
        ]
        index_map = [
            int(d)
            for d in random.permutation(rank)
            if d not in batching and random.random() < (0.3 if sizes[d] == operand[d] else 0.85)
        ]
        batch = [
            (None, int(random.integers(1, 3 if few else 5))) for _ in range(random.integers(3))
        ]
        batch += [(d, operand[d]) for d in batching]
        batch = [batch[i] for i in random.permutation(len(batch))]
        shape = [size for _, size in batch]
        index_type = str(random.choice(list(INDEX_TYPES)))
        margin = 2 * int(random.random() < 0.4)
        indices = np.zeros((*shape, len(index_map)), int)
        for entry, d in enumerate(index_map):
            indices[..., entry] = random.integers(
                -margin, operand[d] - sizes[d] + 1 + margin, shape
            )
        indices = indices.astype(INDEX_TYPES[index_type])
        if indices.size == len(index_map) and indices.dtype.kind == "u":
            indices = np.minimum(indices, 127)  # XLA reads a lone unsigned index as signed
        if len(index_map) == 1 and random.random() < 0.4:
            indices, vector_dim = indices[..., 0], len(shape)
        else:
            vector_dim = int(random.integers(len(shape) + 1))
            indices = np.moveaxis(indices, -1, vector_dim)
        at = [[d for d, _ in batch].index(d) for d in batching]
        windows = rank - len(batching) - len(collapsed)
        window_axes = sorted(random.permutation(windows + len(shape))[:windows].tolist())
        return cls(
            operand,
            indices,
            index_map,
            collapsed,
            sizes,
            window_axes,
            batching,
            [a + (a >= vector_dim) for a in at],
            vector_dim,
            index_type,
        )

    @property
    def windows(self):
        return [
            d
            for d in range(len(self.operand))
            if d not in (*self.collapsed, *self.operand_batching)
        ]

    @property
    def shape(self):
        shape = [n for axis, n in enumerate(self.indices.shape) if axis != self.vector_dim]
        for axis, d in zip(self.window_axes, self.windows, strict=True):
            shape.insert(axis, self.slice_sizes[d])
        return tuple(shape)

    def positions(self, clamps):
        """Each element of the result or the updates, with its position in the operand."""
        for at in np.ndindex(self.shape):
            batch = [i for axis, i in enumerate(at) if axis not in self.window_axes]
            vector = self.indices[(*batch[: self.vector_dim], ..., *batch[self.vector_dim :])]
            position = [0] * len(self.operand)
            for d, start in zip(self.index_map, np.ravel(vector).tolist(), strict=True):
                position[d] = (
                    min(max(start, 0), self.operand[d] - self.slice_sizes[d]) if clamps else start
                )
            for d, axis in zip(self.operand_batching, self.indices_batching, strict=True):
                position[d] = batch[axis - (axis > self.vector_dim)]
            for d, axis in zip(self.windows, self.window_axes, strict=True):
                position[d] += at[axis]
            yield at, tuple(position)

    def inside(self, position):
        return all(0 <= i < n for i, n in zip(position, self.operand, strict=True))

    def is_portable(self):
        """No position is written twice and no window is partly outside, so XLA must agree."""
        landing = [p for _, p in self.positions(False) if self.inside(p)]
        by_window = {}
        for at, position in self.positions(False):
            key = tuple(i for axis, i in enumerate(at) if axis not in self.window_axes)
            by_window.setdefault(key, set()).add(self.inside(position))
        return len(set(landing)) == len(landing) and all(len(s) == 1 for s in by_window.values())

    def numbers(self, *names):
        lists = (
            self.window_axes,
            self.collapsed,
            self.operand_batching,
            self.indices_batching,
            self.index_map,
        )
        given = [
            f"{name} = {list(each)}" for name, each in zip(names, lists, strict=True) if len(each)
        ]
        return ", ".join([*given, f"index_vector_dim = {self.vector_dim}"])


class Kernel:
    """Builds `@main`, and works out each value beside it, one element at a time."""

    def __init__(self):
        self.lines, self.parameters, self.args, self.values = [], [], [], {}

    def argument(self, shape):
        name, first = f"%arg{len(self.args)}", sum(arg.size for arg in self.args) + 1
        self.args.append(np.arange(first, first + np.prod(shape), dtype=np.float32).reshape(shape))
        self.parameters.append(f"{name}: {tensor(shape)}")
        self.values[name] = self.args[-1]
        return name

    def emit(self, text, value):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {name} = {text}")
        self.values[name] = value
        return name

    def type_of(self, name):
        return tensor(self.values[name].shape)

    def full(self, shape, number=0.0):
        return self.emit(
            f"stablehlo.constant dense<{number}> : {tensor(shape)}",
            np.full(shape, number, np.float32),
        )

    def negate(self, name):
        return self.emit(f"stablehlo.negate {name} : {self.type_of(name)}", -self.values[name])

    def _indices(self, at):
        type_ = tensor(at.indices.shape, at.index_type)
        return self.emit(
            f"stablehlo.constant dense<{at.indices.tolist() if at.indices.size else ''}> : {type_}",
            None,
        ), type_

    def gather(self, source, at):
        indices, type_ = self._indices(at)
        result = np.zeros(at.shape, np.float32)
        for element, position in at.positions(clamps=True):
            result[element] = self.values[source][position]
        numbers = at.numbers(
            "offset_dims",
            "collapsed_slice_dims",
            "operand_batching_dims",
            "start_indices_batching_dims",
            "start_index_map",
        )
        sizes = ", ".join(map(str, at.slice_sizes))
        return self.emit(
            f'"stablehlo.gather"({source}, {indices}) <{{dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = array<i64: {sizes}>}}> : ({self.type_of(source)}, {type_}) -> {tensor(at.shape)}',
            result,
        )

    def scatter(self, target, at, update=None, combiner=None):
        """`combiner` is `add`, `subtract` or `maximum`; by default it overwrites."""
        update = update or self.argument(at.shape)
        indices, type_ = self._indices(at)
        result = self.values[target].copy()
        for element, position in at.positions(clamps=False):
            if at.inside(position):
                new = self.values[update][element]
                result[position] = getattr(np, combiner)(result[position], new) if combiner else new
        numbers = at.numbers(
            "update_window_dims",
            "inserted_window_dims",
            "input_batching_dims",
            "scatter_indices_batching_dims",
            "scatter_dims_to_operand_dims",
        )
        body = (
            f"%both = stablehlo.{combiner} %old, %new : tensor<f32> stablehlo.return %both"
            if combiner
            else "stablehlo.return %new"
        )
        whole = self.type_of(target)
        return self.emit(
            f'"stablehlo.scatter"({target}, {indices}, {update}) <{{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>}}> ({{ ^bb0(%old: tensor<f32>, %new: tensor<f32>): {body} : tensor<f32> }}) : ({whole}, {type_}, {self.type_of(update)}) -> {whole}',
            result,
        )

    def returning(self, *names):
        types = ", ".join(map(self.type_of, names))
        body = "\n".join([*self.lines, f"  return {', '.join(names)} : {types}"])
        self.text = f"func.func @main({', '.join(self.parameters)}) -> ({types}) {{\n{body}\n}}\n"
        self.expected = [self.values[name] for name in names]
        return self

    def assert_runs(self, program, on="interpreter"):
        run = program.run(*self.args, on=on)
        assert not run.faults
        for actual, expected in zip(run.results, self.expected, strict=True):
            np.testing.assert_array_equal(actual, expected, err_msg=program.text, strict=True)


def random_chain(seed, portable=True):
    """A chain that forks now and then, with gathers along it. If `portable`, XLA must agree."""
    random, kernel = np.random.default_rng(seed), Kernel()
    shape = tuple(
        random.choice(
            [1, 2, 3, 4, 6, 17], random.integers(1, 4), p=[0.1, 0.2, 0.25, 0.2, 0.15, 0.1]
        ).tolist()
    )
    links = [kernel.argument(shape) if random.random() < 0.5 else kernel.full(shape, 7.0)]
    returned = []
    for _ in range(random.integers(2, 6)):
        at = Indexing.random(random, shape, few=True)
        while portable and not at.is_portable():
            at = Indexing.random(random, shape, few=True)
        update = kernel.argument(at.shape)
        if random.random() < 0.3:
            update = kernel.negate(update)
        elif random.random() < 0.2:
            update = kernel.gather(links[-1], at)
        combiner = (
            str(random.choice(["add", "subtract", "maximum"])) if random.random() < 0.15 else None
        )
        links.append(
            kernel.scatter(
                links[-1 if random.random() < 0.85 else random.integers(len(links))],
                at,
                update,
                combiner,
            )
        )
        for _ in range(random.integers(3)):
            reading = at if random.random() < 0.25 else Indexing.random(random, shape)
            returned.append(
                kernel.gather(
                    links[-1 if random.random() < 0.7 else random.integers(len(links))], reading
                )
            )
    if not returned or random.random() < 0.4:
        returned.append(links[-1])
    return kernel.returning(*returned)
