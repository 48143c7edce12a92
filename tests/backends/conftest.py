import os

import pytest

from tests.backends.devices import simulate_gpu, skip_without_gpu
from workbench.runs.request import Unsupported


@pytest.fixture(params=["cpu", "nvvm", "gpu"])
def on(request, monkeypatch):
    """Each back end. For `nvvm`, the interpreter stands in for the GPU and runs the NVVM stage."""
    if request.param == "nvvm":
        simulate_gpu(monkeypatch)
    elif request.param == "gpu":
        skip_without_gpu()
    return "cpu" if request.param == "cpu" else "gpu"


@pytest.fixture
def simulated_gpu(monkeypatch):
    simulate_gpu(monkeypatch)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """An emulator of the driver need not know every instruction."""
    try:
        return (yield)
    except Unsupported as error:
        if os.environ.get("WORKBENCH_GPU_IS_EMULATED") and "NOT_SUPPORTED" in str(error):
            pytest.skip("the emulator lacks an instruction")
        raise
