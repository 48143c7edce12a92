"""The exercises that a learner has passed, lesson by lesson."""

from typing import Any

from workbench.views.base import View
from workbench.views.blocks import Column, Table, Text, Tone, ViewBlock


class ProgressView(View[Any]):
    shows = ("Progress",)

    def draw(self) -> ViewBlock:
        rows = []
        tones: list[Tone] = []
        for lesson in self.subject.lessons:
            passed = self.subject.passed_in(lesson)
            left = [name for name in lesson.exercises if name not in passed]
            rows.append(
                (
                    lesson.number,
                    lesson.title,
                    "✓ " * bool(passed) + ", ".join(passed),
                    ", ".join(left),
                )
            )
            tones.append("plain" if left else "good")
        return Column(
            Text(self.subject.summary), Table(["", "Lesson", "Passed", "To do"], rows, tones=tones)
        )
