"""Seeded pieces of kernels, each with what NumPy says of it."""

import subprocess
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import workbench as wb
from workbench.ir.bindings import installed_file

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "i32": np.int32,
    "index": np.int64,
    "f8E5M2": ml_dtypes.float8_e5m2,
}


def shaped(shape, element):
    return "x".join([*("?" if size is None else str(size) for size in shape), element])


def memref(shape, element, *rest):
    return f"memref<{', '.join([shaped(shape, element), *filter(None, rest)])}>"


def joined(items):
    return ", ".join(map(str, items))


def numbers(rng, shape, element, most=100):
    return rng.integers(-most, most + 1, tuple(shape)).astype(np.float32).astype(DTYPES[element])


@dataclass
class Window:
    """A view of `shape` into a larger buffer: offset, perhaps stepped, perhaps typed as dynamic."""

    whole: tuple
    slices: tuple
    whole_type: str
    type: str
    lines: str

    @classmethod
    def make(
        cls, rng, name, shape, element, space="", kinds=("plain", "static", "moved", "dynamic")
    ):
        """Defines `%name` from `%name_whole`. It needs `%zero`, an index that is 0 at run time."""
        kind = rng.choice(kinds) if len(shape) else "plain"
        rank = len(shape)
        steps = np.where(rng.random(rank) < 0.25, 2, 1) if kind != "plain" else np.ones(rank, int)
        starts, spare = rng.integers(0, 3, (2, rank)) * 2 * (kind != "plain")
        whole = tuple(map(int, starts + steps * shape + spare))
        slices = tuple(map(slice, starts, starts + steps * shape, steps))
        whole_type = memref(whole, element, space)
        if kind == "plain":
            lines = f"%{name} = memref.cast %{name}_whole : {whole_type} to {whole_type}"
            return cls(whole, slices, whole_type, whole_type, lines)
        strides = np.cumprod((1, *whole[:0:-1]))[::-1]
        offsets, offset, lines = list(starts), int(starts @ strides), ""
        if kind != "static":
            offsets[0], offset = f"%{name}_at", "?"
            lines = f"%{name}_c = arith.constant {starts[0]} : index\n%{name}_at = arith.addi %zero, %{name}_c : index\n"
        view = memref(
            shape, element, f"strided<[{joined(strides * steps)}], offset: {offset}>", space
        )
        lines += f"%{name}_view = memref.subview %{name}_whole[{joined(offsets)}] [{joined(shape)}] [{joined(steps)}] : {whole_type} to {view}\n"
        type_ = view
        if kind == "dynamic":
            unknown = [step if rng.random() < 0.5 else "?" for step in strides * steps]
            type_ = memref(
                [None] * rank, element, f"strided<[{joined(unknown)}], offset: ?>", space
            )
        lines += f"%{name} = memref.cast %{name}_view : {view} to {type_}"
        return cls(whole, slices, whole_type, type_, lines)


