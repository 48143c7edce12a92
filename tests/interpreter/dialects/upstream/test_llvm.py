"""IR written in the llvm dialect, and the runner's functions, against mlir-runner."""

import itertools

import numpy as np

from tests.interpreter.dialects.upstream.oracle import (
    Script,
    assert_agrees,
    assert_all_stages_agree,
)

A = [0, 1, -1, 127, -128, 100, -77, 8]
B = [5, -1, -1, 1, -1, 100, 3, 0]


def test_integer_intrinsics():
    script = Script()
    for width in (8, 64):
        v, mask = f"vector<8xi{width}>", "vector<8xi1>"
        held, scale = f"vector<i{width}>", 2 ** (width - 8)
        operands = {
            "a": (np.array(A) * scale, held),
            "b": (np.array(B) * scale + [0, 0, 0, 0, 0, 0, 1, 1], held),
            "c": (np.arange(8), held),
        }
        calls = [
            f'"llvm.intr.{name}"(%a, %b) : ({v}, {v})'
            for name in (
                "sadd.sat",
                "uadd.sat",
                "ssub.sat",
                "usub.sat",
                "smax",
                "umin",
                "scmp",
                "ucmp",
            )
        ]
        calls += [f'"llvm.intr.{name}"(%a, %c) : ({v}, {v})' for name in ("sshl.sat", "ushl.sat")]
        calls += [f'"llvm.intr.{name}"(%a, %b, %a) : ({v}, {v}, {v})' for name in ("fshl", "fshr")]
        calls += [
            f'"llvm.intr.{name}"(%b) : ({v})'
            for name in ["bitreverse", "ctpop"] + ["bswap"] * (width > 8)
        ]
        calls += [
            f'"llvm.intr.{name}"(%a) <{{is_zero_poison = false}}> : ({v})'
            for name in ("ctlz", "cttz")
        ]
        calls += [f'"llvm.intr.abs"(%a) <{{is_int_min_poison = false}}> : ({v})']
        for call in calls:
            script.case(f"%r = {call} -> {v}\nvector.print %r : {v}", **operands)
        for sign, name in itertools.product("su", ("add", "sub", "mul")):
            pair = f"!llvm.struct<({v}, {mask})>"
            body = f"""%r = "llvm.intr.{sign}{name}.with.overflow"(%a, %b) : ({v}, {v}) -> {pair}
                %x = llvm.extractvalue %r[0] : {pair}\n%y = llvm.extractvalue %r[1] : {pair}
                vector.print %x : {v}\nvector.print %y : {mask}"""
            script.case(body, **operands)
    assert_agrees(script.text)


def test_float_and_vector_intrinsics():
    script, v = Script(), "vector<6xf32>"
    operands = {
        "a": ([-2.5, 0.5, 1e-40, 3.5, -0.0, 100.25], "vector<f32>"),
        "b": ([1, np.nan, -np.inf, 2, 0, -4], "vector<f32>"),
        "m": ([1, 0, 0, 1, 1, 1], "vector<i1>"),
        "n": (5, "i32"),
    }
    for call, result in [
        *((f'"llvm.intr.{name}"(%a) : ({v})', v) for name in ("rint", "nearbyint", "exp10")),
        (f'"llvm.intr.powi"(%b, %n) : ({v}, i32)', v),
        (f'"llvm.intr.lrint"(%a) : ({v})', "vector<6xi64>"),
        *(
            (f'"llvm.intr.is.fpclass"(%{x}) <{{bit = {bit} : i32}}> : ({v})', "vector<6xi1>")
            for x, bit in [("a", 0x2A8), ("b", 0x146)]
        ),
        (f'"llvm.intr.vector.extract"(%a) <{{pos = 2 : i64}}> : ({v})', "vector<2xf32>"),
        (f'"llvm.intr.vp.merge"(%m, %a, %b, %n) : (vector<6xi1>, {v}, {v}, i32)', v),
        ('"llvm.intr.stepvector"() : ()', "vector<3xi8>"),
        (f'"llvm.bitcast"(%a) : ({v})', "vector<3xi64>"),
        ('"llvm.bitcast"(%m) : (vector<6xi1>)', "i6"),
        ('"llvm.bitcast"(%n) : (i32)', "vector<8xi4>"),
    ]:
        script.case(f"%r = {call} -> {result}\nvector.print %r : {result}", **operands)
    assert_agrees(script.text)


