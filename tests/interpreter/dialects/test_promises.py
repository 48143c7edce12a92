"""Broken flags and alignments, freed arguments, and blocks whose rows are not contiguous."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, run

BYTES = np.arange(-128, 128)
A, B = (each.ravel() for each in np.meshgrid(BYTES, BYTES))
PAIRS = f"vector<{A.size}xi8>"


def wraps(exact, flag):
    return (exact < -128) | (exact > 127) if flag == "nsw" else (exact < 0) | (exact > 255)


def only_fault(program, *args, **options):
    (fault,) = run(program, *args, **options).faults
    return fault


def poison(text, *args):
    result = run(text, *args)
    assert not result.faults
    return result.undefined.get(("result", 0), np.False_)


@pytest.mark.parametrize("flag", ["nsw", "nuw"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "shl"])
@pytest.mark.parametrize("dialect", ["arith.{}i", "llvm.{}"])
def test_overflow_flags_on_every_pair_of_bytes(dialect, name, flag):
    body = f"%r = {dialect.format(name)} %a, %b overflow<{flag}> : T\n return %r : T"
    a, b = (A, B) if flag == "nsw" else (A % 256, B % 256)
    exact = {"add": a + b, "sub": a - b, "mul": a * b, "shl": a << B % 8}[name]
    expected = wraps(exact, flag) | ((name == "shl") & (B % 256 > 7))
    text = host("%a: T, %b: T", body, "T")
    assert (poison(text.replace("T", PAIRS), A.astype("i1"), B.astype("i1")) == expected).all()
    scalar = wb.load(text.replace("T", "i8"))
    for at in np.random.default_rng(0).integers(0, A.size, 12):
        assert poison(scalar, int(A[at]), int(B[at])) == expected[at]


@pytest.mark.parametrize(
    ("op", "result", "expected"),
    [
        ("llvm.or disjoint %a, %b : T", "i8", A & B != 0),
        ("llvm.zext nneg %a : T to R", "i32", A < 0),
        ("llvm.uitofp nneg %a : T to R", "f32", A < 0),
        ("llvm.trunc %a overflow<nsw> : T to R", "i4", (A < -8) | (A > 7)),
        ("llvm.trunc %a overflow<nuw> : T to R", "i4", (A < 0) | (A > 15)),
        ("llvm.zext %a : T to R", "i32", False),
    ],
)
@pytest.mark.parametrize("form", ["custom", "generic"])
def test_other_flags(op, result, expected, form):
    text = host("%a: T, %b: T", f"%r = {op}\n return %r : R", "R")
    program = wb.load(text.replace("T", PAIRS).replace("R", PAIRS.replace("i8", result)))
    if form == "generic":
        text = program.stage.snapshot.apply(lambda m: m.get_asm(print_generic_op_form=True))
        program = wb.load(2 * f"// -----// IR Dump After CSE (cse) //----- //\n{text}\n")[-1]
    assert (poison(program, A.astype("i1"), B.astype("i1")) == expected).all()


def test_a_disjoint_linearization_must_keep_to_its_basis():
    body = "%r = affine.linearize_index disjoint [%a, %b] by (4, 8) : index\n return %r : index"
    text = host("%a: index, %b: index", body, "index")
    assert [bool(poison(text, 1, b)) for b in (-1, 0, 7, 8)] == [True, False, False, True]
    assert not poison(text.replace("disjoint", ""), 1, 8)


def test_an_address_that_is_marked_nuw_may_not_go_back():
    body = """%p = llvm.getelementptr %m[2] : (!llvm.ptr) -> !llvm.ptr, i64
      %q = llvm.getelementptr inbounds|nuw %p[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      %v = llvm.load %q : !llvm.ptr -> i64
      return %v : i64"""
    text = host("%m: !llvm.ptr, %i: i64", body, "i64")
    assert run(text, np.arange(4), 1).results == [3]
    assert run(text.replace("|nuw", ""), np.arange(4), -1).results == [1]
    assert "nuw" in only_fault(text, np.arange(4), -1).message


@pytest.mark.parametrize("count", [3, 100])
@pytest.mark.parametrize("flagged", ["muli", "addi"])
def test_a_reduction_keeps_the_flags_of_its_body(count, flagged):
    row = f"tensor<2x{count}xi8>"
    body = f"""%r = linalg.reduce ins(%a : {row}) outs(%s : tensor<2xi8>) dimensions = [1]
        (%x: i8, %sum: i8) {{
          %square = arith.muli %x, %x {"overflow<nsw>" * (flagged == "muli")} : i8
          %next = arith.addi %sum, %square {"overflow<nsw>" * (flagged == "addi")} : i8
          linalg.yield %next : i8
        }}
      return %r : tensor<2xi8>"""
    data = np.ones((2, count), np.int8)
    data[1, :2] = 12 if flagged == "muli" else 9
    text = host(f"%a: {row}, %s: tensor<2xi8>", body, "tensor<2xi8>")
    assert poison(text, data, [0, 0]).tolist() == [False, True]


M, V = "memref<64xf32>", "vector<4xf32>"
MASKED = f"{{A}} : {M}, vector<4xi1>, {V}"
ACCESSES = [
    f"%r = memref.load %m[%i] {{A}} : {M}",
    f"memref.store %x, %m[%i] {{A}} : {M}",
    f"%r = vector.load %m[%i] {{A}} : {M}, {V}",
    f"vector.store %v, %m[%i] {{A}} : {M}, {V}",
    f"%r = vector.maskedload %m[%i], %on, %v {MASKED} into {V}",
    f"vector.maskedstore %m[%i], %on, %v {MASKED}",
    f"%r = vector.expandload %m[%i], %on, %v {MASKED} into {V}",
    f"vector.compressstore %m[%i], %on, %v {MASKED}",
    f"%r = vector.gather %m[%i] [%at], %on, %v {{A}} : {M}, vector<4xi32>, vector<4xi1>, {V} into {V}",
    f"vector.scatter %m[%i] [%at], %on, %v {{A}} : {M}, vector<4xi32>, vector<4xi1>, {V}",
]


@pytest.mark.parametrize("access", ACCESSES)
def test_a_claimed_alignment_is_checked(access):
    body = f"""%x = arith.constant 1.0 : f32
      %v = arith.constant dense<1.0> : {V}
      %on = arith.constant dense<[true, true, true, false]> : vector<4xi1>
      %at = arith.constant dense<[0, 4, 8, 9]> : vector<4xi32>
      {access.replace("{A}", "{alignment = 16}")}"""
    program = wb.load(host(f"%m: {M}, %i: index", body))
    stages = [program]
    if "store" in access.split()[0] and "compress" not in access:
        stages.append(program.lower("convert-vector-to-llvm,finalize-memref-to-llvm")[-1])
    for stage in stages:
        assert not run(stage, np.zeros(64, "f4"), 8).faults
        fault = only_fault(stage, np.zeros(64, "f4"), 6)
        assert (fault.kind, fault.element, fault.went_on) == ("misaligned", (6,), True)
        assert "byte 24" in fault.message


def test_a_misaligned_access_names_its_thread():
    text = kernel(f"%m: {M}", f"%r = vector.load %m[%t] {{alignment = 8}} : {M}, {V}")
    assert only_fault(text, np.zeros(64, "f4"), block=(4, 1, 1)).lane == 1


def test_freeing_an_argument_is_a_fault_at_every_stage():
    program = wb.load(host(f"%m: {M}", f"memref.dealloc %m : {M}"))
    for stage in program.lower("finalize-memref-to-llvm,convert-func-to-llvm"):
        fault = only_fault(stage, np.zeros(64, "f4"))
        assert (fault.kind, fault.buffer.argument, fault.went_on) == ("freed-argument", 0, True)


@pytest.mark.parametrize(("stride", "kinds"), [(1, []), (2, ["undefined"] * 2)])
def test_a_block_needs_contiguous_rows(stride, kinds):
    surface, desc = f"memref<8x32xf32, strided<[64, {stride}]>>", "!xegpu.tensor_desc<8x16xf32>"
    body = f"""%d = xegpu.create_nd_tdesc %m : {surface} -> {desc}
      %v = xegpu.load_nd %d[0, 0] : {desc} -> vector<8x16xf32>
      xegpu.store_nd %v, %d[0, 16] : vector<8x16xf32>, {desc}"""
    faults = run(kernel(f"%m: {surface}", body), np.zeros((8, 32), "f4")).faults
    assert [fault.kind for fault in faults] == kinds


@pytest.mark.parametrize(
    ("external", "is_fault"),
    [
        (lambda buffer: print(buffer.sum()), True),
        (lambda buffer: buffer.fill(0), False),
        (lambda buffer: buffer[:8].fill(np.nan), False),
    ],
)
def test_unwritten_memory_may_go_to_an_external_only_to_be_filled(external, is_fault):
    body = f"%m = memref.alloc() : {M}\n func.call @use(%m) : ({M}) -> ()"
    faults = run(
        f"func.func private @use({M})\n{host('', body)}", externals={"use": external}
    ).faults
    assert [fault.kind for fault in faults] == ["uninitialized"] * is_fault
    assert all("It reaches @use." in fault.message for fault in faults)
