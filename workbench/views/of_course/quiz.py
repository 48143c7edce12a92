"""A self-check that any lesson can end with: questions, a score and explanations."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.views.base import View
from workbench.views.blocks import Button, Column, Heading, Row, Text, ViewBlock


@dataclass(frozen=True)
class Question:
    text: str
    options: Sequence[str]
    answer: int | str
    """The right option, or its index."""
    explanation: str

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not 2 <= len(self.options) <= len(ascii_lowercase):
            raise WorkbenchError(f"`{self.text}` needs a list of 2 to 26 options.")
        if self.answer not in (
            self.options if isinstance(self.answer, str) else range(len(self.options))
        ):
            raise WorkbenchError(
                f"The answer to `{self.text}` is not one of its options, as text or by its index."
            )

    @property
    def right(self) -> int:
        return self.options.index(self.answer) if isinstance(self.answer, str) else self.answer

    @property
    def lettered(self) -> list[str]:
        return [f"{a}) {option}" for a, option in zip(ascii_lowercase, self.options, strict=False)]


@dataclass(frozen=True, repr=False)
class Quiz(Drawable):
    questions: tuple[Question, ...]
    title: str

    def score(self, answers: Sequence[int | None]) -> int:
        """How many of those indices, one for each question, are right."""
        return sum(a == each.right for a, each in zip(answers, self.questions, strict=False))

    def __repr__(self) -> str:
        lines = [self.title]
        for number, question in enumerate(self.questions, 1):
            lines += [f"{number}. {question.text}", *(f"   {each}" for each in question.lettered)]
        return "\n".join(lines)


def quiz(*questions: Question, title: str = "Check yourself") -> Quiz:
    if not questions or not all(isinstance(each, Question) for each in questions):
        raise WorkbenchError("wb.quiz takes one or more wb.Question(text, options, answer, why).")
    return Quiz(questions, title)


class QuizView(View[Quiz]):
    shows = ("Quiz",)

    def draw(self, **chosen: int | None) -> ViewBlock:
        """`q0` is the option chosen for the first question. The first choice is the one scored."""
        questions = self.subject.questions
        answers = [chosen.get(f"q{index}") for index in range(len(questions))]
        score = self.subject.score(answers)
        is_begun = any(answer is not None for answer in answers)
        return Column(
            Heading(self.subject.title),
            *(_question(i, each, answers[i]) for i, each in enumerate(questions)),
            Row(
                Text(
                    f"{score} / {len(questions)} correct",
                    tone="good" if score == len(questions) else "plain",
                ),
                Button("Start again", sets=dict.fromkeys(chosen)) if is_begun else None,
            ),
        )


def _question(index: int, question: Question, answer: int | None) -> ViewBlock:
    asked, options = Text(f"{index + 1}. {question.text}"), question.lettered
    if answer not in range(len(options)):
        buttons = (Row(Button(text, sets={f"q{index}": i})) for i, text in enumerate(options))
        return Column(asked, *buttons)
    assert answer is not None
    is_right = answer == question.right
    return Column(
        asked,
        None if is_right else Text(f"You chose {options[answer]}", tone="bad"),
        Text(f"{'Right:' if is_right else 'The answer is'} {options[question.right]}", tone="good"),
        Text(question.explanation, tone="muted"),
    )
