"""Runs the interpreter's tests both ways: with its fast paths, and then without them."""

from collections import Counter

import pytest

from workbench import limits
from workbench.interpreter.fast import hot_loops
from workbench.interpreter.fast.wasm.runner import HandOver


class Switch:
    """Stands for `True`, and notes whether a fast path asked."""

    was_asked = False

    def __bool__(self):
        self.was_asked = True
        return True


@pytest.fixture
def eager(monkeypatch):
    """Compiles every loop, however short."""
    monkeypatch.setattr(hot_loops, "HOT_STEPS", 0)
    monkeypatch.setattr(hot_loops, "STEPS_PER_OP", 0)


@pytest.fixture
def hand_overs(monkeypatch):
    """Counts how often compiled loops run each op's plain meaning."""
    counts, link = Counter(), HandOver.link

    def link_and_count(self, runner):
        run = link(self, runner)
        return lambda: counts.update([self.op.name]) or run()

    monkeypatch.setattr(HandOver, "link", link_and_count)
    return counts


def pytest_configure(config):
    config.addinivalue_line("markers", "fast_paths_only: too large to run without the fast paths")


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test in which no fast path was taken would only do the same again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "FAST_PATHS", switch := Switch())
        result = yield
        if switch.was_asked and not pyfuncitem.get_closest_marker("fast_paths_only"):
            patch.setattr(limits, "FAST_PATHS", False)
            names = pyfuncitem._fixtureinfo.argnames
            pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names})
    return result
