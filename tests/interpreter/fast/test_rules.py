"""Each op's compiled form gives the bits of its plain meaning, and ordinary values stay compiled."""

import re
from itertools import product

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.interpreter.fast.both_ways import assert_same_both_ways
from tests.interpreter.kernels import host, run
from workbench.ir.types import dtype_of, scalar_type

pytestmark = [pytest.mark.fast_paths_only, pytest.mark.usefixtures("eager")]
LANES = 16


def named(template, names):
    return [template.replace("OP", name) for name in names.split()]


def with_bit(op):
    return f"%b = {op} : T; %r = arith.select %b, %x, %y : B, T"


INTEGER_OPS = [
    *named("%r = arith.OP %x, %y : T", "addi subi muli andi ori xori shli shrsi shrui"),
    *named("%r = arith.OP %x, %y : T", "maxsi minsi maxui minui"),
    *named("%r = arith.OP %x, %y overflow<nsw> : T", "addi subi muli shli"),
    *named("%r = arith.OP %x, %y overflow<nuw> : T", "addi subi muli shli"),
    *named("%r = arith.OP %x, %three : T", "divsi divui remsi remui ceildivsi floordivsi"),
    *named("%r = arith.OP %x, %three : T", "shli shrsi shrui"),
    *named("%r = math.OP %x : T", "absi ctpop ctlz cttz"),
    *named("%low, %r = arith.OP %x, %y : T", "mulsi_extended mului_extended"),
    *named("%r = llvm.intr.OP(%x, %y, %y) : (T, T, T) -> T", "fshl fshr"),
    *named('%r = "llvm.intr.OP"(%x) <{is_zero_poison = true}> : (T) -> T', "ctlz cttz"),
    '%r = "llvm.intr.abs"(%x) <{is_int_min_poison = true}> : (T) -> T',
    "%s, %b = arith.addui_extended %x, %y : T, B; %r = arith.select %b, %s, %y : B, T",
    "%p = arith.shli %x, %y : T; %r = llvm.freeze %p : T",
    *map(with_bit, named("arith.cmpi OP, %x, %y", "eq ne slt sge ult ugt")),
]
FLOAT_OPS = [
    *named("%r = arith.OP %x, %y : T", "addf subf mulf divf remf"),
    *named("%r = arith.OP %x, %y : T", "maximumf minimumf maxnumf minnumf"),
    *named("%r = math.OP %x : T", "absf ceil floor trunc round roundeven sqrt"),
    *named("%r = math.OP %x : T", "exp log tanh sin erf rsqrt"),
    *named("%r = math.OP %x, %y : T", "powf"),
    "%r = arith.negf %x : T",
    "%r = math.powf %x, %three : T",
    "%r = math.fma %x, %y, %three : T",
    "%r = math.clampf %x to [%y, %three] : T",
    *map(with_bit, named("math.OP %x", "isnan isinf isfinite")),
    *map(with_bit, named("arith.cmpf OP, %x, %y", "oeq olt oge one ord ult une")),
]


def conversions(element):
    """Ops that go to another type and back. `[i8]` stands for that element in the shape of T."""
    if element[0] == "f" or element == "bf16":
        wider = {"f16": ["f32", "f64"], "bf16": ["f32"], "f32": ["f64"], "f64": []}[element]
        bits = f"[i{element[-2:]}]"
        return [
            f"%p = arith.bitcast %three : T to {bits}; %q = arith.bitcast %p : {bits} to T"
            "; %r = arith.mulf %q, %x : T",
            *(
                f"%p = arith.extf %x : T to [{to}]; %q = arith.mulf %p, %p : [{to}]"
                f"; %r = arith.truncf %q : [{to}] to T"
                for to in wider
            ),
        ]
    ops = []
    for width, sign in product((1, 5, 8, 32, 64), "su"):
        other, ways = f"[i{width}]", [f"ext{sign}i", "trunci"]
        there, back = ways if width > int(element[1:]) else ways[::-1]
        if other != f"[{element}]":
            ops.append(
                f"%p = arith.{there} %x : T to {other}; %q = arith.{there} %y : T to {other}"
                f"; %m = arith.muli %p, %q : {other}; %s = arith.max{sign}i %m, %q : {other}"
                f"; %r = arith.{back} %s : {other} to T"
            )
    for sign in "su":
        floats = "; ".join(f"%f{v} = arith.{sign}itofp %{v} : T to [f32]" for v in "xy")
        ops.append(
            f"{floats}; %b = arith.cmpf olt, %fx, %fy : [f32]; %r = arith.ext{sign}i %b : B to T"
        )
    return ops