MEMORY = """
!pair = !llvm.struct<(i8, array<2 x struct<packed (i8, i32)>>, vector<3xf32>, ptr)>
llvm.mlir.global internal constant @format("%s|%5d|%-4ld|%.2f|%x|%%\\0A\\00")
llvm.mlir.global internal constant @word("word\\00")
llvm.mlir.global internal @table(dense<[[1, 2], [3, 4]]> : tensor<2x2xi16>) : !llvm.array<2 x array<2 x i16>>
llvm.mlir.global internal @count(7 : i32) : i32
llvm.mlir.global internal @made() : !llvm.struct<(i64, ptr)> {
  %u = llvm.mlir.undef : !llvm.struct<(i64, ptr)>
  %n = llvm.mlir.constant(42 : i64) : i64
  %f = llvm.mlir.addressof @twice : !llvm.ptr
  %a = llvm.insertvalue %n, %u[0] : !llvm.struct<(i64, ptr)>
  %b = llvm.insertvalue %f, %a[1] : !llvm.struct<(i64, ptr)>
  llvm.return %b : !llvm.struct<(i64, ptr)>
}
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @calloc(i64, i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @twice(%x: i64) -> i64 {
  %y = llvm.add %x, %x : i64
  llvm.return %y : i64
}
func.func @main() {
  %null = llvm.mlir.zero : !llvm.ptr
  %end = llvm.getelementptr %null[1, 1, 1, 1] : (!llvm.ptr) -> !llvm.ptr, !pair
  %offset = llvm.ptrtoint %end : !llvm.ptr to i64
  vector.print %offset : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %size = llvm.mlir.constant(48 : i64) : i64
  %heap = llvm.call @calloc(%one, %size) : (i64, i64) -> !llvm.ptr
  %stack = llvm.alloca %one x !pair : (i64) -> !llvm.ptr
  %byte = llvm.mlir.constant(3 : i8) : i8
  %five = llvm.mlir.constant(5 : i64) : i64
  "llvm.intr.memset"(%heap, %byte, %five) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  %whole = llvm.load %heap : !llvm.ptr -> !pair
  llvm.store %whole, %stack : !pair, !llvm.ptr
  %field = llvm.getelementptr %stack[0, 1, 0, 1] : (!llvm.ptr) -> !llvm.ptr, !pair
  %word = llvm.load %field {alignment = 1} : !llvm.ptr -> i32
  %table = llvm.mlir.addressof @table : !llvm.ptr
  %eight = llvm.mlir.constant(8 : i64) : i64
  "llvm.intr.memcpy"(%heap, %table, %eight) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %copied = llvm.load %heap : !llvm.ptr -> vector<2xi32>
  vector.print %copied : vector<2xi32>
  %flags = llvm.load %heap : !llvm.ptr -> vector<24xi1>
  vector.print %flags : vector<24xi1>
  %count = llvm.mlir.addressof @count : !llvm.ptr
  %old = llvm.atomicrmw umax %count, %word monotonic : !llvm.ptr, i32
  %tried = llvm.cmpxchg %count, %word, %old monotonic monotonic : !llvm.ptr, i32
  %worked = llvm.extractvalue %tried[1] : !llvm.struct<(i32, i1)>
  vector.print %worked : i1
  %now = llvm.load %count : !llvm.ptr -> i32
  %made = llvm.mlir.addressof @made : !llvm.ptr
  %both = llvm.load %made : !llvm.ptr -> !llvm.struct<(i64, ptr)>
  %n = llvm.extractvalue %both[0] : !llvm.struct<(i64, ptr)>
  %f = llvm.extractvalue %both[1] : !llvm.struct<(i64, ptr)>
  %doubled = llvm.call %f(%n) : !llvm.ptr, (i64) -> i64
  %format = llvm.mlir.addressof @format : !llvm.ptr
  %text = llvm.mlir.addressof @word : !llvm.ptr
  %half = llvm.mlir.constant(0.505 : f64) : f64
  %length = llvm.call @printf(%format, %text, %now, %doubled, %half, %word) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, !llvm.ptr, i32, i64, f64, i32) -> i32
  vector.print %length : i32
  llvm.call @free(%heap) : (!llvm.ptr) -> ()
  return
}"""


def test_structs_globals_and_the_c_library():
    assert_agrees(MEMORY)


