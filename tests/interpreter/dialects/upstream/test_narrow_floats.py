"""Types and roundings that no CPU has, against MLIR's constant folder and software floats."""

import itertools

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import TO_LLVM, Script, assert_agrees, literal
from tests.interpreter.kernels import run
from workbench.ir.types import dtype_of, scalar_type


@np.errstate(invalid="ignore")  # signalling NaNs
def assert_folds_alike(constants, ops):
    """`ops` are `(text, result type)`; each has to fold."""
    names = [f"%r{number}" for number in range(len(ops))]
    types = ", ".join(type_ for _, type_ in ops)
    body = "\n".join(f"{name} = {op}" for name, (op, _) in zip(names, ops, strict=True))
    trace = wb.load(
        f"func.func @main() -> ({types}) {{\n{constants}\n{body}\nreturn {', '.join(names)} : {types}\n}}"
    ).lower("canonicalize")
    assert {op.name for op in trace[1].module.walk()} == {
        "builtin.module",
        "func.func",
        "func.return",
        "arith.constant",
    }
    for (op, _), ours, folded in zip(
        ops, run(trace[0]).results, run(trace[1]).results, strict=True
    ):
        ours, folded = ours.astype(np.float64), folded.astype(np.float64)
        np.testing.assert_array_equal(ours, folded, op)
        assert (np.signbit(ours) == np.signbit(folded))[ours == ours].all(), op


@pytest.mark.parametrize(
    "element", ["f8E5M2", "f8E4M3FN", "f8E4M3", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E3M4", "bf16", "f16"]
)
def test_arithmetic_rounds_after_each_op(element):
    dtype = dtype_of(scalar_type(element))
    patterns = np.random.default_rng(0).integers(0, 256, (2, 600 * dtype.itemsize), np.uint8)
    a, b = patterns.view(dtype)
    type_ = f"vector<600x{element}>"
    constants = "\n".join(
        f"%{n} = arith.constant {literal(x, element)} : {type_}" for n, x in (("a", a), ("b", b))
    )
    ops = [
        (f"arith.{name} %a, %b : {type_}", type_)
        for name in ("addf", "subf", "mulf", "divf", "maximumf", "minimumf")
    ]
    ops += [(f"arith.negf %a : {type_}", type_)]
    assert_folds_alike(constants, ops)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("f32", "f16"),
        ("f32", "bf16"),
        ("f64", "bf16"),
        ("f64", "f32"),
        ("f32", "f8E5M2"),
        ("f64", "f8E4M3FN"),
    ],
)
def test_truncation_in_each_mode(source, target):
    """The folder declines what is inexact, so the judge here is a search among the neighbours."""
    wide, narrow = (dtype_of(scalar_type(name)) for name in (source, target))
    low = np.random.default_rng(1).uniform(0.001, 100, 50).astype(narrow)
    high = np.nextafter(low, narrow.type(400))
    middle = ((low.astype(np.float64) + high.astype(np.float64)) / 2).astype(wide)
    is_even = low.view(f"u{narrow.itemsize}") % 2 == 0
    points = [
        np.nextafter(middle, wide.type(0)),
        middle,
        np.nextafter(middle, wide.type(1e9)),
        low.astype(wide),
    ]
    wanted = {
        "to_nearest_even": [low, np.where(is_even, low, high), high, low],
        "to_nearest_away": [low, high, high, low],
        "toward_zero": [low, low, low, low],
        "upward": [high, high, high, low],
    }
    for mode, sign in itertools.product(wanted, (1, -1)):
        written = "downward" if (mode, sign) == ("upward", -1) else mode
        text = f"""func.func @main(%x: tensor<4x50x{source}>) -> tensor<4x50x{target}> {{
            %r = arith.truncf %x {written} : tensor<4x50x{source}> to tensor<4x50x{target}>
            return %r : tensor<4x50x{target}>
        }}"""
        (got,) = run(text, np.array(points) * wide.type(sign)).results
        np.testing.assert_array_equal(
            got.astype(np.float64), sign * np.array(wanted[mode]).astype(np.float64), written
        )


def test_software_floats():
    script = Script()
    for element, (a, b) in itertools.product(
        ("f8E4M3FN", "f8E5M2", "f6E3M2FN", "f4E2M1FN"), [(1.3, -2.2), (5.9, 0.3)]
    ):
        body = f"%x = arith.truncf %a : f32 to {element}\n%y = arith.truncf %b : f32 to {element}\n"
        ops = [f"arith.{name} %x, %y :" for name in ("addf", "subf", "mulf", "divf", "minnumf")]
        for number, op in enumerate(
            [*ops, "arith.negf %x :", "arith.constant 1.5 :", "arith.sitofp %n : i8 to"]
        ):
            body += f"%r{number} = {op} {element}\nvector.print %r{number} : {element}\n"
        body += f"""%less = arith.cmpf olt, %x, %y : {element}\nvector.print %less : i1
            %whole = arith.fptosi %y : {element} to i8\nvector.print %whole : i8"""
        script.case(body, element, a=(a, "f32"), b=(b, "f32"), n=(-5, "i8"))
    assert_agrees(script.text, f"--convert-arith-to-apfloat {TO_LLVM}")


def test_a_wrong_lowering_of_remf_shows():
    """Upstream calls IEEE 754's remainder for it: mlir-runner prints -1."""
    script = Script()
    body = "%r = arith.remf %a, %b : f32\nvector.print %r : f32"
    script.case(body, a=(5, "f32"), b=(3, "f32"))
    trace = wb.load(script.text).lower("convert-arith-to-apfloat")
    assert [run(stage).output.split()[-1] for stage in trace] == ["2", "-1"]
