"""`complex`. Its arithmetic is done in f64, where parts of f32 neither overflow nor cancel."""

from collections.abc import Callable
from functools import partial

from workbench.backends.codegen.dialects.arith import elementwise, plain, result_type
from workbench.backends.codegen.emit import (
    Scalar,
    binary,
    cast,
    compare,
    constant,
    is_complex,
    part_type,
    resize,
    select,
    size_of,
)
from workbench.backends.codegen.flow import Variable, repeat, when
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.numbers import (
    bits_of,
    c_math,
    compare_floats,
    float_op,
    from_parts,
    intrinsic,
    negated,
    parts_of,
    to_float,
)
from workbench.backends.codegen.tiles import HEAVY
from workbench.ir.model import Op

_Parts = tuple[Scalar, Scalar]
_add, _sub, _mul, _div = (partial(float_op, f"f{name}") for name in ("add", "sub", "mul", "div"))
_ZERO, _HALF, _ONE, _TWO = (constant(number, "f64") for number in (0, 0.5, 1, 2))


plain("complex.create", from_parts)
plain("complex.re", lambda z: parts_of(z)[0])
plain("complex.im", lambda z: parts_of(z)[1])
plain("complex.neg", lambda z: from_parts(*map(negated, parts_of(z))))
plain("complex.conj", lambda z: from_parts(parts_of(z)[0], negated(parts_of(z)[1])))


@lowers("complex.constant")
def constant_(frame: Frame, op: Op) -> Scalar:
    return constant(complex(*op.attributes["value"]), result_type(op))


@elementwise("complex.eq", "complex.neq")
def equal(op: Op, left: Scalar, right: Scalar) -> Scalar:
    real, imaginary = map(partial(compare_floats, "oeq"), parts_of(left), parts_of(right))
    return real & imaginary if op.name == "complex.eq" else ~(real & imaginary)


def _is_zero(z: _Parts) -> Scalar:
    return compare_floats("oeq", z[0], _ZERO) & compare_floats("oeq", z[1], _ZERO)


def _product(z: _Parts, w: _Parts) -> _Parts:
    (a, b), (c, d) = z, w
    return _sub(_mul(a, c), _mul(b, d)), _add(_mul(a, d), _mul(b, c))


def _sign(z: _Parts) -> _Parts:
    size = c_math("hypot", *z)
    scale = select(compare_floats("oeq", size, _ZERO), _ONE, size)
    return _div(z[0], scale), _div(z[1], scale)


def _quotient(z: _Parts, w: _Parts) -> _Parts:
    """Smith's method: scaled by the divisor's larger part, so that no square overflows."""
    (a, b), (c, d) = z, w
    is_flat = compare_floats("oge", intrinsic("fabs", c), intrinsic("fabs", d))
    ratio = select(is_flat, _div(d, c), _div(c, d))
    c_, d_ = select(is_flat, _ONE, ratio), select(is_flat, ratio, _ONE)
    real, imaginary = _product(z, (c_, negated(d_)))
    scale = _add(_mul(c, c_), _mul(d, d_))
    by_zero = _is_zero(w)
    return (
        select(by_zero, _div(a, _ZERO), _div(real, scale)),
        select(by_zero, _div(b, _ZERO), _div(imaginary, scale)),
    )


def _exp(z: _Parts) -> _Parts:
    size = c_math("exp", z[0])
    return _mul(size, c_math("cos", z[1])), _mul(size, c_math("sin", z[1]))


def _log(z: _Parts) -> _Parts:
    return c_math("log", c_math("hypot", *z)), c_math("atan2", z[1], z[0])


def _sqrt(z: _Parts) -> _Parts:
    a, b = z
    large = intrinsic("sqrt", _mul(_HALF, _add(c_math("hypot", a, b), intrinsic("fabs", a))))
    small = _div(_mul(_HALF, intrinsic("fabs", b)), large)
    small = select(compare_floats("oeq", large, _ZERO), _ZERO, small)
    is_right = compare_floats("oge", a, _ZERO)
    return select(is_right, large, small), intrinsic("copysign", select(is_right, small, large), b)


def _sin(z: _Parts) -> _Parts:
    a, b = z
    return _mul(c_math("sin", a), c_math("cosh", b)), _mul(c_math("cos", a), c_math("sinh", b))


def _cos(z: _Parts) -> _Parts:
    a, b = z
    imaginary = negated(_mul(c_math("sin", a), c_math("sinh", b)))
    return _mul(c_math("cos", a), c_math("cosh", b)), imaginary


