"""Reads the bracketed text of dialect types, dialect attributes and pipelines."""

import re

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|->|[<>=]=|.', re.DOTALL)


def split_outside_brackets(text: str, separators: str = ",") -> list[str]:
    """The non-empty parts of `text` between separators that no bracket or string encloses."""
    parts, depth, start = [], 0, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if len(token) > 1:
            continue
        if token in "<[({":
            depth += 1
        elif token in ">])}":
            depth -= 1
        elif depth == 0 and token in separators:
            parts.append(text[start : match.start()])
            start = match.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def body_of(text: str) -> str:
    """What stands between the outer angle brackets: `add` for `#vector.kind<add>`."""
    return text[text.index("<") + 1 : text.rindex(">")].strip() if "<" in text else ""


def keywords_of(text: str) -> dict[str, str]:
    """The `key = value` parameters of a dialect type or attribute, with the values as text."""
    matches = (
        re.fullmatch(r"(\w+)\s*=\s*(.*)", part, re.DOTALL)
        for part in split_outside_brackets(body_of(text))
    )
    return {match[1]: match[2] for match in matches if match}


def integers_in(text: str) -> tuple[int, ...]:
    """The numbers of `[4, 2]`, `array<i64: 4, 2>` or `4 : i64`."""
    return tuple(int(number) for number in re.findall(r"(?<![\w.])-?\d+\b", text))
