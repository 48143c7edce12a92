import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import generic


def verdict(before, after, *args, **options):
    return wb.Trace.of(wb.load(before), wb.load(after)).check(*args, **options).verdict


def elementwise(element, body):
    t = f"vector<64x{element}>"
    return f"func.func @f(%a: {t}, %b: {t}) -> {t} {{\n{body}\nreturn %r : {t}\n}}".replace("T", t)


def summing(element, count, index="%i", start=0, accumulator=None):
    wide = accumulator or element
    widen = (
        f"arith.extf %x : {element} to {wide}"
        if accumulator
        else f"arith.bitcast %x : {element} to {element}"
    )
    narrow = (
        f"arith.truncf %s : {wide} to {element}"
        if accumulator
        else f"arith.bitcast %s : {element} to {element}"
    )
    return f"""func.func @f(%a: memref<{count}x{element}>) -> {element} {{
      %start = arith.constant {start} : index
      %one = arith.constant 1 : index
      %last = arith.constant {count - 1} : index
      %end = arith.constant {count} : index
      %zero = arith.constant 0.0 : {wide}
      %s = scf.for %i = %start to %end step %one iter_args(%sum = %zero) -> {wide} {{
        %back = arith.subi %last, %i : index
        %x = memref.load %a[{index}] : memref<{count}x{element}>
        %y = {widen}
        %next = arith.addf %sum, %y : {wide}
        scf.yield %next : {wide}
      }}
      %r = {narrow}
      return %r : {element}
    }}"""


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("count", [7, 300])
def test_a_sum_may_be_reordered_even_where_it_cancels(element, count):
    forward, backward = summing(element, count), summing(element, count, "%back")
    assert verdict(forward, backward) == "same"
    dtype = wb.load(forward).run().args[0].dtype
    for seed in range(10):
        values = np.random.default_rng(seed).normal(size=count)
        assert verdict(forward, backward, (values - values.mean()).astype(dtype)) == "same"


def test_a_wider_accumulator_is_allowed_and_a_lost_term_is_not():
    assert verdict(summing("f16", 64), summing("f16", 64, accumulator="f32")) == "same"
    for element, count in (("f16", 64), ("f32", 2000)):
        assert verdict(summing(element, count), summing(element, count, start=1)) == "differs"


@pytest.mark.parametrize(
    ("element", "factor"), [("f16", 1.01), ("f32", 1.00001), ("f64", 1 + 1e-12)]
)
def test_a_small_error_is_more_than_rounding(element, factor):
    scaled = f"%s = arith.addf %a, %b : T\n%k = arith.constant dense<{factor}> : T\n%r = arith.mulf %s, %k : T"
    assert (
        verdict(elementwise(element, "%r = arith.addf %a, %b : T"), elementwise(element, scaled))
        == "differs"
    )


def test_fusing_a_multiply_and_an_add_is_allowed():
    apart = "%p = arith.mulf %a, %b : T\n%r = arith.addf %p, %a : T"
    assert (
        verdict(elementwise("f32", apart), elementwise("f32", "%r = math.fma %a, %b, %a : T"))
        == "same"
    )


def test_moved_data_is_exact():
    moved = elementwise("f32", "%r = arith.negf %a : T")
    one_bit_off = """%n = arith.negf %a : T
      %i = arith.bitcast %n : T to vector<64xi32>
      %k = arith.constant dense<1> : vector<64xi32>
      %j = arith.xori %i, %k : vector<64xi32>
      %r = arith.bitcast %j : vector<64xi32> to T"""
    assert verdict(moved, elementwise("f32", one_bit_off)) == "differs"


def test_what_the_input_leaves_undefined_may_become_anything_but_not_the_reverse():
    poison, defined = (
        elementwise("f32", f"%r = {op} : T") for op in ("ub.poison", "arith.negf %a")
    )
    assert (verdict(poison, defined), verdict(defined, poison)) == ("unknown", "differs")


