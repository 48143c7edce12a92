import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.ir.attributes import SymbolRef
from workbench.ir.types import FLOAT_DTYPES, dtype_of


def attribute(text, after=""):
    return wb.load(f"module attributes {{a.b = {text}}} {{}}\n{after}").module.attributes["a.b"]


@pytest.mark.parametrize("count", [5, 300])  # MLIR prints the long ones as hexadecimal
@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64", "f8E5M2", "f8E4M3FN"])
def test_float_constants_keep_their_bits(name, count):
    dtype = np.dtype(FLOAT_DTYPES[name])
    values = np.frombuffer(np.random.default_rng(count).bytes(count * dtype.itemsize), dtype)
    found = attribute(f'dense<"0x{values.tobytes().hex()}"> : tensor<{count}x{name}>').array()
    assert found.dtype == dtype
    assert found.tobytes() == values.tobytes()


@pytest.mark.parametrize("count", [5, 300])
@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("i1", 0, 2), ("i4", -8, 8), ("i8", -128, 128), ("ui8", 0, 256), ("i17", -65536, 65536),
     ("i48", -(2**47), 2**47), ("i64", -(2**63), 2**63), ("index", -99, 99)],
)  # fmt: skip
def test_integer_constants(name, low, high, count):
    values = np.random.default_rng(count).integers(low, high, count).tolist()
    assert attribute(f"dense<{values}> : vector<{count}x{name}>").array().tolist() == values


def test_a_huge_splat_takes_no_memory():
    found = attribute("dense<1.5> : tensor<1000000x1000000xbf16>").array()
    assert (found.shape, found.strides, found[7, 7]) == ((10**6, 10**6), (0, 0), 1.5)
    assert found.dtype == ml_dtypes.bfloat16


def test_resource_constants():
    data = np.array([1, -2, 3], np.int32).tobytes().hex().upper()
    resources = f'{{-# dialect_resources: {{ builtin: {{ blob: "0x04000000{data}" }} }} #-}}'
    assert attribute("dense_resource<blob> : tensor<3xi32>", resources).array().tolist() == [
        1,
        -2,
        3,
    ]


def test_affine_maps_and_sets_evaluate():
    mapped = attribute("affine_map<(a, b)[s] -> (a * 4 + s, b floordiv 3, b ceildiv 3, b mod 3)>")
    assert mapped.evaluate([2, -7, 5]) == [13, -3, -2, 2]
    found = attribute("affine_set<(a)[s] : (a - s >= 0, a mod 2 == 0)>")
    assert (found.constraints.evaluate([5, 1]), found.is_equality) == ([4, 1], (False, True))


def test_plain_attributes():
    found = attribute('[1, true, 2.5, "x", @a::@b, {k}, array<i64: 1, 2>, #gpu<dim y>]')
    assert found[:7] == (1, True, 2.5, "x", SymbolRef(("a", "b")), {"k": True}, (1, 2))
    assert (found[7].name, found[7].word) == ("gpu.dim", "y")


def test_memref_types():
    found = attribute("memref<?x4xi12, strided<[?, 2], offset: 3>, 3>")
    assert (found.shape, found.strides, found.offset, found.space) == ((None, 4), (None, 2), 3, 3)
    assert dtype_of(found) == np.int16


def test_lines_and_names_are_those_of_the_printed_text():
    program = wb.example("scattered-load").lower("convert-vector-to-xegpu")[-1]
    lines = program.text.split("\n")
    for op in program.module.walk():
        assert op.name.rpartition(".")[2] in lines[op.line - 1]
        assert all(value.name in lines[op.line - 1] for value in op.operands + op.results)


def test_a_long_chain_of_blocks():
    blocks = "".join(f"cf.br ^b{n}\n^b{n}:\n" for n in range(3000))
    (region,) = next(wb.load(f"func.func @f() {{\n{blocks}return\n}}").module.children()).regions
    assert [block.ops[0].successors for block in region[:-1]] == [[block] for block in region[1:]]


def test_a_bare_print_reads_back():
    program = wb.load("vector.print punctuation <newline>\n%c = arith.constant 1 : i32")
    assert "vector.print\n" in program.text
    for again in (program, wb.load(program.text)):
        assert [op.line for op in again.module.children()] == [2, 3]


@pytest.mark.parametrize("data", ["01000000", "010000", "010000000200000003000000"])
def test_a_resource_of_another_size_than_its_type_is_refused(data):
    program = wb.load(
        "%c = arith.constant dense_resource<blob> : tensor<2xi32>\n"
        f'{{-# dialect_resources: {{ builtin: {{ blob: "0x04000000{data}" }} }} #-}}'
    )
    with pytest.raises(wb.WorkbenchError, match="takes 8"):
        _ = program.module


def test_complex_elements_are_read_wherever_they_stand():
    found = attribute("dense<[(1.0, 2.0), (3.0, -4.0)]> : tensor<2xcomplex<f32>>")
    np.testing.assert_array_equal(found.values, np.array([1 + 2j, 3 - 4j], np.complex64))
