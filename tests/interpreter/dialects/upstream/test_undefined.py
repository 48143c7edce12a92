"""Undefined behaviour is a fault at once; poison and unset elements only when they are used."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import BUFFERIZE, TO_LLVM
from tests.interpreter.kernels import host, only_fault, run

NUMBERS = "\n".join(
    f"%{name} = arith.constant {n} : i8"
    for name, n in [("zero", 0), ("minus", -1), ("least", -128), ("eight", 8)]
)
TENSOR = "%t = arith.constant dense<1> : tensor<2x3xi8>"


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("undefined", "%r = arith.divui %eight, %zero : i8"),
        ("undefined", "%r = arith.remsi %eight, %zero : i8"),
        ("undefined", "%r = arith.floordivsi %least, %minus : i8"),
        ("undefined", "%r = index.divs %c1, %c0"),
        ("undefined", "%r = affine.apply affine_map<(i)[n] -> (i mod n)>(%c1)[%c0]"),
        ("out-of-bounds", "%r = tensor.extract %t[%c0, %c3] : tensor<2x3xi8>"),
        ("out-of-bounds", "%r = tensor.insert %zero into %t[%c2, %c0] : tensor<2x3xi8>"),
        (
            "out-of-bounds",
            "%r = tensor.extract_slice %t[0, %c2] [2, 2] [1, 1] : tensor<2x3xi8> to tensor<2x2xi8>",
        ),
        (
            "out-of-bounds",
            "%r = vector.transfer_read %t[%c0, %c1], %zero {in_bounds = [true]} : tensor<2x3xi8>, vector<3xi8>",
        ),
        (
            "out-of-bounds",
            "%m = memref.alloc() : memref<4xi8>\n%r = vector.load %m[%c2] : memref<4xi8>, vector<3xi8>",
        ),
        (
            "out-of-bounds",
            "%a = tensor.splat %zero[%c3] : tensor<?xi8>\n%b = tensor.splat %zero[%c2] : tensor<?xi8>\n%r = linalg.copy ins(%a : tensor<?xi8>) outs(%b : tensor<?xi8>) -> tensor<?xi8>",
        ),
        (
            "undefined",
            "%a = tensor.splat %zero[%c3] : tensor<?xi8>\n%r = tensor.cast %a : tensor<?xi8> to tensor<2xi8>",
        ),
        (
            "out-of-bounds",
            "%p = llvm.alloca %eight x i8 : (i8) -> !llvm.ptr\n%q = llvm.getelementptr %p[8] : (!llvm.ptr) -> !llvm.ptr, i8\n%r = llvm.load %q : !llvm.ptr -> i8",
        ),
    ],
)
def test_a_fault_names_its_op(kind, body):
    fault, line = only_fault(host("", f"{NUMBERS}\n{TENSOR}\n{body}"))
    assert fault.kind == kind
    assert body.rpartition("%r = ")[2].split()[0] in line


@pytest.mark.parametrize(
    "op",
    [
        "ub.poison : i8",
        "llvm.mlir.undef : i8",
        "arith.shli %minus, %eight : i8",
        "arith.addi %least, %minus overflow<nsw> : i8",
        "arith.muli %minus, %eight overflow<nuw> : i8",
        "arith.divsi %minus, %eight exact : i8",
        "arith.fptoui %large : f32 to i8",
        "vector.extract %v[%c4] : i8 from vector<4xi8>",
    ],
)
def test_poison_is_a_fault_only_when_it_is_used(op):
    made = f"""{NUMBERS}
        %large = arith.constant 256.0 : f32
        %v = vector.broadcast %zero : i8 to vector<4xi8>
        %p = {op}
        %w = vector.insert %p, %v[1] : i8 into vector<4xi8>
        %x = arith.addi %w, %w : vector<4xi8>
        %fine = vector.extract %x[0] : i8 from vector<4xi8>
        %sum = vector.reduction <add>, %x : vector<4xi8> into i8
        %no = arith.constant false
        %chosen = arith.select %no, %sum, %fine : i8
        vector.print %chosen : i8\n"""
    done = run(host("", made))
    assert (done.faults, done.output) == ([], "0\n")
    fault, line = only_fault(host("", made + "vector.print %sum : i8"))
    assert fault.kind == "undefined"
    assert op.split()[0] in line


def test_accumulating_into_an_empty_tensor_is_the_same_fault_at_every_stage():
    text = """func.func @main(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {
        %e = tensor.empty() : tensor<2x2xf32>
        %r = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%e : tensor<2x2xf32>) -> tensor<2x2xf32>
        return %r : tensor<2x2xf32>
    }"""
    for stage in wb.load(text).lower(f"{BUFFERIZE} {TO_LLVM}"):
        if stage.changed or not stage.step:
            assert [fault.kind for fault in run(stage, np.ones((2, 2), "f4")).faults] == [
                "uninitialized"
            ]


def test_a_partly_filled_tensor_is_only_marked():
    body = f"""{NUMBERS}\n%e = tensor.empty() : tensor<3xi8>
        %r = tensor.insert %eight into %e[%c1] : tensor<3xi8>\nreturn %r : tensor<3xi8>"""
    done = run(host("", body, "tensor<3xi8>"))
    assert not done.faults
    assert done.results[0][1] == 8
    assert done.undefined["result", 0].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        (
            "use-after-free",
            "memref.dealloc %m : memref<4xf32>\n%r = memref.load %m[%c0] : memref<4xf32>",
        ),
        ("out-of-bounds", "%r = memref.load %m[%c4] : memref<4xf32>"),
        ("assertion", '%no = arith.constant false\ncf.assert %no, "it failed"'),
    ],
)
def test_faults_survive_the_lowering(kind, ending):
    text = host("", f"%m = memref.alloc() : memref<4xf32>\n{ending}\n")
    lowered = wb.load(text).lower("finalize-memref-to-llvm,convert-to-llvm")[-1]
    assert [fault.kind for fault in run(lowered).faults] == [kind]


def test_the_allclose_check_refuses_nan():
    def verdict(value):
        text = """func.func private @fillResource1DF16(memref<*xf16>, f32)
            func.func private @printAllcloseF16(memref<*xf16>, memref<*xf32>)
            func.func @main(%x: f32, %a: memref<3xf16>, %b: memref<3xf32>) {
              %u = memref.cast %a : memref<3xf16> to memref<*xf16>
              %v = memref.cast %b : memref<3xf32> to memref<*xf32>
              call @fillResource1DF16(%u, %x) : (memref<*xf16>, f32) -> ()
              call @printAllcloseF16(%u, %v) : (memref<*xf16>, memref<*xf32>) -> ()
              return
            }"""
        return run(text, np.float32(value), np.zeros(3, "f2"), np.ones(3, "f4")).output

    assert [verdict(x)[11:-2] for x in (1.001, 1.002, np.nan)] == ["TRUE", "FALSE", "FALSE"]


def test_poison_passes_through_the_c_library():
    text = "func.func private @tanf(f32) -> f32\n" + host(
        "", "%p = ub.poison : f32\n%r = call @tanf(%p) : (f32) -> f32\nreturn %r : f32", "f32"
    )
    done = run(text)
    assert not done.faults
    assert done.undefined["result", 0]


def test_a_nan_does_not_hide_poison_from_a_product_or_a_scan():
    """The elementwise ops that these are lowered to pass the poison on as well."""
    row, tile = "vector<3xf32>", "vector<3x3xf32>"
    body = f"""%nans = arith.constant dense<0x7FC00000> : {row}
      %first = arith.constant dense<0.0> : vector<f32>
      %poison = ub.poison : f32
      %v = vector.insert %poison, %nans[1] : f32 into {row}
      %product = vector.outerproduct %nans, %v : {row}, {row}
      %sums, %last = vector.scan <add>, %v, %first {{inclusive = true, reduction_dim = 0}}
        : {row}, vector<f32>
      %later, %end = vector.scan <add>, %v, %first {{inclusive = false, reduction_dim = 0}}
        : {row}, vector<f32>
      return %product, %sums, %later : {tile}, {row}, {row}"""
    undefined = run(host("", body, f"{tile}, {row}, {row}")).undefined
    found = [undefined["result", at].astype(int).tolist() for at in range(3)]
    assert found == [[[0, 1, 0]] * 3, [0, 1, 1], [0, 0, 1]]
