import pytest

from tests.browser.lab import chromium, opened_lab, watched_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def running_lab(browser, tmp_path_factory):
    with opened_lab(browser, tmp_path_factory.mktemp("lab")) as opened:
        yield opened


@pytest.fixture
def lab(running_lab):
    """JupyterLab, shared between tests. Any JavaScript error fails the test."""
    running_lab.page.errors.clear()
    yield running_lab
    assert running_lab.page.errors == []


@pytest.fixture
def page(browser):
    """An empty tab, for offline pages. Any JavaScript error fails the test."""
    opened = watched_page(browser)
    yield opened
    opened.close()
    assert opened.errors == []
