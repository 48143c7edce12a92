"""What a check tried, which is all that its verdict rests on."""

from dataclasses import dataclass, field

from workbench.runs.result import Triple
from workbench.wording import counted, listed, times


@dataclass(frozen=True, repr=False)
class Evidence:
    functions: list[str] = field(default_factory=list)
    """The functions and kernels that were run as entries."""
    inputs: int = 0
    """How many inputs were compared. Those on which the input program faults do not count."""
    inputs_by_stage: dict[int, int] = field(default_factory=dict)
    """For each stage that its pass changed. The last one gets the most."""
    launches: list[tuple[Triple, Triple]] = field(default_factory=list)
    """Each grid and block that was launched."""
    unreached: dict[int, list[int]] = field(default_factory=dict)
    """For each stage, the lines that its pass changed and no input reached."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The public functions that could not be checked, with the reason."""

    def __repr__(self) -> str:
        if not self.functions:
            return "Nothing could be run."
        names = listed([f"@{name}" for name in self.functions], 4)
        text = f"Tried {counted(self.inputs, 'input')} of {names}"
        if (least := min(self.inputs_by_stage.values(), default=self.inputs)) < self.inputs:
            text += f" (at least {least:,} on each changed stage)"
        if self.launches:
            launches = [f"grid {times(g)} with block {times(b)}" for g, b in self.launches]
            text += f", on {listed(launches, 2)}"
        sentences = [text]
        if self.unreached:
            places = [f"{_lines(lines)} of stage {at}" for at, lines in self.unreached.items()]
            sentences.append(f"Changed but never run: {listed(places, 3)}")
        if self.skipped:
            sentences.append(f"Not checked: {listed([f'@{name}' for name in self.skipped], 4)}")
        return ". ".join(sentences) + "."


def _lines(lines: list[int]) -> str:
    starts = [line for line in lines if line - 1 not in lines]
    ends = [line for line in lines if line + 1 not in lines]
    spans = [str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True)]
    return f"line{'s' * (len(lines) > 1)} {listed(spans, 4)}"
