"""Counts, shapes, lists and suggestions, for text forms and messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def times(shape: Iterable[object]) -> str:
    return "×".join(map(str, shape)) or "0-d"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def listed(items: Sequence[str], most: int = 6) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """A sentence to append, with its leading space; empty if no name is near."""
    close = get_close_matches(name, list(names), n=1, cutoff=0.5)
    return f" Did you mean {close[0]}?" if close else ""


def shortened(text: str, width: int = 140) -> str:
    return text if len(text) <= width else f"{text[: width - 4]} ..."
