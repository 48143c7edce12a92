"""Kernels, files and logs load, and Triton's passes run on them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.tools.tensor_descriptor import TensorDescriptor

import workbench as wb
from tests.support import ROOT
from tests.triton.kernels import add_kernel, compiled, matmul, normal, vector_add
from workbench.cli import main


def compile_for_real():
    types = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(add_kernel, types, {"BLOCK": 128})
    return triton.compile(source, target=GPUTarget("cuda", 90, 32))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Triton's cache and log of one compilation."""
    folder = tmp_path_factory.mktemp("triton")
    script = f"from tests.triton.{Path(__file__).stem} import *; compile_for_real()"
    settings = {"MLIR_ENABLE_DUMP": "1", "TRITON_CACHE_DIR": str(folder)}
    with (folder / "add.log").open("w") as log:
        subprocess.run(
            [sys.executable, "-c", script],
            cwd=ROOT,
            env=os.environ | settings,
            stderr=log,
            check=True,
        )
    return folder


def assert_adds(program):
    x, y = normal(300), normal(300, seed=1)
    assert np.array_equal(program.run(x, y, np.zeros_like(x), 300, grid=(3, 1, 1)).args[2], x + y)


@pytest.mark.parametrize("suffix", ["ttir", "ttgir"])
def test_a_file_runs_leads_back_to_python_and_is_checked_under_the_rest_of_the_pipeline(
    folder, suffix, capsys
):
    (path,) = folder.glob(f"*/*.{suffix}")
    program = wb.load(path)
    assert "loc(" in path.read_text() and "loc(" not in program.text
    assert_adds(program)
    assert "tl.store(out + at" in str(program.lower()[-1].origins("tt.store"))
    assert main(["check", str(path), "--effort", "0"]) == 0
    assert "convert-scf-to-cf" in capsys.readouterr().out


def test_a_compiled_kernel_loads_and_its_ttir_lowers_to_the_same(folder, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(folder))
    kernel = compile_for_real()
    assert_adds(wb.load(kernel))
    lowered = wb.load(kernel.asm["ttir"]).lower("triton{target=cuda:90}")
    assert wb.load(kernel).text in [stage.text for stage in lowered]


def test_a_log_is_checked_up_to_llvm_and_a_wrong_dump_in_it_is_blamed(folder):
    log = (folder / "add.log").read_text()
    trace = wb.load(log)
    steps = [stage.step for stage in trace]
    llvm = steps.index("convert-triton-gpu-to-llvm")
    assert set(trace.check(effort=0).marks[:llvm]) == {"same"}
    # Each dump is what the pass in its header was given.
    before, header, after = log.partition("tritongpu-F32DotTC")
    wrong = wb.load(before + header + after.replace("arith.addf", "arith.subf"))
    assert steps[wrong.check(effort=0).first_bad] == "tritongpu-coalesce"


def test_named_passes_take_their_options_and_a_wrong_one_is_named():
    program = wb.load(compiled(matmul, "cuda:80")[8].text)
    first = "convert-triton-to-tritongpu{target=hip:gfx942 num-warps=2}"
    text = program.lower(f"{first},tritonamdgpu-accelerate-matmul")[-1].text
    assert '"ttg.num-warps" = 2' in text and "#ttg.amd_mfma" in text
    assert "tt.load" in program.lower("tritongpu-coalesce").failure.message
    for pipeline, said in {
        "tritongpu-coalese": "Did you mean tritongpu-coalesce",
        "cse{out=x}": "cannot take `out=x`",
        "triton{target=vulkan}": "cuda:80",
    }.items():
        with pytest.raises(wb.WorkbenchError, match=said):
            program.lower(pipeline)


def test_an_edited_pipeline_keeps_the_target_and_the_call():
    trace = compiled(matmul, "cuda:90")
    last = trace.edit(trace.pipeline.replace("tritongpu-pipeline,", ""))[-1]
    assert "async_copy" in trace[-1].text and "async_copy" not in last.text
    assert "ttng.warp_group_dot" in last.text
    matmul().assert_right(last)


