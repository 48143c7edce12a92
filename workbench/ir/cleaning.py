"""Undoes what editors, chats and web pages do to IR, keeping every line at its number."""

import re
from dataclasses import dataclass

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'  # one that is never closed is scanned once, too
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//.*")
_ODD_SPACE = "\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\f\v"
_INVISIBLE = "\u00ad\u200b-\u200f\u2060\ufeff\x1a"
_ODD_CHARACTER = re.compile(f"[{_ODD_SPACE}{_INVISIBLE}]")
_ODD_OUTSIDE_STRING = re.compile(f"({_STRING})|([{_ODD_SPACE}])|[{_INVISIBLE}]")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_LOCATION_TOKEN = re.compile(rf"{_STRING}|//.*|(?<=[^=,\[(< ])( loc\()|[()]")
_FENCED = re.compile(
    r"^[ \t]*(`{3,}|~{3,})[ \t]*([\w+-]*).*\n((?s:.*?))(?:[ \t]*\1[`~]*[ \t]*$|\Z)", re.MULTILINE
)
_IR_LANGUAGES = ("", "mlir", "llvm", "text", "txt", "plaintext")
_SEPARATOR = re.compile(r"(?:^|(?<=\}))[ \t]*// ?-----[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Part:
    """One program of a file."""

    first_line: int
    text: str
    fence: "Part | None" = None
    """The Markdown fence that holds it, if it has one."""

    @property
    def in_place(self) -> str:
        """The text, moved down to the lines that it has in the file."""
        return "\n" * (self.first_line - 1) + self.text


def plain_spaces(text: str) -> str:
    """One kind of line end and one kind of space. Strings keep their characters."""
    text = re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    text = _COLOUR_CODE.sub("", text)
    is_plain = text.isascii() and not any(odd in text for odd in "\f\v\x1a")  # the quick test
    if is_plain or not _ODD_CHARACTER.search(text):
        return text
    return _ODD_OUTSIDE_STRING.sub(lambda match: match[1] or (" " if match[2] else ""), text)


def code_only(text: str) -> str:
    """The text without its comments, and with its strings emptied."""
    return _STRING_OR_COMMENT.sub(lambda match: '""' if match[0][0] == '"' else "", text)


def without_locations(text: str) -> str:
    """Drops the `loc(...)` of ops and arguments, so that MLIR names lines of this text."""
    if "loc(" not in text:
        return text
    kept, start, depth = [], 0, 0
    for token in _LOCATION_TOKEN.finditer(text):
        if depth:
            depth += {"(": 1, ")": -1}.get(token[0][-1], 0) if token[0][0] not in '"/' else 0
            if not depth:
                kept.append("\n" * text.count("\n", start, token.end()))
                start = token.end()
        elif token[1]:
            kept.append(text[start : token.start()])
            start, depth = token.start(), 1
    return "".join([*kept, text[start:]])


def parts_of(text: str) -> list[Part]:
    """Each Markdown fence, and each stretch between `// -----` lines, that holds any code."""
    parts = []
    fences = _fenced_blocks(text)
    for block in fences or [Part(1, text)]:
        line = block.first_line
        for piece in _SEPARATOR.split(block.text) if "-----" in block.text else [block.text]:
            if re.search(r"(?m)^[ \t]*(?!//)\S", piece):
                parts.append(Part(line, piece, block if fences else None))
            line += piece.count("\n")
    return parts


def _fenced_blocks(text: str) -> list[Part]:
    fences = list(_FENCED.finditer(text)) if "```" in text or "~~~" in text else []
    chosen = (
        [fence for fence in fences if fence[2].lower() == "mlir"]
        or [fence for fence in fences if fence[2].lower() in _IR_LANGUAGES]
        or fences
    )
    blocks, line, counted = [], 1, 0
    for fence in chosen:
        line += text.count("\n", counted, counted := fence.start(3))
        blocks.append(Part(line, fence[3]))
    return blocks
