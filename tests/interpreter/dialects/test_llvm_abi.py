"""Every type crosses a function boundary unchanged, however that was converted to LLVM."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import run

GRID = np.arange(6).reshape(2, 3) - 2
VALUES = {
    "complex<f32>": np.complex64(1 - 2j),
    "complex<f64>": np.complex128(0.1 + 2j),
    "i1": np.True_,
    "i5": np.int8(-3),
    "ui8": np.uint8(200),
    "index": np.int64(-7),
    "bf16": ml_dtypes.bfloat16(1.5),
    "f8E5M2": ml_dtypes.float8_e5m2(-1.5),
    "vector<f32>": np.float32(3),
    "vector<3xi1>": GRID[1] > 1,
    "vector<2x3xindex>": GRID,
    "vector<2x3xf8E4M3FN>": GRID.astype(ml_dtypes.float8_e4m3fn),
    "vector<1x2x3xf16>": GRID[None].astype(np.float16),
    "memref<f32>": np.float32(4),
    "memref<2x3xcomplex<f32>>": (GRID * (1 + 2j)).astype(np.complex64),
    "memref<2x3xf8E5M2>": GRID.astype(ml_dtypes.float8_e5m2),
    "memref<2xvector<4xi32>>": np.arange(8, dtype=np.int32).reshape(2, 4),
}
DYNAMIC = {
    "memref<?x3xi64>": GRID,
    "memref<*xi64>": GRID,
    "memref<2x3xi64, strided<[1, 4], offset: 2>>": GRID,
}
BARE = "convert-func-to-llvm{use-bare-ptr-memref-call-conv}"


def _assert_passes_through(pipeline, values):
    types, names = ", ".join(values), ", ".join(f"%v{n}" for n in range(len(values)))
    parameters = ", ".join(f"%a{n}: {type_}" for n, type_ in enumerate(values))
    trace = wb.load(f"""func.func private @echo({types}) -> ({types})
      func.func @main({parameters}) -> ({types}) {{
        {names} = call @echo({names.replace("v", "a")}) : ({types}) -> ({types})
        return {names} : {types}
      }}""").lower(pipeline)
    assert "llvm.func @main" in trace[-1].text
    seen = []

    def echo(*given):
        seen.extend(given)
        return given if len(given) > 1 else given[0]

    results = run(trace[-1], *values.values(), externals={"echo": echo}).results
    for expected, *found in zip(values.values(), seen, results, strict=True):
        for value in found:
            np.testing.assert_array_equal(value, expected, strict=True)


@pytest.mark.parametrize("type_", VALUES | DYNAMIC)
def test_one_value_passes_through(type_):
    _assert_passes_through("convert-to-llvm", {type_: (VALUES | DYNAMIC)[type_]})


@pytest.mark.parametrize("pipeline", ["convert-to-llvm", "convert-func-to-llvm", BARE])
def test_many_values_pass_through(pipeline):
    _assert_passes_through(pipeline, VALUES if pipeline == BARE else VALUES | DYNAMIC)


def test_narrow_indices_pass_through():
    plain = {type_: value for type_, value in VALUES.items() if "memref" not in type_}
    _assert_passes_through("convert-func-to-llvm{index-bitwidth=32}", plain)
