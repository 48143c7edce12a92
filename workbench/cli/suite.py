"""Checks every program of many files and folders, on all cores."""

import argparse
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import Answer
from workbench.cli.verdict import check_program
from workbench.errors import WorkbenchError
from workbench.ir.cleaning import parts_of, plain_spaces
from workbench.ir.files import decoded, read_path
from workbench.ir.native.worker import Job, Pool, private_pool
from workbench.user_files import input_paths, protect_input

SUFFIXES = (".mlir", ".mlirbc", ".ttir", ".ttgir")
_PLACE = re.compile(r"^(unknown: )?(stage \d+ could not run: )?|\S+:\d+(:\d+)?: |line \d+: ")
_PARTICULARS = re.compile(r"[%@][\w#.$-]+|\b\w+<.*>|(?<![\w.-])(?<!MLIR than )-?\d[\w.×]*")


@dataclass(frozen=True)
class SuiteCase:
    """One program of a suite."""

    file: str
    part: int | None = None
    """Its index, if the file holds several."""

    @property
    def name(self) -> str:
        return self.file if self.part is None else f"{self.file}[{self.part}]"


@dataclass(frozen=True)
class CaseResult:
    case: SuiteCase
    outcome: str
    """A key of `verdict.STATUS_OF_OUTCOME`."""
    summary: str
    text: str
    """All that `workbench check` would say of it alone."""
    facts: dict[str, Any]
    seconds: float

    @property
    def cause(self) -> str:
        """What went wrong, without what is particular to this program, so that others share it."""
        if self.outcome == "same":
            return ""
        if self.outcome == "differs":
            blamed = [self.facts["stages"][index] for index in self.facts["suspects"]]
            passes = " or ".join((each["step"] or "the input").partition("{")[0] for each in blamed)
            pattern = f" ({self.facts['rewrite']})" if self.facts.get("rewrite") else ""
            effect = "adds a fault" if blamed[-1]["mark"] == "faulted" else "changes the answer"
            return f"{passes}{pattern} {effect}"
        first_line = self.summary.partition("\n")[0]
        for name in (self.case.file, Path(self.case.file).name):
            first_line = re.sub(rf"{re.escape(name)}(:\d+)*: ", "", first_line)
        first_line = first_line.replace(self.case.file, "the file")
        return _PARTICULARS.sub("…", re.sub(r"\{.*?\}", "", _PLACE.sub("", first_line)))


def is_folder_of_tests(path: Path) -> bool:
    """A folder that `--mlir-print-ir-tree-dir` wrote is one log."""
    if not path.is_dir():
        return False
    from workbench.lowering.foreign.dump_log import is_dump_tree

    return not is_dump_tree(path)


def files_in(paths: Sequence[str]) -> list[str]:
    """Each file once, in order. A folder gives the IR files at any depth, but no hidden ones."""
    found: dict[str, str] = {}
    for path in map(Path, paths):
        for file in (is_folder_of_tests(path) and _files_under(path)) or [path]:
            found.setdefault(os.path.realpath(file), str(file))
    return list(found.values())


def _files_under(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix in SUFFIXES and file.is_file()
        if not any(name.startswith(".") for name in file.relative_to(folder).parts)
    )


def cases_in(file: str, options: argparse.Namespace) -> list[SuiteCase]:
    if options.part is not None:
        return [SuiteCase(file, options.part)]
    try:
        count = len(inputs.programs_in(file, options.opt))
    except Exception:  # checking it says what is wrong
        count = 1
    return [SuiteCase(file, part) for part in range(count)] if count > 1 else [SuiteCase(file)]


def check_all(files: Sequence[str], options: argparse.Namespace) -> Iterator[CaseResult]:
    """In order, each as soon as it is known. Every case is checked in a worker process."""
    cases = (case for file in files for case in cases_in(file, options))
    with private_pool() as workers, ThreadPool(options.jobs) as threads:
        yield from threads.imap(partial(_check_apart, workers, options), cases)


def _check_apart(workers: Pool, options: argparse.Namespace, case: SuiteCase) -> CaseResult:
    """Whatever goes wrong with one case, the others are still checked."""
    start = time.perf_counter()
    try:
        result, read = Job(_check_in_worker, pool=workers)(case, options)
    except Exception as error:
        how = error.message if isinstance(error, WorkbenchError) else f"raised {error!r}"
        message = f"{case.file}: the check {how}"
        seconds = time.perf_counter() - start
        return CaseResult(case, "error", message, message, {"error": message}, seconds)
    for path in read:
        protect_input(path)
    return result


def _check_in_worker(case: SuiteCase, options: argparse.Namespace) -> tuple[CaseResult, list[Path]]:
    """Also gives the files that it read, such as a RUN line's libraries."""
    known = set(input_paths())
    return check_case(case, options), [path for path in input_paths() if path not in known]


def check_case(case: SuiteCase, options: argparse.Namespace) -> CaseResult:
    from workbench.lowering.run_line import NoRunLine

    start = time.perf_counter()
    try:
        if is_folder_of_tests(Path(case.file)):
            raise WorkbenchError(f"{case.file} is a folder with no .mlir file in it.")
        programs = inputs.programs_in(case.file, options.opt, name=case.file)
        answer = check_program(inputs.part_of(programs, case.part or 0, case.file), options)
        outcome, summary = answer.facts["outcome"], answer.facts["summary"]
    except WorkbenchError as error:
        answer = Answer.of_error(error)
        outcome, summary = "skipped" if isinstance(error, NoRunLine) else "error", answer.complaint
    text = answer.text or summary
    is_refused = outcome == "error" or (
        outcome == "failed" and answer.facts["failure"]["kind"] == "error"
    )
    if is_refused and options.pipeline is None and _expects_an_error(case):
        outcome, summary = "skipped", "the test expects an error, and there is one"
    return CaseResult(case, outcome, summary, text, answer.facts, time.perf_counter() - start)


def _expects_an_error(case: SuiteCase) -> bool:
    """As the tests do that run under `--verify-diagnostics`."""
    try:
        text = parts_of(plain_spaces(decoded(read_path(Path(case.file)))))[case.part or 0].text
    except (WorkbenchError, IndexError):
        return False
    return bool(re.search(r"//.*\bexpected-error\b", text))
