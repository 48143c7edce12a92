import signal
from importlib.util import find_spec

import pytest
from xdist.scheduler import LoadScopeScheduling

# A shell starts background jobs with SIGINT ignored, and some tests interrupt themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The lesson and the page on Triton need that optional extra."""
    for item in () if find_spec("triton") else items:
        if "-triton.ipynb" in item.nodeid or "[triton.md]" in item.nodeid:
            item.add_marker(pytest.mark.skip("Triton is not installed"))


class _OneBrowser(LoadScopeScheduling):
    """Gives all browser tests to one process, so that they share a JupyterLab."""

    def _split_scope(self, nodeid):
        return "browser" if nodeid.startswith("tests/browser/") else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _OneBrowser(config, log) if config.getvalue("dist") == "loadscope" else None
