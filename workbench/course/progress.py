"""Which exercises a learner has passed. The record lies beside the map of their course."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from workbench.course.lessons import MAP, Lesson, all_lessons
from workbench.course.records import read_record, updating_record
from workbench.drawable import Drawable

RECORD = "progress.json"


def record_pass(exercise: str) -> None:
    """Notes the first pass of an exercise, if this process works in a copy of the course."""
    if folder := _course_around(Path.cwd()):
        with updating_record(folder / RECORD, "passed") as passed:
            passed.setdefault(exercise, datetime.now(UTC).isoformat(timespec="seconds"))


def _course_around(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / MAP).is_file()), None)


@dataclass(frozen=True, repr=False)
class Progress(Drawable):
    passed: frozenset[str]
    """The names of the exercises."""

    @property
    def lessons(self) -> tuple[Lesson, ...]:
        return all_lessons()

    def passed_in(self, lesson: Lesson) -> list[str]:
        return [name for name in lesson.exercises if name in self.passed]

    @property
    def summary(self) -> str:
        names = {name for lesson in self.lessons for name in lesson.exercises}
        return f"You have passed {len(names & self.passed)} of {len(names)} exercises."

    def __repr__(self) -> str:
        rows = [
            f"{lesson.number:>3}  {lesson.title}: {', '.join(names)}"
            for lesson in self.lessons
            if (names := self.passed_in(lesson))
        ]
        return "\n".join([self.summary, *rows])


def progress(folder: Path | str = ".") -> Progress:
    """The exercises that have been passed in the copy of the course that holds `folder`."""
    course = _course_around(Path(folder).resolve())
    return Progress(frozenset(read_record(course / RECORD, "passed") if course else ()))
