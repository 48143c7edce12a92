"""Cuts the output of `--mlir-print-ir-after-all` and its relatives into dumps."""

import re
from dataclasses import dataclass, replace

from workbench.ir.ir_text import ALIAS_DEFINITION, MODULE, Head, end_of_op, head_of

_HEADER = re.compile(r"(?m)^// (?:-----//|\*\*\*) IR Dump (Before|After) (.*)$")
_HEADER_END = re.compile(r"(?://-----(?: //)?|\*\*\*)$")
_SCOPE = re.compile(r" \('([\w.]+)' operation(?:: @(.*))?\)$")
_ARGUMENT = re.compile(r"\(([\w.-]+)\)$|(?<!:): ([\w.-]+)(?:\{(.*)\})?$")


@dataclass(frozen=True)
class Dump:
    is_after: bool
    name: str
    """The pass's name in a pipeline, or else its class."""
    failed: bool
    line: int
    """Of the header, in the log. It is 0 for the tool's input or output, which have none."""
    text: str | None
    """`None` if it was cut short."""
    head: Head
    """The op that the pass ran on."""
    is_whole: bool = False
    """Whether `text` is the whole module around that op, as under module scope."""
    options: str = ""
    """The pass's, which releases after MLIR 22 print."""
    trailing: str = ""
    """Whatever stands between the IR and the next header."""
    folder: str = ""
    """Tells apart functions of the same name, in a tree of dumps."""


def dumps_in(log: str) -> tuple[str, list[Dump]]:
    """What precedes the first dump, and the dumps."""
    headers = list(_HEADER.finditer(log))
    ends = [*(header.start() for header in headers), len(log)]
    dumps, line, counted = [], 1, 0
    for header, end in zip(headers, ends[1:], strict=True):
        line += log.count("\n", counted, header.start())
        counted = header.start()
        dumps.append(_dump(header, log[header.end() + 1 : end], line))
    return log[: ends[0]], _with_late_bodies(dumps)


def _with_late_bodies(dumps: list[Dump]) -> list[Dump]:
    """Between a header and its IR, a thread that waits may run other passes and dump those."""
    found, waiting = list(dumps), []
    for index, dump in enumerate(dumps):
        if not dump.text and not dump.trailing.strip():
            waiting.append(index)
        while waiting and dump.text:
            text, head, trailing = _ir_in(found[index].trailing.split("\n"))
            if not text:
                break
            early = waiting.pop()
            found[early] = replace(found[early], text=text, head=head)
            found[index] = replace(found[index], trailing=trailing)
    return found


def _dump(header: re.Match[str], body: str, line: int) -> Dump:
    title = _HEADER_END.sub("", header[2].rstrip()).rstrip()
    scope = _SCOPE.search(title)
    title = title[: scope.start()] if scope else title
    failed = bool(re.search(r" Failed\b", title.partition("{")[0] + title.rpartition("}")[2]))
    title = title.removesuffix(" Failed")
    argument = _ARGUMENT.search(title)
    name = (argument[1] or argument[2]) if argument else title.strip()
    options = " ".join(((argument and argument[3]) or "").split())
    text, head, trailing = _ir_in(body.split("\n"))
    head = Head(scope[1], scope[2] and scope[2].strip('"')) if scope else head
    is_after = header[1] == "After"
    return Dump(is_after, name or "?", failed, line, text, head, bool(scope), options, trailing)


def _ir_in(lines: list[str]) -> tuple[str | None, Head, str]:
    """One op with the aliases and resources around it. The last of `lines` has no line end."""
    start = next((i for i, line in enumerate(lines) if not _surrounds_ir(line)), len(lines))
    head = head_of(lines[start]) if start < len(lines) else None
    end = end_of_op(lines, start) if head else None
    is_cut = end == len(lines) and not re.fullmatch(r"\}|\}\) : \(\) -> \(\)", lines[-1])
    if head is None or end is None or is_cut:
        return None, head or Head(MODULE, None), "\n".join(lines)
    head = head_of(lines[start], lines[end - 1]) or head
    while end < len(lines) - 1 and _surrounds_ir(lines[end]):
        end += 1
    if end < len(lines) and lines[end] == "{-#":
        if "#-}" not in lines[end:]:
            return None, head, "\n".join(lines)
        end = lines.index("#-}", end) + 1
    kept = [line for line in lines[:end] if not line.startswith("//")]
    return "\n".join(kept).strip() + "\n", head, "\n".join(lines[end:])


def _surrounds_ir(line: str) -> bool:
    return not line.strip() or line.startswith("//") or bool(ALIAS_DEFINITION.fullmatch(line))


def module_in(text: str) -> str | None:
    """The tool's own output, where the log caught stdout too."""
    found, head, _ = _ir_in(text.split("\n"))
    return found if head.op == MODULE else None
