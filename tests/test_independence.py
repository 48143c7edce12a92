"""The interpreter shares no table with what it judges: a fault planted on either side shows."""

import itertools
from dataclasses import dataclass
from importlib import import_module
from unittest import mock

import numpy as np
import pytest

import workbench as wb
from tests.backends.programs.dialects import lane_0_puts_a_vector_together_by_its_layout
from tests.interpreter.kernels import kernel
from workbench.passes.stablehlo.fold_constant_indices import FoldConstantIndices
from workbench.passes.stablehlo.stablehlo_legalize_to_linalg import StablehloLegalizeToLinalg

BOTH = ["interpreter", "cpu"]
INTERPRETER, CODEGEN = "workbench.interpreter.dialects.", "workbench.backends.codegen.dialects."


def planted(module, name, spoil):
    """Patches a function or method so that `spoil` changes what it returns."""
    *owners, name = name.split(".")
    owner = import_module(module)
    for each in owners:
        owner = getattr(owner, each)
    right = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *args: spoil(right(*args)))


def block_load(shape="8x16", attributes="", options="", share=8):
    desc = f"!xegpu.tensor_desc<{shape}xf16{attributes}>"
    body = f"""%d = xegpu.create_nd_tdesc %m : memref<32x64xf16> -> {desc}
      %v = xegpu.load_nd %d[0, 0] {options} : {desc} -> vector<{share}xf16>
      vector.store %v, %out[%t, %c0] : memref<16x{share}xf16>, vector<{share}xf16>"""
    text = kernel(f"%m: memref<32x64xf16>, %out: memref<16x{share}xf16>", body)
    surface = np.arange(2048, dtype=np.float16).reshape(32, 64)
    return wb.load(text).run(surface, np.zeros((16, share), np.float16), on=BOTH, block=(16, 1, 1))


def matrix_store():
    desc = "!xegpu.mem_desc<16x32xi32, #xegpu.mem_layout<stride = [1, 16], block = [4, 8]>>"
    body = f"""%bytes = memref.alloca() : memref<2048xi8, 3>
      %d = xegpu.create_mem_desc %bytes : memref<2048xi8, 3> -> {desc}
      %v = vector.load %m[%c0, %c0] : memref<16x32xi32>, vector<16x32xi32>
      xegpu.store_matrix %v, %d[0, 0] : vector<16x32xi32>, {desc}
      %raw = vector.load %bytes[%c0] : memref<2048xi8, 3>, vector<2048xi8>
      vector.store %raw, %out[%c0] : memref<2048xi8>, vector<2048xi8>"""
    text = kernel("%m: memref<16x32xi32>, %out: memref<2048xi8>", body)
    matrix = np.arange(512, dtype=np.int32).reshape(16, 32)
    return wb.load(text).run(matrix, np.zeros(2048, np.int8), on=BOTH)


def warp():
    case = lane_0_puts_a_vector_together_by_its_layout()
    return case.program().run(*case.args, on=BOTH, **case.options)


@pytest.mark.parametrize(
    ("runs", "module", "name", "spoil"),
    [
        (block_load, INTERPRETER + "xegpu.block", "LaneShare._dealt", lambda t: t[..., ::-1, :]),
        (block_load, CODEGEN + "xegpu_block", "block_positions", lambda ts: [t[::-1] for t in ts]),
        (matrix_store, INTERPRETER + "xegpu.matrix", "position_in", lambda at: at * 3 % 512),
        (matrix_store, CODEGEN + "xegpu", "matrix_position", lambda at: at * 3 % 512),
        (warp, INTERPRETER + "gpu.warp", "_lane_indices", lambda table: table[::-1]),
        (warp, CODEGEN + "gpu_warp", "warp_indices", lambda table: table[::-1]),
    ],
)
def test_a_wrong_lane_table_on_one_side_makes_the_runs_disagree(runs, module, name, spoil):
    assert runs().agree
    with planted(module, name, spoil):
        spoiled = runs()
    assert not spoiled.agree
    assert not any(run.faults for run in spoiled.runs)


@pytest.mark.parametrize(
    ("shape", "options"),
    list(itertools.product([(8, 8), (4, 32), (32, 8)], ["", "packed", "transpose"])),
)
def test_both_sides_deal_wide_narrow_packed_and_transposed_arrays_alike(shape, options):
    options = options.replace("transpose", "transpose = array<i64: 1, 0>")
    attributes = ", #xegpu.block_tdesc_attr<array_length = 2>"
    runs = block_load("{}x{}".format(*shape), attributes, f"<{{{options}}}>", np.prod(shape) // 8)
    assert runs.agree
    assert len(np.unique(runs[0].args[1])) == 2 * np.prod(shape)


COMPARISON = """func.func @main() -> tensor<4xi1> {
  %a = stablehlo.iota dim = 0 : tensor<4xi32>
  %b = stablehlo.constant dense<2> : tensor<4xi32>
  %less = stablehlo.compare LT, %a, %b : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  return %less : tensor<4xi1>
}"""

SCATTER = """func.func @main(%x: tensor<4x4xi32>, %new: tensor<2x2xi32>) -> tensor<4x4xi32> {
  %at = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %y = "stablehlo.scatter"(%x, %at, %new) <{scatter_dimension_numbers = #stablehlo.scatter<
      update_window_dims = [0, 1], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 0>}> ({
  ^body(%old: tensor<i32>, %update: tensor<i32>):
    stablehlo.return %update : tensor<i32>
  }) : (tensor<4x4xi32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<4x4xi32>
  return %y : tensor<4x4xi32>
}"""


def verdict(text, pass_):
    args = [np.arange(n * n, dtype=np.int32).reshape(n, n) for n in (4, 2) if text is SCATTER]
    return wb.load(text).lower([pass_]).check(*args).verdict


def test_a_wrong_comparison_in_a_pass_is_found():
    @dataclass(frozen=True)
    class Spoiled(FoldConstantIndices):
        def run(self, module):
            with mock.patch.dict("workbench.passes.stablehlo.arithmetic.COMPARISONS", LT=np.equal):
                super().run(module)

    assert verdict(COMPARISON, FoldConstantIndices()) == "same"
    assert verdict(COMPARISON, Spoiled()) == "differs"


def test_a_wrong_dimension_map_in_a_pass_is_found():
    @dataclass(frozen=True)
    class Spoiled(StablehloLegalizeToLinalg):
        def run(self, module):
            name = "workbench.passes.stablehlo.to_linalg.loops.window_dimensions"
            with mock.patch(name, lambda *_: {0: 1, 1: 0}):
                yield from super().run(module)

    assert verdict(SCATTER, StablehloLegalizeToLinalg()) == "same"
    assert verdict(SCATTER, Spoiled()) == "differs"


def test_a_wrong_dimension_map_in_the_interpreter_disagrees_with_the_pass():
    with planted(INTERPRETER + "stablehlo.indexing", "_window_dimensions", lambda d: d[::-1]):
        assert verdict(SCATTER, StablehloLegalizeToLinalg()) == "differs"


def test_a_wrong_comparison_in_the_interpreter_disagrees_with_the_pass():
    with mock.patch(INTERPRETER + "stablehlo.elementwise.operator", mock.Mock(lt=np.equal)):
        assert verdict(COMPARISON, FoldConstantIndices()) == "differs"