@dataclass
class Transfer:
    """Where each element of a vector lies in a window, and whether it is moved."""

    window: Window
    lines: str
    access: str
    attributes: str
    mask: tuple | None
    """Its name and type, and whether it is given by `vector.mask`."""
    positions: list
    live: np.ndarray
    vector: str

    @classmethod
    def make(cls, rng, name, shape, element, reading, masks=("box", "constant", "cells")):
        walking = [axis for axis in range(len(shape)) if not reading or rng.random() < 0.85]
        rank = len(walking) + int(rng.integers(0, 2))
        dims = dict(zip(walking, rng.permutation(rank).tolist(), strict=False))
        starts = rng.integers(0, 3, rank)
        sizes = starts + 1
        in_bounds = [True] * len(shape)
        for axis, dim in dims.items():
            in_bounds[axis] = rng.random() < 0.6
            sizes[dim] = starts[dim] + max(
                1, shape[axis] - (0 if in_bounds[axis] else rng.integers(0, 3))
            )
        window = Window.make(rng, name, tuple(map(int, sizes)), element)
        lines = [window.lines]
        for dim, start in enumerate(starts):
            lines.append(f"%{name}_k{dim} = arith.constant {start} : index")
            lines.append(f"%{name}_i{dim} = arith.addi %{name}_k{dim}, %zero : index")
        indices = [f"%{name}_{rng.choice(['i', 'k'])}{dim}" for dim in range(rank)]
        grids = np.indices(shape)
        positions = [np.full(shape, start) for start in starts]
        live = np.ones(shape, bool)
        for axis, dim in dims.items():
            positions[dim] += grids[axis]
            live &= positions[dim] < sizes[dim]
        mask = None
        if dims and masks and rng.random() < 0.5:
            axes = sorted(dims, key=dims.get)
            cells, text = _mask(rng, name, [shape[axis] for axis in axes], rng.choice(masks))
            lines.append(text)
            live &= cells[tuple(grids[axis] for axis in axes)]
            mask = (f"%{name}_mask", f"vector<{shaped(cells.shape, 'i1')}>", rng.random() < 0.4)
        results = [f"d{dims[axis]}" if axis in dims else 0 for axis in range(len(shape))]
        map_ = f"affine_map<({joined(f'd{dim}' for dim in range(rank))}) -> ({joined(results)})>"
        attributes = f"{{in_bounds = [{joined(in_bounds).lower()}], permutation_map = {map_}}}"
        access, vector = f"%{name}[{joined(indices)}]", f"vector<{shaped(shape, element)}>"
        return cls(window, "\n".join(lines), access, attributes, mask, positions, live, vector)

    def _masked(self, before, after, result=""):
        if self.mask is None:
            return f"{before} {after}"
        name, type_, is_region = self.mask
        if is_region:
            return f"vector.mask {name} {{ {before} {after} }} : {type_} {result}"
        return f"{before}, {name} {after}"

    def read_op(self, padding):
        after = f"{self.attributes} : {self.window.type}, {self.vector}"
        return self._masked(
            f"vector.transfer_read {self.access}, {padding}", after, f"-> {self.vector}"
        )

    def write_op(self, value):
        after = f"{self.attributes} : {self.vector}, {self.window.type}"
        return self._masked(f"vector.transfer_write {value}, {self.access}", after)

    def _cells(self):
        return tuple(position[self.live] for position in self.positions)

    def read(self, whole, padding):
        vector = np.full(self.live.shape, padding, whole.dtype)
        vector[self.live] = whole[self.window.slices][self._cells()]
        return vector

    def written(self, whole, vector):
        after = whole.copy()
        after[(*self.window.slices, ...)][self._cells()] = vector[self.live].reshape(
            -1 if self.positions else ()
        )
        return after


def _mask(rng, name, shape, kind):
    type_ = f"vector<{shaped(shape, 'i1')}>"
    if kind == "cells":
        cells = rng.random(shape) < 0.7
        return (
            cells,
            f"%{name}_mask = arith.constant dense<{str(cells.tolist()).lower()}> : {type_}",
        )
    limits = [int(rng.integers(1, size + 1)) for size in shape]
    cells = np.zeros(shape, bool)
    cells[tuple(map(slice, limits))] = True
    if kind == "constant":
        return cells, f"%{name}_mask = vector.constant_mask {limits} : {type_}"
    lines = [f"%{name}_m{at} = arith.constant {limit} : index" for at, limit in enumerate(limits)]
    operands = joined(f"%{name}_m{at}" for at in range(len(shape)))
    return cells, "\n".join([*lines, f"%{name}_mask = vector.create_mask {operands} : {type_}"])


def copy_kernel(rng, shape, element, **options):
    """One generated read, then one generated write: the program, its arguments and the result."""
    read = Transfer.make(rng, "from", shape, element, reading=True, **options)
    write = Transfer.make(rng, "to", shape, element, reading=False, **options)
    source, target = (numbers(rng, each.window.whole, element) for each in (read, write))
    dialect, kernel = [("gpu", "kernel"), ("func", "")][rng.integers(2)]
    program = wb.load(f"""{"gpu.module" if kernel else "module"} @m {{
      {dialect}.func @copy(%from_whole: {read.window.whole_type}, %to_whole: {write.window.whole_type}, %zero: index) {kernel} {{
        %padding = arith.constant {"7.0" if "f" in element else "7"} : {element}
        {read.lines}
        {write.lines}
        %v = {read.read_op("%padding")}
        {write.write_op("%v")}
        {dialect}.return
      }} }}""")
    return program, (source, target, 0), write.written(target, read.read(source, 7))


def lowered(program, pipeline):
    trace = program.lower(pipeline)
    assert trace.failure is None, f"{trace.failure}\n{trace[-1].text}"
    return trace


def assert_gives(stage, args, position, expected, **options):
    run = stage.run(*args, **options)
    assert not run.faults, f"{run.faults}\n{stage.text}"
    actual = np.asarray(run.args[position])
    np.testing.assert_array_equal(
        actual.astype(np.float64), expected.astype(np.float64), stage.text
    )


def remarks(stage):
    return "\n".join(map(str, stage.diagnostics))


def file_check(text, checks, folder):
    (folder / "checks").write_text(checks)
    command = [installed_file("llvm", "bin/FileCheck"), folder / "checks"]
    done = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
