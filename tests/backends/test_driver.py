"""The launcher through NVIDIA's own bindings, with a stub in place of the driver."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import workbench as wb
from tests.backends.programs import PROGRAMS
from tests.benchmarks.bench_backends import scaled_first_example
from tests.gpu_proof.proof import pack, verify
from tests.gpu_proof.trials import against_numpy
from workbench.backends import compiled, nvptx
from workbench.backends.launcher.main import main
from workbench.ir.native.worker import end_workers
from workbench.runs.request import Unsupported

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
)
OUT_OF_MEMORY, NOT_READY, ILLEGAL_ADDRESS = 2, 600, 700


@pytest.fixture(scope="module", autouse=True)
def stub_driver(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("driver"), Path(__file__).with_name("driver_stub.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcuda.so.1"], check=True)

    def start_afresh():
        end_workers()
        nvptx.gpu_name.cache_clear()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(folder))
        start_afresh()
        yield
    start_afresh()


def ending_in(error, **options):
    case = PROGRAMS["first_example"]()
    case.args[0].view(np.uint16)[0, 0, 0] = error
    return case.program().run(*case.args, on="gpu", **case.options, **options)


def assert_a_run_works():
    case = PROGRAMS["first_example"]()
    run = case.program().run(*case.args, on="gpu", **case.options)
    case.check(run)
    assert run.facts["device"] == "Stub (sm_90)"
    assert run.facts["kernel_seconds"] > 0


@pytest.mark.parametrize(("error", "kind"), [(ILLEGAL_ADDRESS, "crash"), (NOT_READY, "timeout")])
def test_the_next_run_works_after_a_kernel_spoils_its_context(error, kind):
    assert [fault.kind for fault in ending_in(error, timeout=0.1).faults] == [kind]
    assert_a_run_works()


def test_a_full_gpu_is_no_fault_of_the_program():
    with pytest.raises(Unsupported, match=r"^The kernel cannot run on this GPU.*OUT_OF_MEMORY"):
        ending_in(OUT_OF_MEMORY)


@pytest.fixture
def driver_setting(monkeypatch):
    def set_(name, value):
        monkeypatch.setenv(name, str(value))
        end_workers()

    yield set_
    end_workers()


def test_a_driver_that_cannot_time_a_kernel_still_gives_its_result(driver_setting):
    driver_setting("STUB_LACKS", "cuEventElapsedTime")
    assert_a_run_works()


def test_no_process_keeps_the_context_after_a_run(driver_setting, tmp_path):
    driver_setting("STUB_CONTEXTS", tmp_path / "owners")
    assert_a_run_works()
    (owner,) = (tmp_path / "owners").read_text().split()
    assert not psutil.pid_exists(int(owner))


def test_ptx_that_does_not_assemble_is_our_bug_and_shows_the_log(monkeypatch):
    monkeypatch.setattr(compiled, "OLDEST", "sm_90")
    with pytest.raises(Unsupported, match=r"(?s)bug in the workbench.*line 5; error : Unknown"):
        assert_a_run_works()


def test_a_result_never_replaces_its_bundle(tmp_path):
    bundle = wb.example("scattered-load").save_bundle(tmp_path / "run.zip")
    before = bundle.read_bytes()
    (tmp_path / "run.result.zip").symlink_to(bundle)
    assert main([str(bundle)]) == 2
    assert bundle.read_bytes() == before


def test_a_bundle_needs_only_numpy_and_the_bindings(tmp_path):
    case = PROGRAMS["first_example"]()
    bundle = case.program().save_bundle(tmp_path / "run.zip", *case.args, **case.options)
    without = "import sys, runpy; sys.modules.update(mlir=None, workbench=None, ml_dtypes=None); sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    subprocess.run([sys.executable, "-c", without, bundle], check=True)
    case.check(wb.load_run(tmp_path / "run.result.zip"))


def test_a_packed_proof_runs_elsewhere_and_is_verified_here(tmp_path):
    right, wrong, unpacked = (against_numpy("first_example") for _ in range(3))
    wrong.name, wrong.args, unpacked.name = "wrong", [2 * wrong.args[0], wrong.args[1]], "unpacked"
    kernels = {"vector": scaled_first_example("vector", workgroups=16)}
    pack(tmp_path / "proof.zip", [right, wrong], kernels)
    subprocess.run([sys.executable, "-I", tmp_path / "proof.zip"], check=True)
    results = tmp_path / "proof.results.zip"
    assert verify(results, [right, wrong, unpacked], ["untimed"]) == [
        "wrong",
        "unpacked",
        "untimed",
    ]
    assert (
        min(json.loads(zipfile.Path(results, "summary.json").read_text())["seconds"]["vector"]) > 0
    )
