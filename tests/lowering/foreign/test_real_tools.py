import subprocess
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import workbench as wb
from tests.lowering.foreign.tools import (
    IREE_COMPILE,
    IREE_OPT,
    TORCH_MLIR_OPT,
    needs_iree,
    needs_torch_mlir,
)
from tests.support import CASES
from workbench.ir.ir_text import without_aliases

RANDOM = np.random.default_rng(0)
BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
TO_FLOW = (
    "iree-stablehlo-input-transformation-pipeline,iree-common-input-transformation-pipeline,"
    "iree-abi-transformation-pipeline,iree-global-optimization-transformation-pipeline,"
    "iree-dispatch-creation-pipeline,iree-flow-transformation-pipeline"
)
SOFTMAX = CASES / "beyond" / "newer-llvm-bufferize.mlir"


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def tool_output(*command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True)


@needs_iree
def test_a_stage_shows_the_tools_syntax_and_runs_with_its_lines_and_names():
    trace = wb.load(SOFTMAX).lower(f"cse,{BUFFERIZE}", opt=IREE_OPT)
    assert [each.changed for each in trace] == [False, False, True]
    stage, a, b = trace[2], floats(16, 32), floats(32, 24)
    assert "memref.alloc() alignment = 64" in stage.text
    np.testing.assert_allclose(stage.run(a, b).results[0], softmax(a @ b), atol=1e-5)
    lines = stage.text.split("\n")
    for op in next(stage.module.children()).children():
        assert op.name.removeprefix("func.") in lines[op.line - 1]
        assert all(f"{result.name} = " in lines[op.line - 1] for result in op.results)
    assert trace.check().verdict == "same"


@needs_iree
def test_our_own_passes_join_a_newer_tools_pipeline():
    pipeline = [BUFFERIZE, lambda module: None, "convert-linalg-to-loops"]
    trace, a, b = wb.load(SOFTMAX).lower(pipeline, opt=IREE_OPT), floats(16, 32), floats(32, 24)
    assert trace.failure is None
    np.testing.assert_allclose(trace[-1].run(a, b).results[0], softmax(a @ b), atol=1e-5)


@needs_iree
def test_what_mlir_22_does_not_know_does_not_stop_the_rest():
    flags = np.arange(200) % 3 == 0
    space = "memref<200xi1, #hal.descriptor_type<storage_buffer>>"
    program = wb.load(
        f"""util.func private @other(%b: !hal.buffer_view, %t: !util.list<?>) {{ util.return }}
        func.func @main(%m: {space}) attributes {{how = #iree_encoding.identity}} {{
          %c = arith.constant dense<{str(flags.tolist()).lower()}> : vector<200xi1>
          %z = arith.constant 0 : index
          vector.store %c, %m[%z] : {space}, vector<200xi1>
          return
        }}""",
        opt=IREE_OPT,
    )
    np.testing.assert_array_equal(program.run(np.zeros(200, bool)).args[0], flags)


@needs_iree
def test_a_tools_bytecode_is_read_by_that_tool():
    text = b"util.func @f(%a: i32) -> i32 { %r = arith.muli %a, %a : i32 util.return %r : i32 }"
    data = subprocess.check_output([IREE_OPT, "--emit-bytecode"], input=text)
    assert wb.load(data, opt=IREE_OPT).run(7).results[0] == 49
    with pytest.raises(wb.WorkbenchError, match="opt="):
        wb.load(data)


@needs_iree
def test_a_kernel_of_a_newer_release_runs():
    trace = wb.load("""gpu.module @m { gpu.func @k(%m: memref<4xindex>) kernel {
      %t = gpu.thread_id x
      %u = gpu.thread_id x
      gpu.barrier
      memref.store %t, %m[%u] : memref<4xindex>
      gpu.return } }""").lower("cse", opt=IREE_OPT)
    assert trace[1].run(np.zeros(4, np.int64), block=(4, 1, 1)).args[0].tolist() == [0, 1, 2, 3]


@needs_iree
def test_a_named_pipeline_is_recorded_from_one_run():
    named = "iree-flow-transformation-pipeline"
    program = wb.load(CASES / "beyond" / "iree-named-pipeline.mlir")
    trace = program.lower(f"{named},cse", opt=IREE_OPT)
    assert trace.failure is None
    assert [each.step for each in trace[1:]] == [str(step) for step in trace.steps]
    assert "iree-flow-outline-dispatch-regions" in [each.step for each in trace]
    assert (
        trace[-2].text.strip()
        == tool_output(IREE_OPT, f"--{named}", text=program.text).stdout.strip()
    )
    assert trace.pipeline == f"{named},cse"
    assert len(trace.edit(trace.pipeline)) == len(trace)


@needs_iree
def test_a_named_pipeline_that_fails_names_its_pass_and_keeps_the_stages_before():
    illegal = wb.load(
        "func.func @f(%a: tensor<i1>) -> tensor<i1> { %r = tosa.logical_not %a : (tensor<i1>) -> tensor<i1> \n return %r : tensor<i1> }"
    )
    trace = illegal.lower("cse,iree-flow-transformation-pipeline", opt=IREE_OPT)
    assert (len(trace), trace.failure.step) == (2, "iree-verify-input-legality")
    assert "illegal" in trace.failure.message


def scanned(x):
    return jax.lax.scan(lambda carry, row: (jnp.tanh(carry + row), carry), x[0], x)


def normalized(x):
    return ((x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5),)


