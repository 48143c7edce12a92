"""Counts, shapes and lists, for text forms."""

from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def times(shape: Iterable[object]) -> str:
    return "×".join(map(str, shape)) or "0-d"


def listed(items: Sequence[str], most: int = 6) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def shortened(text: str, width: int = 140) -> str:
    return text if len(text) <= width else f"{text[: width - 4]} ..."
