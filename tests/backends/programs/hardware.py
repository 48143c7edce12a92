"""Programs at the edges of what PTX and the hardware offer."""

import ml_dtypes
import numpy as np

import workbench as wb
from tests.backends.programs.case import Case, counting, numbers, program

THREADS = 64


def kernel(parameters, body, threads=THREADS):
    size = f"known_block_size = array<i32: {threads}, 1, 1>"
    return f"""gpu.module @m {{ gpu.func @k({parameters}) kernel attributes {{{size}}} {{
      %t = gpu.thread_id x
      {body}
      gpu.return }} }}"""


def atomics(element, terms, kinds):
    """Each thread's term goes into one total for each kind, which starts as the first term."""
    table = f"memref<{len(kinds)}x{element}>"
    body = f"%x = memref.load %terms[%t] : memref<{THREADS}x{element}>\n" + "\n".join(
        f"%c{n} = arith.constant {n} : index\n"
        f"%o{n} = memref.atomic_rmw {kind} %x, %totals[%c{n}] : ({element}, {table}) -> {element}"
        for n, kind in enumerate(kinds)
    )
    start = np.full(len(kinds), terms[0])
    totals = np.array([fold(np.append(terms[0], terms)) for fold in kinds.values()]).astype(
        terms.dtype
    )
    text = kernel(f"%terms: memref<{THREADS}x{element}>, %totals: {table}", body)
    return Case(text, [terms, start], written={1: totals})


def integer_atomics(dtype):
    unsigned = f"u{np.dtype(dtype).itemsize}"
    kinds = {
        "addi": np.sum, "maxs": np.max, "mins": np.min, "andi": np.bitwise_and.reduce,
        "ori": np.bitwise_or.reduce, "xori": np.bitwise_xor.reduce,
        "maxu": lambda x: x.view(unsigned).max().view(dtype),
        "minu": lambda x: x.view(unsigned).min().view(dtype),
    }  # fmt: skip
    terms = np.random.default_rng(0).integers(-100, 100, THREADS).astype(dtype)
    return atomics(f"i{8 * terms.itemsize}", terms, kinds)


@program
def atomics_on_i32():
    return integer_atomics(np.int32)


@program
def atomics_on_i64():
    return integer_atomics(np.int64)


@program
def atomic_sum_of_f16():
    return atomics("f16", counting(THREADS, dtype=np.float16) - 30, {"addf": np.sum})


@program
def atomic_sum_of_f32():
    return atomics("f32", counting(THREADS), {"addf": np.sum})


@program
def atomic_sum_of_f64():
    return atomics("f64", counting(THREADS, dtype=np.float64), {"addf": np.sum})


@program
def atomic_sum_of_subnormals():
    return atomics("f32", counting(THREADS, dtype=np.int32).view(np.float32), {"addf": np.sum})


@program
def atomic_on_private_memory():
    body = """
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %bins = memref.alloca() : memref<4xi32>
      affine.for %i = 0 to 4 { memref.store %zero, %bins[%i] : memref<4xi32> }
      %bin = arith.andi %t, %c3 : index
      %old = memref.atomic_rmw addi %one, %bins[%bin] : (i32, memref<4xi32>) -> i32
      %first = memref.load %bins[%c0] : memref<4xi32>
      memref.store %first, %out[%t] : memref<64xi32>"""
    wanted = (np.arange(THREADS) % 4 == 0).astype(np.int32)
    return Case(kernel("%out: memref<64xi32>", body), [wanted + 7], written={0: wanted})


@program
def arguments_of_odd_widths():
    text = """func.func @f(%a: i1, %b: i4, %c: i24, %d: i48) -> (i64, i64, i64, i64) {
      %w = arith.extsi %a : i1 to i64
      %x = arith.extsi %b : i4 to i64
      %y = arith.extui %c : i24 to i64
      %z = arith.extsi %d : i48 to i64
      return %w, %x, %y, %z : i64, i64, i64, i64
    }"""
    return Case(text, [True, -3, -2, -(2**40)], [-1, -3, 2**24 - 2, -(2**40)])


@program
def unaligned_accesses():
    text = """func.func @f(%x: memref<32xi8>) -> (i32, f32) {
      %index = memref.extract_aligned_pointer_as_index %x : memref<32xi8> -> index
      %address = arith.index_cast %index : index to i64
      %p = llvm.inttoptr %address : i64 to !llvm.ptr
      %p1 = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, i8
      %p18 = llvm.getelementptr %p[18] : (!llvm.ptr) -> !llvm.ptr, i8
      %word = llvm.load %p1 {alignment = 1 : i64} : !llvm.ptr -> i32
      %packed = llvm.load %p : !llvm.ptr -> !llvm.struct<packed (i8, i16, f32)>
      %field = llvm.extractvalue %packed[2] : !llvm.struct<packed (i8, i16, f32)>
      %pair = llvm.load %p1 {alignment = 1 : i64} : !llvm.ptr -> vector<2xi32>
      llvm.store %pair, %p18 {alignment = 2 : i64} : vector<2xi32>, !llvm.ptr
      return %word, %field : i32, f32
    }"""
    given = counting(32, dtype=np.int8)
    after = np.concatenate([given[:18], given[1:9], given[26:]])
    return Case(text, [given], [given[1:5].view("i4")[0], given[3:7].view("f4")[0]], {0: after})


@program
def one_array_for_two_memrefs():
    text = """func.func @f(%a: memref<4xf32>, %b: memref<4xf32>) -> f32 {
      %c0 = arith.constant 0 : index
      %nine = arith.constant 9.0 : f32
      memref.store %nine, %a[%c0] : memref<4xf32>
      %x = memref.load %b[%c0] : memref<4xf32>
      return %x : f32
    }"""
    given, after = counting(4), np.array([9, 1, 2, 3], "f")
    return Case(text, [given, given], [9], {0: after, 1: after})


@program
def odd_powers_beyond_a_floats_digits():
    text = """func.func @f(%x: f32, %n: i32, %y: f64, %m: i64) -> (f32, f64) {
      %a = math.fpowi %x, %n : f32, i32
      %b = math.fpowi %y, %m : f64, i64
      return %a, %b : f32, f64
    }"""
    return Case(text, [-1.0, 2**24 + 1, -1.0, -(2**53) - 1], [-1.0, -1.0])


@program
def long_integers_round_once():
    text = """func.func @f(%x: vector<4xi64>) -> (vector<4xbf16>, vector<4xbf16>) {
      %a = arith.sitofp %x : vector<4xi64> to vector<4xbf16>
      %b = arith.uitofp %x : vector<4xi64> to vector<4xbf16>
      return %a, %b : vector<4xbf16>, vector<4xbf16>
    }"""
    tie, up = 2**62 + 2**54, 2.0**62 + 2.0**55  # halfway between two bf16, and the upper one
    given = np.array([tie + 1, tie, -tie - 1, 257], np.int64)
    signed, unsigned = [up, 2.0**62, -up, 256], [up, 2.0**62, 2.0**64 - 2.0**62, 256]
    return Case(
        text, [given], [np.array(x, float).astype(ml_dtypes.bfloat16) for x in (signed, unsigned)]
    )


@program
def the_packaged_matmul_at_lane_level():
    a, b = (numbers(*shape, dtype=np.float16) for shape in ((32, 16), (16, 32)))
    c, text = a.astype("f") @ b.astype("f"), wb.example("matmul-workgroup").lower()[-1].text
    return Case(text, [a, b, 0 * c], written={2: c}, options={"block": (64, 1, 1)})