@needs_iree
@pytest.mark.parametrize("model", [scanned, normalized])
def test_the_stages_of_a_jax_model_run_up_to_irees_flow(model):
    x = floats(4, 3)
    trace = wb.load(jax.jit(model).lower(x)).lower(TO_FLOW, opt=IREE_OPT)
    assert "flow.executable" in trace[-1].text
    for stage in [each for each in trace if each.changed][::-3]:
        for found, expected in zip(stage.run(x).results, model(x), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)


@needs_iree
def test_irees_own_sorts_scans_and_scatters_run():
    def model(x, at):
        rows, cells = x.at[at].multiply(x[:3]), x.at[at, at[::-1]].add(1.0)
        return jnp.argsort(x, 0), jnp.cumsum(x, 1), *jax.lax.top_k(x, 2), rows, cells, x[at]

    x, at = floats(4, 5).round(), np.array([2, 0, 2], np.int32)
    trace = wb.load(jax.jit(model).lower(x, at)).lower(TO_FLOW.partition(",")[0], opt=IREE_OPT)
    selecting = next(each for each in trace if "torch_index_select" in each.text)
    for name in ("sort", "scan", "topk", "scatter"):
        assert trace[-1].op_counts[f"iree_linalg_ext.{name}"]
    x += 0  # IREE's top-k does not tell 0 from -0
    for stage in (selecting, trace[-1]):
        for found, expected in zip(stage.run(x, at).results, model(jnp.array(x), at), strict=True):
            np.testing.assert_array_equal(found, expected)
    assert [fault.kind for fault in trace[-1].run(x, at + 9).faults] == ["out-of-bounds"]


@cache
def iree_log(*flags):
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    flags = ("--mlir-disable-threading", *flags)
    command = [IREE_COMPILE, "-", *target, "--compile-to=hal", "--mlir-print-ir-after-all", *flags]
    return tool_output(*command, text=SOFTMAX.read_text()).stderr


@needs_iree
def test_a_log_of_iree_compile_shows_what_module_scope_does():
    def executables(stage):
        """A pass that runs others may change the rest before any dump shows it."""
        text = without_aliases(stage.text)
        return text[text.find(".executable ") : text.find("util.func")]

    scoped = wb.load(iree_log("--mlir-print-ir-module-scope"))
    trace = wb.load(iree_log())
    assert [each.step for each in trace] == [each.step for each in scoped]
    assert [executables(each) for each in trace] == [executables(each) for each in scoped]
    assert any(each.text.count("hal.executable private") == 2 for each in trace)


@needs_iree
def test_a_logs_stages_run_through_the_tool_and_point_to_it_without():
    def first_with_dispatches(trace):
        return next(each for each in trace if "flow.executable" in each.text)

    a, b = floats(16, 32), floats(32, 24)
    stage = first_with_dispatches(wb.load(iree_log(), opt=IREE_OPT))
    assert stage.op_counts["flow.dispatch"] == 2
    np.testing.assert_allclose(stage.run(a, b).results[0], softmax(a @ b), atol=1e-5)
    with pytest.raises(wb.WorkbenchError, match="opt="):
        first_with_dispatches(wb.load(iree_log())).run(a, b)


@needs_iree
def test_a_tool_without_a_debug_log_says_so():
    assert "--debug-only" in repr(wb.load(SOFTMAX).lower("canonicalize", opt=IREE_OPT).why())


@needs_torch_mlir
@pytest.mark.parametrize("backend", ["linalg-on-tensors", "stablehlo"])
def test_torch_runs_once_it_is_lowered(backend):
    tensor = "!torch.vtensor<[4,4],f32>"
    program = wb.load(
        f"""func.func @forward(%x: {tensor}) -> {tensor} {{
          %0 = torch.aten.mm %x, %x : {tensor}, {tensor} -> {tensor}
          %1 = torch.aten.relu %0 : {tensor} -> {tensor}
          return %1 : {tensor}
        }}""",
        opt=TORCH_MLIR_OPT,
    )
    trace, x = program.lower(f"torch-backend-to-{backend}-backend-pipeline"), floats(4, 4)
    assert trace[0].op_counts["torch.aten.mm"] == 1
    assert "canonicalize" in [each.step for each in trace]
    for stage in trace[-4:]:
        np.testing.assert_allclose(stage.run(x).results[0], np.maximum(x @ x, 0), atol=1e-5)


@needs_torch_mlir
def test_torchs_scans_sorts_and_scatters_run():
    tensor, at = "!torch.vtensor<[3,4],f32>", "!torch.vtensor<[3,4],si64>"
    program = wb.load(
        f"""func.func @forward(%x: {tensor}) -> {tensor} {{
          %none = torch.constant.none
          %no = torch.constant.bool false
          %one = torch.constant.int 1
          %s, %i = torch.aten.sort %x, %one, %no : {tensor}, !torch.int, !torch.bool -> {tensor}, {at}
          %c = torch.aten.cumsum %s, %one, %none : {tensor}, !torch.int, !torch.none -> {tensor}
          %r = torch.aten.scatter.src %x, %one, %i, %c : {tensor}, !torch.int, {at}, {tensor} -> {tensor}
          return %r : {tensor}
        }}""",
        opt=TORCH_MLIR_OPT,
    )
    x, expected = floats(3, 4), np.empty((3, 4))
    np.put_along_axis(expected, x.argsort(1), np.sort(x, 1).cumsum(1), 1)
    stage = program.lower("torch-backend-to-linalg-on-tensors-backend-pipeline")[-1]
    np.testing.assert_allclose(stage.run(x).results[0], expected, atol=1e-5)
