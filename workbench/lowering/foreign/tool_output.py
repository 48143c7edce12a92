"""Reads what an `*-opt` tool writes to stderr, besides IR."""

import re

from workbench.ir.diagnostics import Diagnostic

_DIAGNOSTIC = re.compile(r"(?m)^(?:(\S[^\n]{0,300}?): )?(error|warning|remark|note): (.*)$")
_CRASH = re.compile(r"(?m)^(?:PLEASE submit a bug report|Stack dump|Segmentation fault|Aborted)")
_CAUSE = re.compile(r"Assertion .{0,2000} failed|^LLVM ERROR|^UNREACHABLE executed")


def diagnostics_in(text: str, file: str | None = None) -> list[Diagnostic]:
    """Those in `file` get their line; any other keeps its position in its message."""
    found = []
    for where, severity, message in _DIAGNOSTIC.findall(text):
        if message.startswith("see current operation"):
            continue
        position = re.fullmatch(r"(.*?):(\d{1,9}):(\d{1,9})", where)
        if position and position[1] == file:
            found.append(Diagnostic(severity, message, int(position[2]) or None))
        else:
            found.append(Diagnostic(severity, f"{message} (at {where})" if position else message))
    return found


def crash_words(text: str) -> str | None:
    """What the tool said as it crashed, without the stack; `None` if nothing shows a crash."""
    crash = _CRASH.search(text)
    lines = text[: crash.start() if crash else None].strip().split("\n")
    for index, line in enumerate(lines):
        if _CAUSE.search(line[:4000]):
            start = max(0, index - line.startswith("UNREACHABLE"))  # its message comes first
            return "\n".join(lines[start : index + 1])[:2000]
    return ("it left only a stack dump" if "Stack dump" in text else crash[0]) if crash else None
