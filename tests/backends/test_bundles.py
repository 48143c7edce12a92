import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

import workbench as wb
from tests.backends.devices import skip_without_gpu
from tests.backends.programs import PROGRAMS
from workbench.backends.launcher import archive, cuda, ptx
from workbench.backends.launcher.main import launch, main
from workbench.runs.request import Unsupported

SAMPLES = Path(__file__).parent / "samples"


def saved(name, folder):
    case = PROGRAMS[name]()
    return case, case.program().save_bundle(folder / "run.zip", *case.args, **case.options)


@pytest.mark.parametrize("name", ["first_example", "strided_and_dynamic_arguments", "tensor_ops"])
def test_a_kernel_travels_and_its_result_loads_by_itself(name, simulated_gpu, tmp_path):
    case, bundle = saved(name, tmp_path)
    run = wb.load_run(launch(bundle)[0])
    case.check(run)
    assert (run.backend, run.facts["device"]) == ("gpu", "the interpreter")


@pytest.mark.parametrize(
    "name", ["host_code_around_launches", "externals_without_launches", "two_launches_that_print"]
)
def test_host_code_is_replayed_around_the_launches(name, simulated_gpu, tmp_path):
    case, bundle = saved(name, tmp_path)
    result, _ = launch(bundle)
    case.check(case.program().load_run(result, **case.options))
    with pytest.raises(wb.WorkbenchError, match=r"program\.load_run"):
        wb.load_run(result)
    with pytest.raises(wb.WorkbenchError, match="another program"):
        wb.example("scattered-load").load_run(result)


def test_a_replay_that_strays_from_the_recording_is_refused(simulated_gpu, tmp_path):
    case, bundle = saved("host_code_around_launches", tmp_path)
    with pytest.raises(Unsupported, match="is not the one in"):
        case.program().load_run(launch(bundle)[0], externals={"observe": lambda _: 3.0})


def test_the_values_that_are_loaded_are_the_device_s(simulated_gpu, tmp_path):
    case, bundle = saved("externals_without_launches", tmp_path)
    path, result = launch(bundle)
    for data in result.content["launches"][0]["buffers"].values():
        data[:] = 0
    archive.write(path, result)
    assert not case.program().load_run(path, **case.options).results[0].any()


def test_the_launcher_inside_a_bundle_needs_neither_mlir_nor_the_workbench(tmp_path):
    _, bundle = saved("first_example", tmp_path)
    without = "import sys, runpy; sys.modules.update(mlir=None, workbench=None, cuda=None); sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", without, bundle], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "NVIDIA's cuda-bindings package is not installed (pip install cuda-bindings).\n",
    )


def test_a_stored_version_1_result_loads():
    run = wb.load_run(SAMPLES / "version-1.result.zip")
    PROGRAMS["transpose_through_shared_memory"]().check(run)


def test_a_stored_version_1_result_with_host_code_loads():
    case = PROGRAMS["two_launches_that_print"]()
    case.check(case.program().load_run(SAMPLES / "version-1-host.result.zip"))


def test_a_stored_version_1_bundle_reads():
    content = archive.read(SAMPLES / "version-1.zip", "bundle").content
    (given,) = content["launches"][0]["inputs"].values()
    assert ".entry" in content["ptx"]
    np.testing.assert_array_equal(given.view(np.float16), np.arange(256))


def test_a_stored_version_1_bundle_runs(tmp_path):
    skip_without_gpu()
    assert main([str(SAMPLES / "version-1.zip"), str(tmp_path / "result.zip")]) == 0
    PROGRAMS["transpose_through_shared_memory"]().check(wb.load_run(tmp_path / "result.zip"))


def rewritten(path, change, sample="version-1.result.zip"):
    with (
        zipfile.ZipFile(SAMPLES / sample) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    return path


def test_clear_refusals(tmp_path):
    newer = rewritten(tmp_path / "newer.zip", lambda manifest: manifest.update(version=2))
    objects = rewritten(
        tmp_path / "objects.zip",
        lambda m: m["content"]["launches"][0]["log"].update(dtype="object"),
    )
    reasons = {
        newer: "format version 2",
        objects: "arrays of object",
        SAMPLES / "version-1.zip": "is a bundle, and a result",
        tmp_path / "absent": "cannot be read",
    }
    for path, reason in reasons.items():
        with pytest.raises(wb.WorkbenchError, match=reason):
            wb.load_run(path)


def damaged(path, sample):
    """Writes the sample to `path` with another fault each time, in its bytes or its manifest."""
    chance, whole = random.Random(0), (SAMPLES / sample).read_bytes()

    def spoil(node):
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and chance.random() < 0.85:
            return spoil(node[key])
        node[key] = chance.choice([None, -1, 2**70, 2**33, "", "x", [], {}, [[]], 1.5, True])

    for attempt in range(400):
        if attempt % 4:
            rewritten(path, spoil, sample)
        else:
            at = chance.randrange(len(whole))
            path.write_bytes(
                whole[:at] + chance.randbytes(2) + whole[at + chance.choice([2, 9, len(whole)]) :]
            )
        yield path


def test_a_damaged_result_loads_or_is_refused(tmp_path):
    refused = 0
    for path in damaged(tmp_path / "damaged.zip", "version-1.result.zip"):
        try:
            repr(wb.load_run(path))
        except wb.WorkbenchError:
            refused += 1
    assert 100 < refused < 400


class IdleDevice(cuda.Device):
    """Its driver accepts every call, and does nothing."""

    def __init__(self):
        self.driver, self._device, self.description = MagicMock(), 0, "nothing"

    def call(self, name, *arguments):
        return 0

    def wait(self, event, timeout):
        pass


def test_a_damaged_bundle_is_launched_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(ptx, "Device", IdleDevice)
    bundles = damaged(tmp_path / "damaged.zip", "version-1.zip")
    statuses = [main([str(path)]) for path in bundles]
    assert statuses.count(0) > 20 and statuses.count(2) > 100


@pytest.mark.parametrize("blocks", [-1, 2**70])
def test_a_bundle_with_an_impossible_grid_is_refused(blocks, tmp_path, monkeypatch):
    monkeypatch.setattr(ptx, "Device", IdleDevice)
    path = rewritten(
        tmp_path / "run.zip",
        lambda manifest: manifest["content"]["launches"][0].update(blocks=blocks),
        "version-1.zip",
    )
    with pytest.raises(archive.BadArchive, match="workgroups"):
        launch(path)