def each_op_in_a_loop(ops, element, lanes):
    """Row n of %out gets the results of op n on %xs and %ys. The loop cannot be batched."""
    type_, bit = (f"vector<{lanes}x{t}>" if lanes > 1 else t for t in (element, "i1"))
    dialect, suffix = ("vector", f", {type_}") if lanes > 1 else ("memref", "")
    row, rows = f"memref<?x{element}>", f"memref<?x?x{element}>"
    ops = [re.sub(r"\[(\w+)\]", type_.replace(element, r"\1"), op) for op in ops]
    three = "3" if element[0] == "i" else "3.0"
    bodies = [
        f"""scf.execute_region {{ {op.replace("T", type_).replace("B", bit).replace(";", "")}
          %at = arith.constant {at} : index
          {dialect}.store %r, %out[%at, %i] : {rows}{suffix}
          scf.yield }}"""
        for at, op in enumerate(ops)
    ]
    return host(
        f"%xs: {row}, %ys: {row}, %out: {rows}",
        f"""%n = memref.dim %xs, %c0 : {row}
        %three = arith.constant {f"dense<{three}>" if lanes > 1 else three} : {type_}
        scf.for %i = %c0 to %n step %c{lanes} iter_args(%last = %c0) -> index {{
          %x = {dialect}.load %xs[%i] : {row}{suffix}
          %y = {dialect}.load %ys[%i] : {row}{suffix}
          {chr(10).join(bodies)}
          scf.yield %i : index }}""",
    )