@pytest.mark.parametrize(("after", "expected"), [("123456788", "differs"), ("123456789", "same")])
def test_printed_integers_are_exact_beside_rounded_floats(after, expected):
    printing = """func.func @f(%a: f32) {
      %n = arith.constant 123456789 : i32
      %s = arith.addf %a, %a : f32
      vector.print %s : f32
      vector.print %n : i32
      return
    }"""
    assert verdict(printing, printing.replace("123456789", after)) == expected


def test_runs_side_by_side_say_where_they_differ():
    a, b = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    b[5] = 7
    runs = [
        wb.load(elementwise("i32", f"%r = arith.{op} %a, %b : T")).run(a, b)
        for op in ("addi", "subi")
    ]
    beside = wb.compare(added=runs[0], subtracted=runs[1])
    assert (beside.agree, beside.largest_error, beside["added"]) == (False, 14, runs[0])
    assert "result 0[5] is -2, not 12 (1 of 64 elements differ)" in repr(beside)


def test_a_huge_element_does_not_excuse_an_error_in_a_small_one():
    twice = "%s = arith.addf %a, %b : T\n%r = arith.addf %s, %b : T"
    a, b = np.full(64, 1e-3, np.float32), np.full(64, 1e-3, np.float32)
    a[:8] = 1e9
    once = elementwise("f32", "%r = arith.addf %a, %b : T")
    assert verdict(elementwise("f32", twice), once, a, b) == "differs"


def test_an_unrolled_sum_may_be_reordered():
    def unrolled(factors):
        lines = ["%s0 = arith.constant dense<0.0> : T"]
        for n, factor in enumerate(factors):
            lines += [
                f"%k{n} = arith.constant dense<{factor}> : T",
                f"%p{n} = arith.mulf %{'ab'[factor > 0]}, %k{n} : T",
            ]
            lines += [f"%s{n + 1} = arith.addf %s{n}, %p{n} : T"]
        return elementwise("f32", "\n".join([*lines, f"%r = arith.negf %s{len(factors)} : T"]))

    factors = np.random.default_rng(0).normal(size=200).round(3).tolist()
    assert verdict(unrolled(factors), unrolled(sorted(factors))) == "same"


@pytest.mark.parametrize(("value", "expected"), [("1.0000001", "same"), ("1.5", "differs")])
def test_a_programs_report_of_its_own_rounding_may_change(value, expected):
    source = """func.func private @printMaxErrorF32(memref<*xf32>, memref<*xf32>)
    memref.global constant @computed : memref<2xf32> = dense<VALUE>
    memref.global @right : memref<2xf32> = dense<1.0>
    func.func @main() {
      %a = memref.get_global @computed : memref<2xf32>
      %b = memref.get_global @right : memref<2xf32>
      %x = memref.cast %a : memref<2xf32> to memref<*xf32>
      %y = memref.cast %b : memref<2xf32> to memref<*xf32>
      call @printMaxErrorF32(%x, %y) : (memref<*xf32>, memref<*xf32>) -> ()
      return
    }"""
    assert verdict(source.replace("VALUE", "1.0"), source.replace("VALUE", value)) == expected


@pytest.mark.parametrize(
    "ending",
    [
        "%y = arith.subf %e, %one : f32",
        "%y = math.fma %e, %x1, %x0 : f32",
        "%f = math.exp %x1 : f32\n%y = arith.subf %e, %f : f32",
    ],
)
def test_the_error_of_a_function_may_be_magnified_by_cancellation(ending):
    args = np.random.default_rng(0).standard_normal((3, 1_000_000), np.float32)
    args[0, :1000] *= 1e-7
    body = f"%one = arith.constant 1.0 : f32\n%e = math.exp %x0 : f32\n{ending}"
    trace = wb.load(generic("i,i,i", body, *args)).lower("cse")
    assert trace.check(*args, on="cpu").verdict == "same"


def test_more_than_the_error_of_a_function_is_not_excused():
    def less(number):
        body = f"""%k = arith.constant dense<{number}> : T
          %e = math.exp %a : T
          %r = arith.subf %e, %k : T"""
        return elementwise("f32", body)

    assert verdict(less(1.0), less(1.000005)) == "differs"