def _tanh(z: _Parts) -> _Parts:
    """By the addition formula, which does not overflow far from zero."""
    a, b = c_math("tanh", z[0]), c_math("tan", z[1])
    return _quotient((a, b), (_ONE, _mul(a, b)))


def _expm1(z: _Parts) -> _Parts:
    a, b = z
    half = c_math("sin", _mul(_HALF, b))
    real = _sub(_mul(c_math("expm1", a), c_math("cos", b)), _mul(half, _add(half, half)))
    return real, _exp(z)[1]


def _log1p(z: _Parts) -> _Parts:
    a, b = z
    far, angle = _log((_add(_ONE, a), b))
    near = _mul(_HALF, c_math("log1p", _add(_mul(a, _add(a, _TWO)), _mul(b, b))))
    return select(compare_floats("olt", c_math("hypot", a, b), _HALF), near, far), angle


def _atan2(y: _Parts, x: _Parts) -> _Parts:
    """-i log((x + iy) / sqrt(x² + y²))"""
    real, imaginary = map(_add, _product(x, x), _product(y, y))
    size, angle = _log(_quotient((_sub(x[0], y[1]), _add(x[1], y[0])), _sqrt((real, imaginary))))
    return angle, negated(size)


def _power(z: _Parts, w: _Parts) -> _Parts:
    real, imaginary = _exp(_product(w, _log(z)))
    of_zero = _is_zero(z) & compare_floats("ogt", w[0], _ZERO)
    real = select(_is_zero(w), _ONE, select(of_zero, _ZERO, real))
    return real, select(_is_zero(w) | of_zero, _ZERO, imaginary)


def _whole_power(exponent: Scalar, z: _Parts) -> _Parts:
    """By squaring, which is exact where the products are."""
    is_negative = compare("slt", exponent, 0)
    rest = Variable.holding(select(is_negative, exponent * -1, exponent))
    total, square = (Variable.holding(from_parts(*each)) for each in ((_ONE, _ZERO), z))
    with repeat() as go_on_if:
        go_on_if(compare("ne", rest.get(), 0))
        factor = parts_of(square.get())
        with when(compare("ne", rest.get() & 1, 0)):
            total.set(from_parts(*_product(parts_of(total.get()), factor)))
        square.set(from_parts(*_product(factor, factor)))
        rest.set(binary("lshr", rest.get(), 1))
    a, b = parts_of(total.get())
    c, d = _quotient((_ONE, _ZERO), (a, b))
    return select(is_negative, c, a), select(is_negative, d, b)


@elementwise("complex.bitcast")
def bitcast(op: Op, value: Scalar) -> Scalar:
    """The real part is the low half."""
    type_, width = result_type(op), 8 * size_of(value.type)
    if is_complex(value.type):
        low, high = (resize(bits_of(part), f"i{width}", False) for part in parts_of(value))
        value = low | binary("shl", high, width // 2)
    if not is_complex(type_):
        return cast("bitcast", value, type_)
    halves = (bits_of(value), binary("lshr", bits_of(value), width // 2))
    return from_parts(
        *(cast("bitcast", resize(half, f"i{width // 2}"), part_type(type_)) for half in halves)
    )


def _in_f64(function: Callable[..., _Parts | Scalar], *operands: Scalar) -> Scalar:
    part = part_type(operands[0].type)
    result = function(*([to_float(each, "f64") for each in parts_of(z)] for z in operands))
    if isinstance(result, Scalar):
        return to_float(result, part)
    return from_parts(*(to_float(each, part) for each in result))


_FUNCTIONS: dict[str, Callable[..., _Parts | Scalar]] = {
    "add": lambda z, w: (_add(z[0], w[0]), _add(z[1], w[1])),
    "sub": lambda z, w: (_sub(z[0], w[0]), _sub(z[1], w[1])),
    "mul": _product,
    "div": _quotient,
    "abs": lambda z: c_math("hypot", *z),
    "angle": lambda z: c_math("atan2", z[1], z[0]),
    "sign": _sign,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "pow": _power,
    "atan2": _atan2,
    "sqrt": _sqrt,
    "rsqrt": lambda z: _quotient((_ONE, _ZERO), _sqrt(z)),
    "sin": _sin,
    "cos": _cos,
    "tanh": _tanh,
    "tan": lambda z: _tanh(z[::-1])[::-1],
}
for _name, _function in _FUNCTIONS.items():
    plain(f"complex.{_name}", partial(_in_f64, _function))
plain("complex.powi", lambda z, exponent: _in_f64(partial(_whole_power, exponent), z), cost=HEAVY)
