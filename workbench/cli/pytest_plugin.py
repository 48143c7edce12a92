"""With `pytest --mlir`, each program of each `.mlir` file is a test, as in `workbench check`.

pytest loads this wherever the workbench is installed, so it imports the rest only when asked.
"""

import argparse
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from workbench.cli.suite import SuiteCase


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("MLIR Workbench")
    group.addoption(
        "--mlir", action="store_true", help="check that passes keep the answers of .mlir files"
    )
    group.addoption(
        "--mlir-options",
        metavar="FLAGS",
        help="flags of `workbench check`, as in --mlir-options='-p cse'; implies --mlir",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "MlirFile | None":
    asked = parent.config.option
    if not asked.mlir and asked.mlir_options is None:
        return None
    from workbench.cli.suite import SUFFIXES

    return MlirFile.from_parent(parent, path=file_path) if file_path.suffix in SUFFIXES else None


class MlirFile(pytest.File):
    @cached_property
    def options(self) -> argparse.Namespace:
        from workbench.cli import parse_arguments

        flags = shlex.split(self.config.option.mlir_options or "")
        return parse_arguments(["check", str(self.path), *flags])

    def collect(self) -> Iterator["MlirTest"]:
        from workbench.cli.suite import cases_in

        for case in cases_in(str(self.path), self.options):
            name = "check" if case.part is None else f"check[{case.part}]"
            yield MlirTest.from_parent(self, name=name, case=case, options=self.options)


class MlirTest(pytest.Item):
    def __init__(self, *, case: "SuiteCase", options: argparse.Namespace, **node: Any) -> None:
        super().__init__(**node)
        self._case, self._options = case, options

    def runtest(self) -> None:
        from workbench.cli.suite import check_case
        from workbench.cli.suite_report import JUNIT_TAGS

        result = check_case(self._case, self._options)
        if JUNIT_TAGS.get(result.outcome) == "skipped":
            raise pytest.skip.Exception(result.summary, _use_item_location=True)
        if result.outcome != "same":
            pytest.fail(result.text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}::{self.name}"