def telling_values(dtype):
    if dtype.kind == "i":
        info = np.iinfo(dtype)
        return np.array([0, 1, -1, 2, 7, -8, 63, 85, info.max // 3, -99, info.min, info.max], dtype)
    info, below_half = ml_dtypes.finfo(dtype), np.nextafter(*np.array([0.5, 0], dtype))
    edges = [info.smallest_subnormal, info.max, below_half, np.inf, -np.inf, np.nan]
    return np.array([0.0, -0.0, 1, -1, 2.5, -3, 0.1, -0.5, 700, -40.5, *edges], dtype)


@pytest.mark.parametrize("lanes", [1, LANES])
@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"])
def test_ops_on_elements(element, lanes, hand_overs):
    dtype, random = dtype_of(scalar_type(element)), np.random.default_rng(0)
    ops = [*(INTEGER_OPS if dtype.kind == "i" else FLOAT_OPS), *conversions(element)]
    program = wb.load(each_op_in_a_loop(ops, element, lanes))

    def arguments(*pairs):
        xs, ys = np.concatenate(pairs).astype(dtype).T
        return xs, ys, np.zeros((len(ops), len(xs)), dtype)

    mild = random.uniform((4, 1), (8, 4), (4 * LANES, 2))
    assert not run(program, *arguments(mild)).faults
    allowed = {"memref.load", "memref.store", "vector.load", "vector.store"}
    allowed |= {f"math.{name}" for name in ["exp", "log", "tanh", "sin", "erf", "rsqrt", "powf"]}
    assert hand_overs and set(hand_overs) <= allowed
    assert hand_overs.total() < 8 or element == "f64"

    edges = np.array(list(product(telling_values(dtype), repeat=2)), dtype)
    wild = random.integers(0, 256, (4 * LANES, 2 * dtype.itemsize), np.uint8).view(dtype)
    # Each pair also fills a vector, since one odd lane may have the whole op handed over.
    alone = edges[:: 1 if lanes == 1 else 3].repeat(lanes, 0)[: 160 * lanes]
    with np.errstate(invalid="ignore"):
        assert_same_both_ways(program, *arguments(edges, alone, wild, mild.astype(dtype)))


V, M, BUFFER = "vector<8xi32>", "vector<8xi1>", "memref<64xi32>"
VECTOR_OPS = {
    "gather": f"%t = vector.gather %a[%i][%at], %on, %s : {BUFFER}, {V}, {M}, {V} into {V}",
    "scatter": f"""vector.scatter %a[%i][%at], %on, %s : {BUFFER}, {V}, {M}, {V}
      %t = vector.load %a[%c4] : {BUFFER}, {V}""",
    "bitcast": f"""%bytes = vector.bitcast %s : {V} to vector<32xi8>
      %squares = arith.muli %bytes, %bytes : vector<32xi8>
      %wide = vector.bitcast %squares : vector<32xi8> to vector<4xi64>
      %twice = arith.addi %wide, %wide : vector<4xi64>
      %t = vector.bitcast %twice : vector<4xi64> to {V}""",
    "atomic": f"""%e = vector.extract %s[3] : i32 from {V}
      %j = arith.addi %i, %c16 : index
      %old = memref.atomic_rmw maxu %e, %a[%j] : (i32, {BUFFER}) -> i32
      %new = memref.atomic_rmw addi %old, %a[%i] : (i32, {BUFFER}) -> i32
      %t = vector.broadcast %new : i32 to {V}""",
    "transposed view": f"""%square = memref.expand_shape %a [[0, 1]] output_shape [4, 16]
        : {BUFFER} into memref<4x16xi32>
      %turned = memref.transpose %square (i, j) -> (j, i)
        : memref<4x16xi32> to memref<16x4xi32, strided<[1, 16]>>
      %j = arith.divui %i, %c3 : index
      %e = memref.load %turned[%j, %c2] : memref<16x4xi32, strided<[1, 16]>>
      %t = vector.broadcast %e : i32 to {V}""",
    "scan": f"""%e = vector.broadcast %seven : i32 to vector<i32>
      %row, %all = vector.scan <add>, %s, %e {{inclusive = false, reduction_dim = 0}} : {V}, vector<i32>
      %tile = vector.shape_cast %row : {V} to vector<4x2xi32>
      %first = vector.broadcast %all : vector<i32> to vector<4xi32>
      %sums, %ends = vector.scan <mul>, %tile, %first {{inclusive = true, reduction_dim = 1}}
        : vector<4x2xi32>, vector<4xi32>
      %flat = vector.shape_cast %sums : vector<4x2xi32> to {V}
      %t = vector.shuffle %flat, %ends [0, 1, 2, 9, 4, 5, 11, 7] : {V}, vector<4xi32>""",
}


@pytest.mark.parametrize("name", VECTOR_OPS)
def test_ops_across_elements(name, hand_overs):
    """The longer run goes out of bounds, if the op touches memory."""
    text = host(
        f"%a: {BUFFER}, %n: index",
        f"""%seven = arith.constant 7 : i32
        %sevens = vector.broadcast %seven : i32 to {V}
        %start = vector.load %a[%c0] : {BUFFER}, {V}
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %start) -> {V} {{
          %at = arith.remui %s, %sevens : {V}
          %on = arith.cmpi sgt, %s, %at : {V}
          {VECTOR_OPS[name]}
          %next = arith.addi %s, %t : {V}
          scf.yield %next : {V} }}
        return %r : {V}""",
        V,
    )
    trace = wb.load(text).lower("expand-strided-metadata,convert-scf-to-cf,convert-to-llvm")
    given = np.random.default_rng(0).integers(-(2**30), 2**31, 64, np.int32)
    for stage in (trace[0], trace[-1]):
        hand_overs.clear()
        assert not assert_same_both_ways(stage, given, 40).faults
        assert hand_overs.total() < 4
        faults = assert_same_both_ways(stage, given, 99).faults
        assert [fault.kind for fault in faults] == ["out-of-bounds"] * (BUFFER in VECTOR_OPS[name])


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        ("fshl(%x, %y, %y) : (i8, i8, i8) -> i8", (100 << 8 | 67) << 3 >> 8 & 0xFF),
        ("fshr(%x, %y, %y) : (i8, i8, i8) -> i8", (100 << 8 | 67) >> 3 & 0xFF),
        ("sadd.sat(%x, %y) : (i8, i8) -> i8", 127),
        ("usub.sat(%y, %x) : (i8, i8) -> i8", 0),
    ],
)
def test_an_intrinsic_on_scalars_keeps_its_wide_intermediate_value(call, wanted):
    text = host("%x: i8, %y: i8", f"%r = llvm.intr.{call}\nreturn %r : i8", "i8")
    assert run(text, 100, 67).results[0].view(np.uint8) == wanted