def test_an_error_in_a_file_names_its_line():
    text = compiled(vector_add, "cuda:80")[1].text.replace("arith.addf", "arith.addi")
    line = text[: text.index("arith.addi %", text.rindex("tt.load"))].count("\n") + 1
    with pytest.raises(wb.WorkbenchError, match=f"bad.ttir:{line}: Triton cannot read"):
        wb.load(text, name="bad.ttir")


@triton.autotune([triton.Config({"BLOCK": 64}, num_warps=2), triton.Config({"BLOCK": 32})], ["n"])
@triton.heuristics({"HAS_BIAS": lambda args: args["bias"] is not None})
@triton.jit
def tuned_kernel(out, x, stride, bias, n, BLOCK: tl.constexpr, HAS_BIAS: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at * stride, mask=at < n)
    if HAS_BIAS:
        values += tl.load(bias)
    tl.store(out + at, values, mask=at < n)


def test_a_tuned_kernel_takes_its_first_configuration_and_a_strided_view():
    x, out = normal(100, 3)[:, 1], np.zeros(100, np.float32)
    trace = wb.triton(tuned_kernel, out, x, 3, None, 100, grid=lambda m: (-(-100 // m["BLOCK"]),))
    assert '"ttg.num-warps" = 2' in trace[-1].text
    assert np.array_equal(trace[-1].run().args[0], x) and not out.any()


def test_two_views_of_one_array_are_one_buffer_and_an_array_may_be_empty():
    x = normal(8)
    run = wb.triton(add_kernel, x, x, x.view(), 8, BLOCK=8)[0].run()
    assert np.array_equal(run.args[0], 2 * x)
    assert not wb.triton(add_kernel, x[:0], x[:0], x[:0], 0, BLOCK=8)[0].run().faults


@triton.jit
def copying_kernel(source, target):
    target.store([tl.program_id(0) * 16, 0], 2 * source.load([tl.program_id(0) * 16, 0]))


class HostTensor(np.ndarray):
    """Stands in for a tensor of torch."""

    is_cpu = True

    def detach(self):
        return self

    def data_ptr(self):
        return 0


@pytest.mark.parametrize("target", ["cuda:80", "cuda:90"])
def test_descriptors_from_the_host_are_passed_in_parts(target):
    x = normal(40, 32)
    pair = [TensorDescriptor(a.view(HostTensor), [40, 32], [32, 1], [16, 32]) for a in (x, 0 * x)]
    run = wb.triton(copying_kernel, *pair, grid=3, target=target)[-1].run()
    assert np.array_equal([each for each in run.args if np.ndim(each)][1], 2 * x)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda x: wb.triton(print, x), "not a @triton.jit function"),
        (lambda x: wb.triton(add_kernel, x, x, x, 5), "missing a required argument: 'BLOCK'"),
        (lambda x: wb.triton(add_kernel, x, x, x, 5, BLOCK=5), "must be a power of 2"),
        (lambda x: wb.triton(add_kernel, x, x, x, 1, BLOCK=8)[0].run(x, x, x, 5), "built into"),
    ],
)
def test_a_bad_call_says_what_is_wrong(call, said):
    with pytest.raises(wb.WorkbenchError, match=said):
        call(normal(8))


def test_a_log_of_several_compilations_gives_a_trace_for_each(folder, tmp_path):
    adds = (folder / "add.log").read_text()
    cut_short = adds[: adds.index("// -----// IR Dump Before TritonGPUCoalesce")]
    (path := tmp_path / "tuned.log").write_text(cut_short + adds + adds.replace("addf", "subf"))
    short, whole, subtracting = loaded = wb.load(path)
    assert short[-1].step == "triton-loop-unroll" and len(whole) == len(wb.load(adds))
    assert_adds(whole[12])
    assert "arith.subf" in subtracting[0].text
    with pytest.raises(wb.WorkbenchError, match=r"3 compilations \(add_kernel, "):
        loaded.check()
    assert main(["check", str(path), "--part", "0", "--effort", "0"]) == 0
