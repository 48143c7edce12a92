"""One op each, with seeded operands, for every op and type of TOSA's two profiles."""

import zlib
from dataclasses import dataclass
from itertools import product

import ml_dtypes
import numpy as np

from workbench.ir.types import dtype_of, scalar_type

FLOATS, INTEGERS = ("f32", "f16", "bf16"), ("i8", "i16", "i32")
NAN_MODES = ("PROPAGATE", "IGNORE")
_ENUMS = {"nan_mode": "nan_mode", "rounding_mode": "rounding_mode", "mode": "resize_mode"}


@dataclass
class Operand:
    element: str
    """A scalar type, or `shape`."""
    data: np.ndarray
    is_constant: bool = False

    @property
    def type(self):
        if self.element == "shape":
            return f"!tosa.shape<{self.data.size}>"
        return tensor(self.data.shape, self.element)


@dataclass
class Case:
    op: str
    operands: list
    results: list
    """The shape and the element type of each."""
    attributes: dict

    @property
    def args(self):
        return [each.data for each in self.operands if not each.is_constant]

    def text(self, all_constant=False):
        parameters, lines = [], []
        for n, each in enumerate(self.operands):
            if not (each.is_constant or all_constant):
                parameters.append(f"%v{n}: {each.type}")
                continue
            name, held = ("const_shape", "index") if each.element == "shape" else ("const", None)
            values = (
                f"dense<{_literal(each.data)}> : {tensor(each.data.shape, held or each.element)}"
            )
            lines.append(f'%v{n} = "tosa.{name}"() <{{values = {values}}}> : () -> {each.type}')
        results = ", ".join(tensor(*each) for each in self.results)
        names = ", ".join(f"%r{n}" for n in range(len(self.results)))
        operands = ", ".join(f"%v{n}" for n in range(len(self.operands)))
        attributes = ", ".join(f"{k} = {self._spell(k, v)}" for k, v in self.attributes.items())
        types = ", ".join(each.type for each in self.operands)
        lines.append(
            f'{names} = "tosa.{self.op}"({operands}) {{{attributes}}} : ({types}) -> ({results})'
        )
        body = "\n".join([*lines, f"return {names} : {results}"])
        return f"func.func @main({', '.join(parameters)}) -> ({results}) {{\n{body}\n}}"

    def _spell(self, name, value):
        if name in _ENUMS:
            return f"#tosa.{_ENUMS[name]}<{value}>"
        if isinstance(value, list):
            return f"array<{'i32' if name == 'perms' else 'i64'}: {str(value)[1:-1]}>"
        if isinstance(value, bool | str):
            return str(value).lower()
        return f"{value} : {'i32' if name == 'axis' else self.operands[0].element}"


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def _literal(data):
    if data.dtype.kind in "ib":
        return str(data.tolist()).lower()
    spell = np.vectorize(lambda pattern: f"0x{pattern:X}")
    return str(spell(data.view(f"u{data.itemsize}")).tolist()).replace("'", "")


CASES = {}


def add(op, operands, results, **attributes):
    results = results if isinstance(results, list) else [results]
    name = f"{op}-{operands[0].element}-{results[0][1]}"
    number = sum(key.rpartition("-")[0] == name for key in CASES)
    CASES[f"{name}-{number}"] = Case(op, operands, results, attributes)


