import pytest

from tests.backends.devices import simulate_gpu, skip_without_gpu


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
