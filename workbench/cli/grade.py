import argparse
import csv
import io
from collections.abc import Sequence
from pathlib import Path

from workbench.cli.answer import Answer
from workbench.course.grading import CELL_SECONDS, Grade, grade_folder
from workbench.course.lessons import all_lessons
from workbench.errors import WorkbenchError
from workbench.user_files import write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds a folder or a notebook for each learner")
    parser.add_argument("--csv", metavar="OUT.csv", help="also write a column for each exercise")
    parser.add_argument(
        "--timeout", type=float, default=CELL_SECONDS, metavar="SECONDS", help="for each cell"
    )


def run(options: argparse.Namespace) -> Answer:
    if not 0 < options.timeout < 2**20:
        raise WorkbenchError(f"--timeout takes a number of seconds, not {options.timeout:g}.")
    grades = grade_folder(options.folder, options.timeout)
    complaints = [problem for grade in grades for problem in grade.problems]
    facts = [
        {"learner": each.learner, "passed": sorted(each.progress.passed), "problems": each.problems}
        for each in grades
    ]
    answer = Answer(_table(grades), {"learners": facts}, complaint="\n".join(complaints))
    if options.csv:
        try:
            write_output(options.csv, _spreadsheet(grades))
        except WorkbenchError:
            answer.print(as_json=False)  # the grading took a while
            raise
    return answer


def _table(grades: Sequence[Grade]) -> str:
    lessons = all_lessons()
    sizes = [len(lesson.exercises) for lesson in lessons]
    rows: list[list[object]] = [
        ["Lesson", *(lesson.number for lesson in lessons), "Total"],
        ["Out of", *sizes, sum(sizes)],
    ]
    for grade in grades:
        counts = [len(grade.progress.passed_in(lesson)) for lesson in lessons]
        rows.append([grade.learner, *counts, sum(counts)])
    width = max(len(str(row[0])) for row in rows)
    return "\n".join(
        f"{name:<{width}}{''.join(f'{cell:>4}' for cell in cells)}{total:>7}"
        for name, *cells, total in rows
    )


def _spreadsheet(grades: Sequence[Grade]) -> str:
    names = [name for lesson in all_lessons() for name in lesson.exercises]
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["learner", *names, "total"])
    for grade in grades:
        # A spreadsheet would run a name that starts like a formula.
        learner = "'" * grade.learner.startswith(tuple("=+-@\t\r")) + grade.learner
        marks = [int(name in grade.progress.passed) for name in names]
        table.writerow([learner, *marks, sum(marks)])
    return text.getvalue()
