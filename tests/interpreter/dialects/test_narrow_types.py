"""Atomics wrap at their type's own width, and every conversion to a float rounds once."""

from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest

from tests.interpreter.kernels import host, kernel, run
from workbench.ir.types import dtype_of, scalar_type

KINDS = {
    "addi": lambda a, b, _: a + b,
    "muli": lambda a, b, _: a * b,
    "andi": lambda a, b, _: a & b,
    "ori": lambda a, b, _: a | b,
    "xori": lambda a, b, _: a ^ b,
    "assign": lambda a, b, _: b,
    "maxs": lambda a, b, _: max(a, b),
    "mins": lambda a, b, _: min(a, b),
    "maxu": lambda a, b, size: max(a % size, b % size),
    "minu": lambda a, b, size: min(a % size, b % size),
}


@pytest.mark.parametrize("width", [1, 4, 24])
@pytest.mark.parametrize("kind", KINDS)
def test_atomics_on_narrow_integers(kind, width):
    size, row = 2**width, f"memref<?xi{width}>"
    body = f"""%cell = arith.divui %t, %c4 : index
      %v = memref.load %terms[%t] : {row}
      %old = memref.atomic_rmw {kind} %v, %a[%cell] : (i{width}, {row}) -> i{width}"""
    numbers = np.random.default_rng(width).integers(-size // 2, size // 2, (32, 5))
    expected = []
    for total, *terms in numbers.tolist():
        for term in terms:
            total = (KINDS[kind](total, term, size) + size // 2) % size - size // 2
        expected.append(total)
    held = numbers.astype(dtype := dtype_of(scalar_type(f"i{width}")))
    text = kernel(f"%a: {row}, %terms: {row}", body)
    result = run(text, held[:, 0], held[:, 1:].ravel(), block=(128, 1, 1))
    assert result.args[0].tolist() == np.array(expected).astype(dtype).tolist()


def nearest(number, precision):
    """With ties to even, for a float of that many bits whose range holds it."""
    step = Fraction(2) ** (int(abs(number)).bit_length() - precision)
    return float(round(Fraction(number) / step) * step)


def near_ties(precision, top):
    """Numbers below 2**top that lie just beside the middle between two floats."""
    ties = [(2**precision + odd) << (top - precision - 1) for odd in (1, 3)]
    return [tie + nudge for tie in ties for nudge in (-1, 0, 1)]


PRECISIONS = {"bf16": 8, "tf32": 11, "f32": 24, "f64": 53}


@pytest.mark.parametrize(
    ("op", "target"),
    [
        *product(["arith.sitofp", "arith.uitofp", "wide"], PRECISIONS),
        *product(["llvm.sitofp", "llvm.uitofp"], ["bf16", "f32"]),
    ],
)
def test_an_integer_is_rounded_once(op, target):
    numbers = near_ties(PRECISIONS[target], 64 if "uitofp" in op else 63)
    numbers += [] if "uitofp" in op else [-number for number in numbers]
    expected = [nearest(number, PRECISIONS[target]) for number in numbers]
    held = np.array([number % 2**64 for number in numbers], np.uint64).view(np.int64)
    for form in ("{}", f"vector<{len(numbers)}x{{}}>"):
        source, wide, result = map(form.format, ("i64", "i128", target))
        body = f"%r = {op} %a : {source} to {result}"
        if op == "wide":
            body = f"""%w = arith.extsi %a : {source} to {wide}
              %r = arith.sitofp %w : {wide} to {result}"""
        text = host(f"%a: {source}", f"{body}\n return %r : {result}", result)
        found = [run(text, each).results[0] for each in (held if source == "i64" else [held])]
        assert np.ravel(found).astype(np.float64).tolist() == expected


@pytest.mark.parametrize(
    ("op", "target", "precision"),
    [
        *((op, "bf16", 8) for op in ("arith.truncf", "stablehlo.convert")),
        *((op, "f16", 11) for op in ("arith.truncf", "stablehlo.convert")),
        *((op, "f8E4M3FN", 4) for op in ("arith.truncf", "stablehlo.convert")),
        ("arith.truncf", "tf32", 11),
    ],
)
def test_a_double_is_rounded_once(op, target, precision):
    numbers = near_ties(precision, 50)
    source, result = "tensor<6xf64>", f"tensor<6x{target}>"
    types = f"({source}) -> {result}" if "hlo" in op else f"{source} to {result}"
    text = (
        f"func.func @f(%a: {source}) -> {result} {{ %r = {op} %a : {types} return %r : {result} }}"
    )
    (found,) = run(text, np.ldexp(np.array(numbers, float), -48)).results
    assert found.astype(float).tolist() == [nearest(n, precision) / 2**48 for n in numbers]


@pytest.mark.parametrize("source", ["i32", "i64", "ui64"])
def test_stablehlo_rounds_an_integer_once(source):
    numbers = near_ties(8, {"i32": 31, "i64": 63, "ui64": 64}[source])
    text = f"""func.func @f(%a: tensor<6x{source}>) -> tensor<6xbf16> {{
      %r = stablehlo.convert %a : (tensor<6x{source}>) -> tensor<6xbf16>
      return %r : tensor<6xbf16> }}"""
    (found,) = run(text, np.array(numbers, dtype_of(scalar_type(source)))).results
    assert found.dtype == ml_dtypes.bfloat16
    assert found.astype(float).tolist() == [nearest(number, 8) for number in numbers]
