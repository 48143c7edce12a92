"""Each StableHLO op that is lowered to linalg, on each element type, with that type's edge values."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

SIGNED = {f"i{n}": np.dtype(f"int{n}") for n in (8, 16, 32, 64)}
UNSIGNED = {f"ui{n}": np.dtype(f"uint{n}") for n in (8, 16, 32, 64)}
BOOL = {"i1": np.dtype(bool)}
FLOATS = {"bf16": np.dtype(ml_dtypes.bfloat16), **{f"f{n}": np.dtype(f"float{n}") for n in (16, 32, 64)}}  # fmt: skip
EIGHT_BIT = {"f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn), "f8E5M2": np.dtype(ml_dtypes.float8_e5m2), "f8E4M3FNUZ": np.dtype(ml_dtypes.float8_e4m3fnuz)}  # fmt: skip
COMPLEX = {"complex<f32>": np.dtype("complex64"), "complex<f64>": np.dtype("complex128")}
INTEGERS = SIGNED | UNSIGNED
REALS = FLOATS | EIGHT_BIT
TYPES = BOOL | INTEGERS | REALS | COMPLEX
NAMES = {dtype: name for name, dtype in TYPES.items()}


def edges(name):
    """No subnormal numbers, which XLA flushes to zero."""
    dtype = TYPES[name]
    if name in BOOL:
        return np.array([False, True])
    if name in INTEGERS:
        least, most, width = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), 8 * dtype.itemsize
        numbers = [0, 1, 2, 3, -1, -2, -7, width - 1, width, 200, 256, least, least + 1, most // 2 + 1, most - 1, most]  # fmt: skip
        return np.array([n for n in numbers if least <= n <= most], dtype)
    if name in COMPLEX:
        return np.array([1, -1, 1j, -2j, 0.5 - 3j, -2.5 + 0.25j, 7 + 7j], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, float(info.smallest_normal), 0.3, 0.5, 1, 1.5, 2.5, 3, 128, 300, 2**31, 2**32, 2**63, 2**64, float(info.max), np.inf]  # fmt: skip
    with np.errstate(all="ignore"):
        return np.array([*sizes, *(-float(n) for n in sizes), np.nan], float).astype(dtype)


def pairs(name):
    return [grid.ravel() for grid in np.meshgrid(edges(name), edges(name))]


def tensor(shape, element):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{element}>"


@dataclass
class Case:
    op: str
    args: list
    element: str
    shape: tuple | None = None
    tail: str = ""
    """Its regions and attributes."""

    def __str__(self):
        return f"{self.op} {[NAMES[arg.dtype] for arg in self.args]} to {self.element} {self.tail}"

    @property
    def type(self):
        return tensor(self.args[0].shape if self.shape is None else self.shape, self.element)


def module_of(cases):
    """One function with a result for each case, and its arguments."""
    parameters, lines = [], []
    for number, case in enumerate(cases):
        types = [tensor(arg.shape, NAMES[arg.dtype]) for arg in case.args]
        names = [f"%in{number}_{at}" for at in range(len(types))]
        parameters += map("{}: {}".format, names, types)
        op = case.op if "." in case.op else f"stablehlo.{case.op}"
        lines.append(f'%r{number} = "{op}"({", ".join(names)}) {case.tail} : ({", ".join(types)}) -> {case.type}')  # fmt: skip
    results = ", ".join(case.type for case in cases)
    lines.append(f"return {', '.join(f'%r{n}' for n in range(len(cases)))} : {results}")
    body = "\n".join(lines)
    text = f"func.func @main({', '.join(parameters)}) -> ({results}) {{\n{body}\n}}"
    return text, [arg for case in cases for arg in case.args]


def combiner(op, element):
    t = tensor((), element)
    return (
        f"{{^bb0(%a: {t}, %b: {t}): %c = stablehlo.{op} %a, %b : {t}\n stablehlo.return %c : {t}}}"
    )


def comparator(direction, element, kind=""):
    t = tensor((), element)
    return f"{{^bb0(%a: {t}, %b: {t}): %c = stablehlo.compare {direction}, %a, %b{kind} : ({t}, {t}) -> tensor<i1>\n stablehlo.return %c : tensor<i1>}}"


UNARY = [
    ("abs sign", SIGNED | REALS),
    ("negate", INTEGERS | REALS | COMPLEX),
    ("sign", COMPLEX),
    ("not", BOOL | INTEGERS),
    ("popcnt count_leading_zeros", INTEGERS),
    ("ceil floor round_nearest_afz round_nearest_even cbrt real imag", REALS),
    ("cosine sine tan tanh exponential exponential_minus_one log log_plus_one logistic sqrt rsqrt", REALS | COMPLEX),
]  # fmt: skip
BINARY = [
    ("add multiply maximum minimum", TYPES),
    ("subtract divide power", INTEGERS | REALS | COMPLEX),
    ("remainder", INTEGERS | REALS),
    ("atan2", REALS),
    ("and or xor", BOOL | INTEGERS),
    ("shift_left shift_right_arithmetic shift_right_logical", INTEGERS),
]


def elementwise(name):
    for table, args in (UNARY, [edges(name)]), (BINARY, pairs(name)):
        yield from (Case(op, args, name) for ops, types in table if name in types for op in ops.split())  # fmt: skip
    left, right = pairs(name)
    for direction in ["EQ", "NE"] + ["LT", "LE", "GT", "GE"] * (name not in COMPLEX):
        said = f"comparison_direction = #stablehlo<comparison_direction {direction}>"
        yield Case("compare", [left, right], "i1", tail=f"{{{said}}}")
        if name in FLOATS:
            total = "compare_type = #stablehlo<comparison_type TOTALORDER>"
            yield Case("compare", [left, right], "i1", tail=f"{{{said}, {total}}}")
    yield Case("select", [np.arange(left.size) % 2 == 0, left, right], name)
    if name in COMPLEX:
        yield from (Case(op, [left], name[8:-1]) for op in ("abs", "real", "imag"))
    else:
        yield Case("clamp", [left, np.roll(left, 1), right], name)
    if name in REALS:
        yield Case("is_finite", [edges(name)], "i1")
        for bits in (5, 10), (2, 1), (8, 7), (4, 0):
            tail = "{{exponent_bits = {} : i32, mantissa_bits = {} : i32}}".format(*bits)
            yield Case("reduce_precision", [edges(name)], name, tail=tail)
    if f"complex<{name}>" in COMPLEX:
        yield Case("complex", [left, right], f"complex<{name}>")


def conversions(name):
    for other, dtype in TYPES.items():
        yield Case("convert", [edges(name)], other)
        if dtype.itemsize == TYPES[name].itemsize and {name, other} <= {*INTEGERS, *REALS}:
            yield Case("bitcast_convert", [edges(name)], other)


def wider(name):
    """The types in which an op may accumulate."""
    family = next(kin for kin in (BOOL, INTEGERS, REALS, COMPLEX) if name in kin)
    return [other for other in family if other == name or TYPES[other].itemsize > TYPES[name].itemsize]  # fmt: skip


def products(name):
    column, size = edges(name)[:, None], edges(name).size
    row, both = column.T.copy(), np.stack([column, column[::-1]])
    for result in wider(name) + ["i32"] * (name in BOOL):
        yield Case("dot", [column, row], result, (size, size))
        plain = "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]"
        batched = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [2]"
        for args, numbers in ([column, column], plain), ([both, both], batched):
            tail = f"{{dot_dimension_numbers = #stablehlo.dot<{numbers}>}}"
            yield Case("dot_general", args, result, (*args[0].shape[:-1], size), tail)
        tail = "{dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, batch_group_count = 1 : i64}"
        yield Case("convolution", [column[None], row[None]], result, (1, size, size), tail)
    if name in BOOL:
        yield Case("dot", [np.ones((1, 2), bool), np.ones((2, 1), bool)], name, (1, 1))


def identity(op, name):
    dtype = TYPES[name]
    if op in ("add", "multiply") or name in BOOL:
        return np.array({"add": -0.0, "maximum": 0}.get(op, 1)).astype(dtype)
    ordered = np.sort(edges(name).astype(float) if name in REALS else edges(name))
    ordered = ordered[ordered == ordered]
    return np.array(ordered[0 if op == "maximum" else -1]).astype(dtype)


def reductions(name):
    rows = np.stack(pairs(name), 1)
    for op in ["add", "multiply"] + ["maximum", "minimum"] * (name not in COMPLEX):
        args, body = [rows, identity(op, name)], combiner(op, name)
        yield Case("reduce", args, name, rows.shape[:1], f"({body}) {{dimensions = array<i64: 1>}}")  # fmt: skip
        window = f"({body}) {{window_dimensions = array<i64: 1, 1, 2, 1>}}"
        yield Case("reduce_window", [rows[None, ..., None], args[1]], name, (1, len(rows), 1, 1), window)  # fmt: skip
        numbers = (
            "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
        )
        tail = (
            f"({combiner(op, name)}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>}}"
        )
        places = np.arange(len(rows), dtype=np.int32)[:, None]
        yield Case("scatter", [pairs(name)[0], places, pairs(name)[1]], name, tail=tail)
        yield Case("map", pairs(name), name, tail=f"({combiner(op, name)}) {{dimensions = array<i64: 0>}}")  # fmt: skip
    if name not in COMPLEX:
        sortable = edges(name)[(edges(name) == edges(name)) | (name in FLOATS)]
        order = comparator("LT", name, ", TOTALORDER" * (name in FLOATS))
        yield Case("sort", [sortable], name, tail=f"({order}) {{dimension = 0, is_stable = true}}")  # fmt: skip
        regions = f"({comparator('GE', name)}, {combiner('add', name)})"
        tail = (
            f"{regions} {{window_dimensions = array<i64: 1, 2>, window_strides = array<i64: 1, 2>}}"
        )
        ordered = rows[(rows == rows).all(1)]
        args = [ordered, np.ones_like(ordered[:, :1]), np.zeros((), rows.dtype)]
        yield Case("select_and_scatter", args, name, tail=tail)
        tail = f"{regions} {{window_dimensions = array<i64: 3>, padding = dense<[[1, 1]]> : tensor<1x2xi64>}}"
        args = [ordered[:, 0], np.ones_like(ordered[:, 0]), args[2]]
        yield Case("select_and_scatter", args, name, tail=tail)


def movements(name):
    values, size = edges(name), edges(name).size
    last = values[-1, ...]
    yield Case("concatenate", [values, values], name, (2 * size,), "{dimension = 0}")
    yield Case("reverse", [values], name, tail="{dimensions = array<i64: 0>}")
    yield Case("reshape", [values], name, (1, size))
    yield Case("transpose", [values[None]], name, (size, 1), "{permutation = array<i64: 1, 0>}")
    yield Case("broadcast_in_dim", [values], name, (2, size), "{broadcast_dimensions = array<i64: 1>}")  # fmt: skip
    yield Case("slice", [values], name, (1,), "{start_indices = array<i64: 1>, limit_indices = array<i64: 2>, strides = array<i64: 1>}")  # fmt: skip
    yield Case("pad", [values, last], name, (2 * size,), "{edge_padding_low = array<i64: -1>, edge_padding_high = array<i64: 2>, interior_padding = array<i64: 1>}")  # fmt: skip
    if name not in BOOL:
        yield Case("iota", [], name, (300,), "{iota_dimension = 0}")
    if name in INTEGERS:  # as indices
        data = np.arange(260, dtype=np.float32)
        numbers = "collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1"
        tail = f"{{dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = array<i64: 1>}}"
        yield Case("gather", [data, values[:, None]], "f32", (size,), tail)
        numbers = (
            "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
        )
        tail = f"({combiner('add', 'f32')}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>}}"
        yield Case("scatter", [data, values[:, None], np.ones(size, "f")], "f32", tail=tail)
        for start in values:
            yield Case("dynamic_slice", [data, np.array(start)], "f32", (2,), "{slice_sizes = array<i64: 2>}")  # fmt: skip
            # XLA clamps this start in the type of the index, so the size must fit that.
            yield Case("dynamic_update_slice", [data[:120], -data[1:3], np.array(start)], "f32")


KINDS = [elementwise, conversions, products, reductions, movements]
