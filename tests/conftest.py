import signal

import pytest
from xdist.scheduler import LoadScopeScheduling

# A shell starts background jobs with SIGINT ignored, and some tests interrupt themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)


class _OneBrowser(LoadScopeScheduling):
    """Gives all browser tests to one process, so that they share a JupyterLab."""

    def _split_scope(self, nodeid):
        return "browser" if nodeid.startswith("tests/browser/") else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _OneBrowser(config, log) if config.getvalue("dist") == "loadscope" else None
