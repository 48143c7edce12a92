"""Grades learners' notebooks by running them, since saved outputs can be stale or edited."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from workbench.course.lessons import MAP, all_lessons, cells_of
from workbench.course.progress import Progress, progress
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import usable_cores
from workbench.lowering.sandbox import start_confined
from workbench.user_files import protect_input

CELL_SECONDS = 60.0
_LEAST_NOTEBOOK_SECONDS = 300.0
"""A notebook whose cells cannot be interrupted is ended after this, or five cells' time."""
Cells = tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    passed: frozenset[str] = frozenset()
    problems: tuple[str, ...] = ()


@dataclass
class Grade:
    learner: str
    progress: Progress = field(default_factory=lambda: Progress(frozenset()))
    problems: list[str] = field(default_factory=list)
    """Files that could not be read, and cells that raised. The other cells still count."""


def grade_folder(folder: Path, cell_seconds: float = CELL_SECONDS) -> list[Grade]:
    """One grade for each learner. Equal notebooks are run once, and unchanged lessons never."""
    if not folder.is_dir():
        raise WorkbenchError(f"{folder} is not a folder.")
    visible = (path for path in folder.rglob("*.ipynb") if not _is_hidden(path.relative_to(folder)))
    if not (paths := sorted(visible)):
        raise WorkbenchError(f"There is no notebook in {folder}.")
    learners = {path: _learner_of(path, folder) for path in paths}
    grades = {name: Grade(name) for name in sorted(set(learners.values()))}
    notebooks = {}
    for path in paths:
        protect_input(path)
        try:
            notebooks[path] = cells_of(path, "code")
        except WorkbenchError as error:
            grades[learners[path]].problems.append(error.message)
    unchanged = {cells_of(lesson.path, "code") for lesson in all_lessons()}
    attempts = {cells for cells in notebooks.values() if "exercise(" in "".join(cells)} - unchanged
    with ThreadPoolExecutor(usable_cores()) as pool:
        runs = pool.map(lambda cells: run_cells(cells, cell_seconds), attempts)
        outcomes = dict(zip(attempts, runs, strict=True))
    for path, cells in notebooks.items():
        grade, outcome = grades[learners[path]], outcomes.get(cells, Outcome())
        grade.progress = Progress(grade.progress.passed | outcome.passed)
        grade.problems += [f"{path}: {problem}" for problem in outcome.problems]
    return list(grades.values())


def run_cells(cells: Cells, cell_seconds: float = CELL_SECONDS) -> Outcome:
    """Runs them in a process of their own, which can write only in an empty folder."""
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as said:
        folder = Path(name)
        (folder / MAP).touch()  # which makes it a course, in which passes are recorded
        process = start_confined(
            [sys.executable, "-m", "workbench.course.replay"],
            writable=folder,
            cwd=folder,
            env=os.environ | dict.fromkeys(("HOME", "TMPDIR", "IPYTHONDIR"), name),
            stdin=subprocess.PIPE,
            stdout=said,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(
                    json.dumps([cells, cell_seconds]).encode(),
                    max(_LEAST_NOTEBOOK_SECONDS, 5 * cell_seconds),
                )
        finally:
            with suppress(ProcessLookupError, PermissionError):  # nothing of it is left
                os.killpg(process.pid, signal.SIGKILL)
        ending = ["it was stopped, or crashed, before its last cell"] * (process.wait() != 0)
        said.seek(0)
        problems = (*map(json.loads, said), *ending)
        try:
            return Outcome(progress(folder).passed, problems)
        except WorkbenchError:
            return Outcome(problems=(*problems, "it damaged its record of passes"))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _learner_of(path: Path, folder: Path) -> str:
    """The name of its subfolder; or else what its own name adds to that of the lesson."""
    first, *deeper = path.relative_to(folder).parts
    if deeper and not (folder / MAP).exists():
        return first
    lessons = "|".join(re.escape(lesson.path.stem) for lesson in all_lessons())
    name = re.sub(rf"{lessons}|\.new\d*$", "", path.stem).strip(" -_.")
    return name if name and not (folder / MAP).exists() else folder.resolve().name