def given(element, shape, low=None, high=None, specials=()):
    """Seeded by its description. Integers fill their type, unless bounds are given."""
    # NumPy promises never to change this generator's numbers.
    rng = np.random.RandomState(zlib.crc32(repr((element, shape, low, high, specials)).encode()))
    type_ = scalar_type(element)
    if element in FLOATS:
        data = rng.uniform(-4 if low is None else low, 4 if high is None else high, shape)
    else:
        half = 2 ** (type_.width - 1)
        low, high = (-half, half - 1) if low is None else (low, high)
        data, specials = rng.randint(low, high + 1, shape, np.int64), specials or (low, high)
    specials = specials[: data.size // 2]
    data.flat[rng.permutation(data.size)[: len(specials)]] = specials
    return Operand(element, data.astype(dtype_of(type_)))


def constant(element, *values):
    dtype = np.int64 if element == "shape" else dtype_of(scalar_type(element))
    return Operand(element, np.array(values, dtype), is_constant=True)


def zero_point(element, value):
    return constant(element, value if element == "i8" else 0)


def sizes(*values):
    return constant("shape", *values)


EDGES = (np.nan, np.inf, -np.inf, 0.0, 1.0, 0.5, -2.5)
A, B, BOTH = (2, 1, 12), (1, 3, 12), (2, 3, 12)


def _elementwise():
    for t in FLOATS:
        pair = [given(t, A, specials=EDGES), given(t, B, specials=EDGES)]
        for op in ("add", "sub"):
            add(op, pair, (BOTH, t))
        for op in ("equal", "greater", "greater_equal"):
            add(op, pair, (BOTH, "i1"))
        add("mul", [*pair, constant("i8", 0)], (BOTH, t))
        add("pow", [given(t, A, 0.1, 4), given(t, B)], (BOTH, t))
        add("negate", [pair[0], constant(t, 0), constant(t, 0)], (A, t))
        for op in [
            "abs",
            "ceil",
            "cos",
            "erf",
            "exp",
            "floor",
            "log",
            "reciprocal",
            "rsqrt",
            "sigmoid",
            "sin",
            "tanh",
        ]:
            add(op, [given(t, BOTH, specials=EDGES)], (BOTH, t))
        for mode in NAN_MODES:
            add("maximum", pair, (BOTH, t), nan_mode=mode)
            add("minimum", pair, (BOTH, t), nan_mode=mode)
            add("clamp", pair[:1], (A, t), min_val=-1.5, max_val=2.0, nan_mode=mode)
    halves = [given("i32", shape, -(2**30), 2**30 - 1) for shape in (A, B)]
    for op in ("add", "sub", "maximum", "minimum"):
        add(op, halves, (BOTH, "i32"))
    for op in ("equal", "greater", "greater_equal"):
        add(op, [given("i32", shape, -2, 2) for shape in (A, B)], (BOTH, "i1"))
    add("abs", halves[:1], (A, "i32"))
    add("clz", [given("i32", A, specials=(0, 1, 255, -1))], (A, "i32"))
    add("intdiv", [halves[0], given("i32", B, -900, -1)], (BOTH, "i32"))
    for shift in (1, 31, 63):
        factor = given("i32", B, -2, 2) if shift == 1 else halves[1]
        add("mul", [halves[0], factor, constant("i8", shift)], (BOTH, "i32"))
    for t in INTEGERS:
        pair, amounts = [given(t, A), given(t, B)], given(t, B, 0, scalar_type(t).width - 1)
        for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
            add(op, pair, (BOTH, t))
        add("bitwise_not", pair[:1], (A, t))
        add("mul", [*pair, constant("i8", 0)], (BOTH, "i32"))
        add("logical_left_shift", [pair[0], amounts], (BOTH, t))
        add("logical_right_shift", [pair[0], amounts], (BOTH, t))
        for rounds in (False, True):
            add("arithmetic_right_shift", [pair[0], amounts], (BOTH, t), round=rounds)
        negated = halves[0] if t == "i32" else pair[0]
        add("negate", [negated, zero_point(t, -7), zero_point(t, 20)], (A, t))
        if t != "i32":
            add("clamp", pair[:1], (A, t), min_val=-100, max_val=17)
    flags = [given("i1", A), given("i1", B)]
    for op in ("logical_and", "logical_or", "logical_xor"):
        add(op, flags, (BOTH, "i1"))
    add("logical_not", flags[:1], (A, "i1"))
    for t in ("i1", "i8", "f32"):
        add("select", [flags[0], given(t, B), given(t, (2, 3, 1))], (BOTH, t))


def _casts():
    for source, target in product(("i1", *INTEGERS, *FLOATS), repeat=2):
        both = {source, target}
        if len(both) == 2 and both != {"f16", "bf16"} and not ("i1" in both and both & {*FLOATS}):
            specials = (0.5, 1.5, -2.5, 127.5, -200, 40000, 3e9, -3e9, np.inf, -np.inf)
            with np.errstate(over="ignore"):
                operand = given(source, BOTH, specials=specials if source in FLOATS else (0, 1))
            add("cast", [operand], (BOTH, target))


def _scaling():
    def rescale(source, target, values, multipliers, shifts, zero_points=(0, 0), **changes):
        attributes = {"scale32": True, "rounding_mode": "SINGLE_ROUND"}
        attributes |= {"per_channel": len(shifts) > 1}
        attributes |= {"input_unsigned": False, "output_unsigned": False} | changes
        operands = [
            values,
            constant("i32" if attributes["scale32"] else "i16", *multipliers),
            constant("i8", *shifts),
            *map(constant, (source, target), zero_points),
        ]
        add("rescale", operands, (values.data.shape, target), **attributes)

    shape = (40, 3)
    for source, target, mode in product(INTEGERS, INTEGERS, ("SINGLE_ROUND", "DOUBLE_ROUND")):
        points = (-9 * (source == "i8"), 100 * (target == "i8"))
        values = given(source, shape, *((-(2**29), 2**29 - 1) if source == "i32" else ()))
        extra = max(scalar_type(source).width - scalar_type(target).width, 0)
        shifts = [30 + extra, 32 + extra, 33 + extra]
        multipliers = [2**30, 2**31 - 1, 1234567891]
        rescale(source, target, values, multipliers, shifts, points, rounding_mode=mode)
    for target in INTEGERS:
        rescale("i48", target, given("i48", shape, -(2**40), 2**40), [23456], [47], scale32=False)
    rescale("i32", "i32", given("i32", shape), [3], [2], scale32=False)
    rescale("i8", "i8", given("i8", shape), [2**30], [30], (-128, 0), input_unsigned=True)
    rescale("i8", "i8", given("i8", shape), [2**30], [30], (0, -106), output_unsigned=True)
    rescale("i16", "i16", given("i16", shape), [2**30], [30], (-32768, 0), input_unsigned=True)
    rescale("i16", "i16", given("i16", shape), [2**30], [30], (0, -32768), output_unsigned=True)
    add("table", [given("i8", BOTH), given("i8", (256,))], (BOTH, "i8"))
    add("table", [given("i16", BOTH), given("i16", (513,), -(2**14), 2**14 - 1)], (BOTH, "i32"))


def _reductions():
    shape, kept = (6, 3, 2), (6, 1, 2)
    for t, mode in (*product(FLOATS, NAN_MODES), *product(INTEGERS, NAN_MODES[:1])):
        values = given(t, shape, specials=EDGES if t in FLOATS else ())
        if t in FLOATS:
            values.data[0, :], values.data[1, :, 0] = (-np.inf, np.inf), np.nan
        values.data[2, 1] = values.data[2, 2]
        add("reduce_max", [values], (kept, t), axis=1, nan_mode=mode)
        add("reduce_min", [values], (kept, t), axis=1, nan_mode=mode)
        if t != "i32":
            add("argmax", [values], ((6, 2), "i32"), axis=1, nan_mode=mode)
    for t in FLOATS:
        add("reduce_sum", [given(t, shape)], (kept, t), axis=1)
        add("reduce_product", [given(t, shape)], (kept, t), axis=1)
    add("reduce_sum", [given("i32", shape, -(2**29), 2**29)], (kept, "i32"), axis=1)
    add("reduce_all", [given("i1", shape)], (kept, "i1"), axis=1)
    add("reduce_any", [given("i1", shape)], (kept, "i1"), axis=1)


def _windows():
    kinds = [("i8", "i8", "i32"), ("i16", "i8", "i48"), *((t, t, t) for t in FLOATS)]
    for t, w, out in kinds:
        image, bias = given(t, (2, 6, 7, 3)), given(out, (6,), -99, 99)
        points = [zero_point(t, 11), zero_point(w, -5)]
        acc = {"acc_type": "f32" if t in FLOATS else out}
        steps = {"pad": [1, 2, 0, 1], "stride": [2, 1], "dilation": [1, 2]} | acc
        result = ((2, 4, 6, 6), out)
        add("conv2d", [image, given(w, (6, 3, 2, 3)), bias, *points], result, **steps)
        add("depthwise_conv2d", [image, given(w, (3, 2, 3, 2)), bias, *points], result, **steps)
        operands = [given(t, (1, 3, 4, 5, 2)), given(w, (6, 2, 2, 2, 2)), given(out, (1,), 1, 9)]
        steps = {"pad": [1, 0, 0, 0, 1, 1], "stride": [1, 2, 1], "dilation": [1, 1, 3]} | acc
        add("conv3d", operands + points, ((1, 3, 2, 4, 6), out), **steps)
        operands = [image, given(w, (6, 3, 2, 3)), bias, *points]
        for pad, stride, shape in [
            ([1, 0, -1, 2], [2, 3], (14, 21)),
            ([0, -2, 1, 0], [1, 1], (6, 9)),
        ]:
            add(
                "transpose_conv2d",
                operands,
                ((2, *shape, 6), out),
                out_pad=pad,
                stride=stride,
                **acc,
            )
        operands = [
            given(t, (2, 3, 5)),
            given(t, (2, 5, 4), -127, 127),
            points[0],
            zero_point(t, -5),
        ]
        add("matmul", operands, ((2, 3, 4), "f32" if t == "bf16" else out))
        window = {"kernel": [3, 2], "stride": [2, 1], "pad": [1, 2, 1, 0]}
        result, acc = ((2, 4, 7, 3), t), "f32" if t in FLOATS else "i32"
        add("avg_pool2d", [image, points[0], zero_point(t, -30)], result, **window, acc_type=acc)
        for mode in NAN_MODES if t in FLOATS else NAN_MODES[:1]:
            image = given(t, (2, 6, 7, 3), specials=EDGES if t in FLOATS else ())
            image.data[0, :2, :2] = (np.nan, -np.inf, 1) if t in FLOATS else -128
            add("max_pool2d", [image], result, **window, nan_mode=mode)
        for mode, (ratio, offset, border, shape) in product(
            ("NEAREST_NEIGHBOR", "BILINEAR"),
            [((4, 2, 6, 2), (-1, -2), (1, 2), (6, 12)), ((2, 3, 1, 1), (0, 0), (-1, 0), (2, 4))],
        ):
            operands = [given(t, (1, 3, 4, 2)), sizes(*ratio), sizes(*offset), sizes(*border)]
            add("resize", operands, ((1, *shape, 2), out if mode == "BILINEAR" else t), mode=mode)
    parts = [given("f32", (2, 4, 8)), given("f32", (2, 4, 8), -1, 1)]
    for inverse in (False, True):
        add("fft2d", parts, [((2, 4, 8), "f32")] * 2, inverse=inverse)
    add("rfft2d", parts[:1], [((2, 4, 5), "f32")] * 2)


def _movement():
    for t in ("i8", "f32"):
        x = given(t, (2, 3, 4))
        add("identity", [x], ((2, 3, 4), t))
        add("concat", [x, given(t, (2, 1, 4))], ((2, 4, 4), t), axis=1)
        add("pad", [x, sizes(0, 1, 2, 0, 1, 1), constant(t, 7)], ((3, 5, 6), t))
        add("reshape", [x, sizes(4, 6)], ((4, 6), t))
        add("reverse", [x], ((2, 3, 4), t), axis=1)
        add("slice", [x, sizes(1, 0, 1), sizes(1, 2, 3)], ((1, 2, 3), t))
        add("tile", [x, sizes(1, 2, 3)], ((2, 6, 12), t))
        add("transpose", [x], ((4, 2, 3), t), perms=[2, 0, 1])
        add("gather", [x, given("i32", (2, 5), 0, 2)], ((2, 5, 4), t))
        rows = Operand("i32", np.array([[2, 0], [1, 2]], np.int32))
        add("scatter", [x, rows, given(t, (2, 2, 4))], ((2, 3, 4), t))


def epsilon(element):
    return float(ml_dtypes.finfo(dtype_of(scalar_type(element))).eps)


for _define in (_elementwise, _casts, _scaling, _reductions, _windows, _movement):
    _define()