def test_the_runners_functions():
    kinds = {
        "F16": "f16",
        "BF16": "bf16",
        "F32": "f32",
        "F64": "f64",
        "I16": "i16",
        "I32": "i32",
        "I64": "i64",
        "I8": "i8",
    }
    interface = "attributes {llvm.emit_c_interface}"
    script = Script(
        "\n".join(
            f"func.func private @printMemref{suffix}(memref<*x{kind}>) {interface}"
            for suffix, kind in kinds.items()
        )
        + f"""
        func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 {interface}
        func.func private @printMemref2dF32(memref<2x2xf32, strided<[?, ?], offset: ?>>) {interface}"""
    )
    shapes = itertools.cycle([(2, 1, 3), (), (1,), (3, 2), (1, 1)])
    for (suffix, kind), shape in zip(kinds.items(), shapes, strict=False):
        type_ = f"memref<{'x'.join([*map(str, shape), kind])}>"
        body = f"%u = memref.cast %m : {type_} to memref<*x{kind}>\ncall @printMemref{suffix}(%u) : (memref<*x{kind}>) -> ()"
        values = np.arange(np.prod(shape, dtype=int)).reshape(shape) * 1.37 + 65
        script.case(body, m=(values, f"memref<{kind}>"))
    strided = "memref<2x2xf32, strided<[?, ?], offset: ?>>"
    script.case(
        f"""%s = memref.subview %m[1, 0] [2, 2] [1, 2] : memref<3x3xf32> to memref<2x2xf32, strided<[3, 2], offset: 3>>
        %d = memref.cast %s : memref<2x2xf32, strided<[3, 2], offset: 3>> to {strided}
        call @printMemref2dF32(%d) : ({strided}) -> ()
        memref.copy %k, %d : memref<2x2xf32> to {strided}
        %a = memref.cast %m : memref<3x3xf32> to memref<*xf32>
        call @printMemrefF32(%a) : (memref<*xf32>) -> ()
        %b = memref.cast %k : memref<2x2xf32> to memref<*xf32>
        %c = memref.cast %d : {strided} to memref<*xf32>
        %n = call @verifyMemRefF32(%b, %c) : (memref<*xf32>, memref<*xf32>) -> i64
        vector.print %n : i64""",
        m=([[1e-5, 123456789, -0.0], [np.inf, 0.1, 100000], [1e6, 2, 3]], "memref<f32>"),
        k=([[1, 2], [3, 4]], "memref<f32>"),
    )
    assert_all_stages_agree(script.text)


def test_random_numbers_and_sorting():
    script = Script("""func.func private @rtsrand(index) -> !llvm.ptr
        func.func private @rtrand(!llvm.ptr, index) -> index
        func.func private @rtdrand(!llvm.ptr)
        func.func private @stdSortF32(i64, memref<?xf32>) attributes {llvm.emit_c_interface}""")
    script.case(
        """%most = arith.constant 1000 : index
        %g = call @rtsrand(%most) : (index) -> !llvm.ptr
        affine.for %i = 0 to 5 {
          %r = func.call @rtrand(%g, %most) : (!llvm.ptr, index) -> index
          vector.print %r : index
        }
        call @rtdrand(%g) : (!llvm.ptr) -> ()
        %d = memref.cast %m : memref<4xf32> to memref<?xf32>
        call @stdSortF32(%n, %d) : (i64, memref<?xf32>) -> ()
        %v = affine.vector_load %m[0] : memref<4xf32>, vector<4xf32>
        vector.print %v : vector<4xf32>""",
        m=([3, -1, 2, 0], "memref<f32>"),
        n=(3, "i64"),
    )
    assert_agrees(script.text)


def test_intrinsics_with_two_results_or_a_mask():
    script, v = Script(), "vector<4xf32>"
    for call, first, second in [
        ('"llvm.intr.frexp"(%x) : (f32)', "f32", "i32"),
        (f'"llvm.intr.sincos"(%a) : ({v})', v, v),
        (f'"llvm.intr.vector.deinterleave2"(%a) : ({v})', "vector<2xf32>", "vector<2xf32>"),
    ]:
        pair = f"!llvm.struct<({first}, {second})>"
        body = f"%r = {call} -> {pair}\n"
        for index, type_ in enumerate((first, second)):
            body += f"%f{index} = llvm.extractvalue %r[{index}] : {pair}\nvector.print %f{index} : {type_}\n"
        script.case(body, a=([1, -2.5, 0, 7], "vector<f32>"), x=(-20.5, "f32"))
    script.case(
        """%q = "llvm.intr.vp.sdiv"(%a, %b, %m, %n) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
        %r = "llvm.intr.vp.merge"(%m, %q, %a, %n) : (vector<4xi1>, vector<4xi32>, vector<4xi32>, i32) -> vector<4xi32>
        vector.print %r : vector<4xi32>
        %s = "llvm.intr.ldexp"(%x, %n) : (f32, i32) -> f32
        vector.print %s : f32""",
        a=([9, -9, 5, 7], "vector<i32>"),
        b=([2, 2, 0, 1], "vector<i32>"),
        m=([1, 1, 0, 1], "vector<i1>"),
        n=(3, "i32"),
        x=(0.3, "f32"),
    )
    assert_agrees(script.text)
