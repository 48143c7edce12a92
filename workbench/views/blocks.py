"""The parts that views are made of. Each is drawn by its file in extensions/src/fronts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from workbench.views.kit.sketch import svg_of
from workbench.views.kit.sketch_bars import sketch_bars

Tone = Literal["plain", "muted", "good", "warn", "bad"]


class ViewBlock:
    front: ClassVar[str]

    def data(self) -> dict[str, Any]:
        """What its front end is given."""
        return {"front": self.front, **vars(self)}


@dataclass(frozen=True)
class Go:
    """Where a click moves the stepper's selection. What is `None` stays."""

    stage: int | None = None
    line: int | None = None
    """0 selects none."""
    value: str | None = None
    pane: str | None = None


class Column(ViewBlock):
    front = "group"

    def __init__(self, *blocks: ViewBlock | None) -> None:
        self.kind = type(self).__name__.lower()
        self.blocks = blocks


class Row(Column):
    pass


class Details(Column):
    def __init__(self, summary: str, *blocks: ViewBlock | None, open: bool = False) -> None:
        super().__init__(*blocks)
        self.summary = summary
        self.open = open


def walk(block: ViewBlock | None) -> Iterator[ViewBlock]:
    """That block and all inside it."""
    if block is not None:
        yield block
    if isinstance(block, Column):
        for inner in block.blocks:
            yield from walk(inner)


@dataclass
class Text(ViewBlock):
    front = "text"
    text: str
    tone: Tone = "plain"
    mono: bool = False
    go: Go | None = None


@dataclass
class Heading(ViewBlock):
    front = "heading"
    text: str


@dataclass
class Table(ViewBlock):
    front = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    go: Sequence[Go | None] | None = None
    tones: Sequence[Tone] | None = None
    name: str | None = None
    """The control that a click sets to the row's index."""
    chosen: int | None = None

    def data(self) -> dict[str, Any]:
        return super().data() | {"rows": [[str(cell) for cell in row] for row in self.rows]}


@dataclass
class Code(ViewBlock):
    front = "code"
    text: str
    lit: Iterable[int] = ()
    tone: Tone = "plain"
    name: str | None = None
    """The control that a click sets to the line."""


@dataclass
class Bars(ViewBlock):
    front = "svg"
    title: str
    bars: Mapping[str, float]
    unit: str = ""
    spans: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The least and the most of a bar's value, where it was measured several times."""

    def data(self) -> dict[str, Any]:
        return Svg(svg_of(sketch_bars(self.bars, self.unit, self.spans)), self.title).data()


@dataclass
class Svg(ViewBlock):
    front = "svg"
    markup: str
    title: str = ""
    go: Mapping[str, Go] = field(default_factory=dict)
    """By the id of the element that is clicked."""
    lit: Iterable[str] = ()
    name: str | None = None
    """The control that a click sets to the line of the element's `go`."""


@dataclass
class Lit(ViewBlock):
    """Lights up lines in the stepper, by stage, for as long as a pane shows this block."""

    front = "lit"
    lines: Mapping[int, Iterable[int]]
    tone: Tone = "plain"
    reveal: bool = False


@dataclass
class Choice(ViewBlock):
    front = "choice"
    name: str
    label: str
    options: Mapping[Any, str] | Sequence[Any]
    value: Any

    def pairs(self) -> list[tuple[Any, str]]:
        if isinstance(self.options, Mapping):
            return list(self.options.items())
        return [(option, str(option)) for option in self.options]

    def data(self) -> dict[str, Any]:
        return super().data() | {"options": self.pairs()}


@dataclass
class Slider(ViewBlock):
    front = "slider"
    name: str
    label: str
    count: int
    value: int
    caption: str = ""


@dataclass
class Number(ViewBlock):
    front = "field"
    name: str
    label: str
    value: int
    least: int = 0
    most: int | None = None


@dataclass
class Field(ViewBlock):
    front = "field"
    name: str
    label: str
    value: str
    hint: str = ""
    wide: bool = False


@dataclass
class Toggle(ViewBlock):
    front = "toggle"
    name: str
    label: str
    value: bool


@dataclass
class Button(ViewBlock):
    front = "button"
    label: str
    sets: Mapping[str, Any] = field(default_factory=dict)
    go: Go | None = None


@dataclass
class Action(ViewBlock):
    """A button that calls a method of the view, once for each press. The method then notifies."""

    front = "action"
    label: str
    method: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    go: Go | None = None
    filename: str | None = None
    """If given, the method answers with a text, which the browser saves under this name."""


@dataclass
class Download(ViewBlock):
    front = "button"
    label: str
    filename: str
    text: str
