"""Input past each limit, tried in a process whose memory and time are capped."""

import io
import multiprocessing
import os
import re
import resource
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import workbench as wb
from workbench.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")

CAP_BYTES, CAP_SECONDS = 3 * 2**30, 60
SPLAT = "vector<1000000x1000000xf32>"
KERNEL = "gpu.module @k { gpu.func @f() kernel { gpu.return } }"
LEVELS = range(40)


def main_of(body, result=""):
    return f"func.func @main() {result} {{\n{body}\n}}"


UNLOADABLE = {
    "deep regions": ("module {\n" * 100_000 + "}" * 100_000, "NESTING_DEPTH"),
    "doubling aliases": (
        "#a0 = [1]\n"
        + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in LEVELS)
        + "func.func @main() attributes {a.b = #a40} { return }",
        "FILE_BYTES",
    ),
    "deep aliases": (
        "#a0 = [1]\n"
        + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(5000))
        + "func.func @main() attributes {a.b = #a5000} { return }",
        "nested too deep",
    ),
    "deep affine sum": (
        "func.func @main() attributes {a.b = affine_map<(d0) -> ("
        + " + ".join(f"d0 mod {n}" for n in range(2, 3000))
        + ")>} { return }",
        "nested too deep",
    ),
}
UNRUNNABLE = {
    "splat": (
        main_of(f"%c = arith.constant dense<1.0> : {SPLAT}\nreturn %c : {SPLAT}", f"-> {SPLAT}"),
        {},
        r"4 GiB.*workbench\.limits\.ALLOCATION_BYTES",
    ),
    "fused splat": (
        main_of(
            f"%c = arith.constant 1.0 : f32\n%v = vector.broadcast %c : f32 to {SPLAT}\n"
            f"%r = vector.multi_reduction <add>, %v, %c [0, 1] : {SPLAT} to f32\nreturn %r : f32",
            "-> f32",
        ),
        {},
        r"line 4: .*4 GiB.*workbench\.limits\.ALLOCATION_BYTES",
    ),
    "allocation": (
        main_of(
            "%n = arith.constant 1000000 : index\n%m = memref.alloc(%n, %n) : memref<?x?xf32>\n"
            "return %m : memref<?x?xf32>",
            "-> memref<?x?xf32>",
        ),
        {},
        r"4 GiB.*workbench\.limits\.ALLOCATION_BYTES",
    ),
    "argument": ("func.func @main(%m: memref<1000000x1000000xf32>) { return }", {}, "4 GiB"),
    "grid": (KERNEL, {"grid": (1000, 1000, 1000)}, "1,000,000,000 workgroups"),
    "launch": (
        f"module attributes {{gpu.container_module}} {{ {KERNEL}\n"
        + main_of(
            "%n = arith.constant 1000 : index\n%one = arith.constant 1 : index\n"
            "gpu.launch_func @k::@f blocks in (%n, %n, %n) threads in (%one, %one, %one)\nreturn"
        )
        + "}",
        {},
        r"16,777,216.*workbench\.limits\.WORKGROUPS",
    ),
    "endless loop": (
        main_of("cf.br ^again\n^again:\ncf.br ^again"),
        {"timeout": 0.2},
        "after 0.2 s",
    ),
    "endless output": (
        main_of(f'cf.br ^again\n^again:\nvector.print str "{"ha" * 50_000}"\ncf.br ^again'),
        {},
        "printed more than",
    ),
}
DOUBLING_CALLS = (
    "func.func private @f0()\n"
    + "".join(
        f"func.func private @f{n + 1}() {{ call @f{n}() : () -> ()\ncall @f{n}() : () -> ()\nreturn }}\n"
        for n in LEVELS
    )
    + main_of("call @f40() : () -> ()\nreturn")
)


def cap_memory():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves address space
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    wb.limits.FILE_BYTES = 16 * 2**20  # reached sooner


@pytest.fixture(scope="module")
def capped():
    with multiprocessing.get_context("spawn").Pool(1, cap_memory) as pool:
        yield lambda function, *args: pool.apply_async(function, args).get(CAP_SECONDS)


def run_in_python(path, options):
    try:
        return str(wb.load(path).run(**options).faults)
    except wb.WorkbenchError as refusal:
        return refusal.message


def run_as_command(path, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as complaint:
        assert main(["run", str(path), *flags]) in (1, 2)
    return complaint.getvalue()


either_way = pytest.mark.parametrize("run", [run_in_python, run_as_command])


@either_way
@pytest.mark.parametrize("case", UNLOADABLE)
def test_ir_too_deep_or_too_long_to_print(capped, run, case, tmp_path):
    text, cause = UNLOADABLE[case]
    (path := tmp_path / "in.mlir").write_text(text)
    assert cause in capped(run, path, {})


@either_way
def test_a_huge_file_and_an_endless_one(capped, run, tmp_path):
    with (tmp_path / "huge.mlir").open("wb") as file:
        file.truncate(2**40)
    assert "huge.mlir is larger than 16 MiB" in capped(run, tmp_path / "huge.mlir", {})
    assert "larger than 16 MiB" in capped(run, Path("/dev/zero"), {})


def run_endless_input():
    with Path("/dev/zero").open() as sys.stdin:
        return run_as_command("-", {})


def test_endless_standard_input(capped):
    assert "<stdin> is larger than 16 MiB" in capped(run_endless_input)


@either_way
@pytest.mark.parametrize("on", ["interpreter", "cpu"])
@pytest.mark.parametrize("case", UNRUNNABLE)
def test_a_run_too_large_or_too_long(capped, run, on, case, tmp_path):
    text, options, cause = UNRUNNABLE[case]
    (path := tmp_path / "in.mlir").write_text(text)
    assert re.search(cause, capped(run, path, {"on": on, **options}))


@either_way
def test_a_tensor_too_large_for_xla(capped, run, tmp_path):
    pytest.importorskip("jaxlib")
    tensor = SPLAT.replace("vector", "tensor")
    (path := tmp_path / "in.mlir").write_text(
        main_of(f"%v = stablehlo.iota dim = 0 : {tensor}\nreturn %v : {tensor}", f"-> {tensor}")
    )
    refusal = capped(run, path, {"on": "cpu"})
    assert re.search(r"line 3: .*4 GiB.*workbench\.limits\.ALLOCATION_BYTES", refusal)


def failure_of(text, pipeline, timeout=None):
    trace = wb.load(text).lower(["symbol-dce", pipeline], timeout=timeout)
    assert len(trace) == 2 and "@main" in trace[1].text
    return trace.failure.message


def test_an_exponential_pass_is_stopped_in_time(capped):
    assert "inline was stopped after 0.5 s" in capped(failure_of, DOUBLING_CALLS, "inline", 0.5)


def test_a_pass_that_wants_all_memory(capped):
    steps = "vector<2000000000xindex>"
    text = main_of(f"%v = vector.step : {steps}\nreturn %v : {steps}", f"-> {steps}")
    assert "ran out of memory" in capped(failure_of, text, "convert-vector-to-llvm")


def prints_for_ever(module):
    while True:
        print("ha" * 10_000)


def test_a_pass_that_prints_for_ever(capped):
    assert "printing over 16 MiB" in capped(failure_of, main_of("return"), prints_for_ever)
