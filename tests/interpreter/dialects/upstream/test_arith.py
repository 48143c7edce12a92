"""Each arith, math and index op gives mlir-runner's bits, on edge values and on random ones."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.interpreter.dialects.upstream.oracle import Script, assert_agrees
from workbench.ir.types import dtype_of, scalar_type

WIDTHS = [1, 3, 8, 16, 32, 47, 64]
FLOATS = ["f16", "bf16", "f32", "f64"]


def integers(width):
    half = 2 ** (width - 1)
    some = np.random.default_rng(width).integers(-half, half, 2).tolist()
    edges = [0, 1, -1, 2, -7, width - 1, half - 1, -half, 1 - half, *some]
    return sorted({(number + half) % (2 * half) - half for number in edges})


def floats(element):
    dtype = dtype_of(scalar_type(element))
    info = ml_dtypes.finfo(dtype)
    edges = [0.0, -0.0, 1, -1, 0.5, -2.5, 3.5, 0.1, np.inf, -np.inf, np.nan]
    edges += [info.max, info.smallest_subnormal, -info.smallest_normal, 1 + float(info.eps)]
    return np.array(edges + list(np.random.default_rng(0).normal(0, 9, 3)), np.float64).astype(
        dtype
    )


PRINT = "func.func private @printMemrefI64(memref<*xi64>)"


def add_case(script, op, rows, element, result=None, cast=False, results=1, signature=""):
    """A loop over the rows. It prints the bits of each result, with every NaN as 1."""
    columns, result = list(zip(*rows, strict=True)), result or element
    names, count = "abc"[: len(columns)], len(columns[0])
    held, out = "i64" if element[0] == "i" else element, f"memref<{count}xi64>"
    body = f"%out = memref.alloca() : {out}\naffine.for %i = 0 to {count} {{\n"
    for name in names:
        body += f"%{name}0 = affine.load %{name}[%i] : memref<{count}x{held}>\n"
        body += f"%{name}1 = arith.{'trunci' if held != element else 'bitcast'} %{name}0 : {held} to {element}\n"
    signature = signature or element + f" to {result}" * cast
    body += f"%r:{results} = {op} {', '.join(f'%{name}1' for name in names)} : {signature}\n"
    last, width = f"%r#{results - 1}", scalar_type(result).width
    if result[0] == "i":
        widen = "index_cast" if result == "index" else "extsi" if width < 64 else "bitcast"
        body += f"%s = arith.{widen} {last} : {result} to i64\n"
    else:
        body += f"""%bits = arith.bitcast {last} : {result} to i{width}
            %wide = arith.{"extui" if width < 64 else "bitcast"} %bits : i{width} to i64
            %nan = arith.cmpf uno, {last}, {last} : {result}
            %one = arith.constant 1 : i64
            %s = arith.select %nan, %one, %wide : i64\n"""
    body += f"""affine.store %s, %out[%i] : {out}\n}}
        %u = memref.cast %out : {out} to memref<*xi64>
        call @printMemrefI64(%u) : (memref<*xi64>) -> ()"""
    operands = {n: (column, f"memref<{held}>") for n, column in zip(names, columns, strict=True)}
    script.case(body, f"{op} {signature}", **operands)


def is_defined(op, a, b, width):
    if "div" in op or "rem" in op:
        return b != 0 and not (op.endswith("si") and (a, b) == (-(2 ** (width - 1)), -1))
    return not op.startswith("sh") or 0 <= b < width


@pytest.mark.parametrize("width", WIDTHS)
def test_integer_ops(width):
    script, element = Script(PRINT), f"i{width}"
    pairs = list(itertools.product(integers(width), repeat=2))
    names = "addi subi muli andi ori xori maxsi minsi maxui minui shli shrsi shrui divsi divui"
    for op in f"{names} remsi remui ceildivui {'floordivsi ceildivsi' * (width > 1)}".split():
        add_case(script, f"arith.{op}", [p for p in pairs if is_defined(op, *p, width)], element)
    for predicate in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
        add_case(script, f"arith.cmpi {predicate},", pairs, element, "i1")
    singles = [(number,) for number in integers(width)]
    for op in ("absi", "ctlz", "cttz", "ctpop") if width in (8, 16, 32, 64) else ("absi", "ctpop"):
        add_case(script, f"math.{op}", singles, element)
    for other in WIDTHS:
        for op in ["trunci"] * (other < width) + ["extsi", "extui"] * (other > width):
            add_case(script, f"arith.{op}", singles, element, f"i{other}", cast=True)
    for op, target in itertools.product(("sitofp", "uitofp"), ("f16", "f32", "f64")):
        add_case(script, f"arith.{op}", singles, element, target, cast=True)
    for op in ("index_cast", "index_castui"):
        add_case(script, f"arith.{op}", singles, element, "index", cast=True)
    for op in ("mulsi", "mului"):
        add_case(script, f"arith.{op}_extended", pairs, element, results=2)
    add_case(
        script, "arith.addui_extended", pairs, element, "i1", results=2, signature=f"{element}, i1"
    )
    assert_agrees(script.text)


@pytest.mark.parametrize("element", FLOATS)
def test_float_ops(element):
    script, numbers = Script(PRINT), floats(element)
    pairs, singles = list(itertools.product(numbers, repeat=2)), [(x,) for x in numbers]
    if element == "bf16":  # x86 flushes its subnormals when it rounds
        pairs = [pair for pair in pairs if all(not 0 < abs(x) < 1e-30 for x in pair)]
        pairs = [pair for pair in pairs if not 1e30 < abs(pair[1]) < np.inf]
        singles = [(x,) for x in numbers if not 0 < abs(x) < 1e-30]
    for op in ("addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf"):
        add_case(script, f"arith.{op}", pairs, element)
    for op in ("maxnumf", "minnumf"):  # either zero will do
        add_case(script, f"arith.{op}", [(a, b) for a, b in pairs if a != 0 or b != 0], element)
    add_case(script, "math.copysign", pairs, element)
    predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
    for predicate in predicates.split():
        add_case(script, f"arith.cmpf {predicate},", pairs[::3], element, "i1")
    for op in ("absf", "ceil", "floor", "round", "roundeven", "trunc", "sqrt"):
        add_case(script, f"math.{op}", singles, element)
    for op in ("isnan", "isfinite"):
        add_case(script, f"math.{op}", singles, element, "i1")
    add_case(script, "arith.negf", singles, element)
    for other in ("f16", "f32", "f64"):
        if (gap := scalar_type(other).width - scalar_type(element).width) != 0:
            op = "extf" if gap > 0 else "truncf"
            add_case(script, f"arith.{op}", singles, element, other, cast=True)
    for width in (8, 32, 64):
        small = [(x,) for (x,) in singles if abs(x) < 100]
        add_case(script, "arith.fptosi", small, element, f"i{width}", cast=True)
        add_case(
            script, "arith.fptoui", [x for x in small if x[0] > -1], element, f"i{width}", cast=True
        )
    if element in ("f32", "f64"):
        a, b = np.random.default_rng(1).normal(0, 9, (2, 40)).astype(numbers.dtype)
        triples = [*zip(a, b, -a * b, strict=True), *zip(a, b, a, strict=True)]
        triples += list(itertools.product(numbers[[0, 1, 2, 7, 8, 10, 11]], repeat=3))
        add_case(script, "math.fma", triples, element)
    assert_agrees(script.text)


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_elementary_functions_print_the_same(element):
    script, numbers = Script(), floats(element)
    names = "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p"
    type_ = f"vector<{len(numbers)}x{element}>"
    for op in f"{names} log2 rsqrt sin sinh tan tanh".split():
        # Upstream computes these two as exp(x) - 1 and log(1 + x).
        given = (
            np.where(abs(numbers) < 1e-9, 0.25, numbers) if op in ("expm1", "log1p") else numbers
        )
        body = f"%r = math.{op} %a : {type_}\nvector.print %r : {type_}"
        script.case(body, a=(given, f"vector<{element}>"))
    left, right = zip(
        *itertools.product(numbers[[0, 1, 2, 3, 4, 5, 8, 9, 10]], repeat=2), strict=True
    )
    type_ = f"vector<{len(left)}x{element}>"
    for op in ("powf", "atan2"):
        body = f"%r = math.{op} %a, %b : {type_}\nvector.print %r : {type_}"
        script.case(body, a=(left, f"vector<{element}>"), b=(right, f"vector<{element}>"))
    for base, exponent in itertools.product((-1.5, 0.0, 3.0), (-3, 0, 5)):
        body = f"%r = math.fpowi %a, %b : {element}, i32\nvector.print %r : {element}"
        script.case(body, a=(base, element), b=(exponent, "i32"))
    assert_agrees(script.text)


def test_scalar_and_index_ops():
    script = Script()
    names = "add sub mul and or xor shl shrs shru divs divu rems remu maxs maxu mins minu"
    for a, b in [(-7, 2), (7, 63), (1 - 2**63, 5), (2**63 - 1, 1), (-8, 4)]:
        body = "%x = index.casts %a : i64 to index\n%y = index.castu %b : i8 to index\n"
        for op in f"{names} ceildivs ceildivu floordivs".split():
            body += f"%{op} = index.{op} %x, %y\nvector.print %{op} : index\n"
        for predicate in ("eq", "slt", "uge"):
            body += (
                f"%{predicate} = index.cmp {predicate}(%x, %y)\nvector.print %{predicate} : i1\n"
            )
        script.case(body, f"index {a} {b}", a=(a, "i64"), b=(b, "i8"))
    for base, exponent in [(3, 4), (-3, 21), (0, 0), (-1, -3), (1, -2), (5, -1)]:
        body = "%r = math.ipowi %a, %b : i32\nvector.print %r : i32"
        script.case(body, a=(base, "i32"), b=(exponent, "i32"))
    script.case(
        "%s = index.sizeof\nvector.print %s : index\n%t = index.bool.constant true\nvector.print %t : i1"
    )
    assert_agrees(script.text)


def test_complex_ops():
    script = Script()
    body = """%x = complex.create %a, %b : complex<f64>
        %y = complex.constant [0.5, -2.0] : complex<f64>\n"""
    ops = [f"{op} %x, %y" for op in ("add", "sub", "mul", "div", "pow", "atan2")]
    unary = "neg conj exp expm1 log log1p sqrt rsqrt sin cos tan tanh sign"
    ops += [f"{op} %x" for op in unary.split()]
    for op in ops:
        parts = "".join(
            f"%{p} = complex.{p} %r : complex<f64>\nvector.print %{p} : f64\n"
            for p in ("re", "im", "abs", "angle")
        )
        script.case(
            f"{body}%r = complex.{op} : complex<f64>\n{parts}", op, a=(1.25, "f64"), b=(0.75, "f64")
        )
    assert_agrees(script.text)
