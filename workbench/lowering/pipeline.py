"""Reads a pipeline, in any of its spellings, into steps. Only the syntax is checked here."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.cleaning import plain_spaces
from workbench.ir.diagnostics import excerpt
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering.catalog import tool_flags
from workbench.lowering.step import ROOT_ANCHORS, Step

_OPT_TOOL = re.compile(r"(?!-)(\S*[-_/%])?opt(\.exe)?")
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")
_LONG_DASH = re.compile(r"(?<!\S)[–—]")
_PROMPT = re.compile(r"(?m)^[ \t]*(?://+[ \t]*RUN:|\$ )")
_NOT_PASSES = re.compile(r"(?m)^[ \t]*(//|#|```).*|\\\n")
_STRING = r'"(?:[^"\\]|\\.)*"'
_SPACE = re.compile(rf"({_STRING})|\s+([({{])?")
_ELEMENT = re.compile(r"([\w.$-]+)(?:\{(.*)\}|\((.*)\))?", re.DOTALL)
_BRACKET = re.compile(rf"{_STRING}|[(){{}}]")


def parse_pipeline(text: str) -> list[Step]:
    """Takes `a,b{x=1}`, `builtin.module(func.func(a))`, `--a --b=x=1`, or a whole command."""
    text = plain_spaces(text.encode(errors="replace").decode()).translate(_PLAIN_QUOTES)
    text = _NOT_PASSES.sub(" ", _PROMPT.sub("", _LONG_DASH.sub("--", text))).strip()
    if quoted := re.fullmatch(r"""(["'`])((?:(?!\1).)*)\1""", text, re.DOTALL):
        text = quoted[2].strip()
    if text.startswith("-"):
        return _parse_flags(_words(text))
    if text and _OPT_TOOL.fullmatch(text.split(maxsplit=1)[0]):
        return parse_command(text)
    return _parse_textual(text)


def parse_command(command: str) -> list[Step]:
    """The passes that a shell command gives to an `*-opt` tool, and to those that it pipes into."""
    command = re.sub(r"\s[12]>(&[12])?", lambda match: " " if match[1] else " >", command)
    steps: list[Step] = []
    for is_operator, group in groupby(_words(command, "|;&<>"), lambda w: not w.strip("|;&<>")):
        words = list(group)
        if is_operator:
            if steps and words not in (["|"], ["<"]):
                break
        elif tools := [at for at, word in enumerate(words) if _OPT_TOOL.fullmatch(word)]:
            steps += _parse_flags(words[tools[0] + 1 :])
    return steps


def without_options(step: Step, defaults: str) -> Step:
    """Drops the options that `defaults` spells the same."""
    dropped = split_outside_brackets(defaults, " ")
    given = split_outside_brackets(step.options, " ")
    return replace(step, options=" ".join(option for option in given if option not in dropped))


def _words(text: str, operators: str = "") -> list[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=operators)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError as error:
        raise WorkbenchError(f"The pipeline cannot be read: {error}.") from None


def _parse_flags(words: Sequence[str]) -> list[Step]:
    """The passes among the arguments of an `*-opt` tool. Its files and other flags are dropped."""
    steps: list[Step] = []
    remaining = _with_braces_rejoined(words)
    for word in remaining:
        if not word.startswith("-") or word == "-":
            if steps and not re.search(r"^-$|^%|^[<>]|[./]", word.partition("(")[0]):
                steps += _parse_textual(word)
            continue
        name, equals, value = word.lstrip("-").partition("=")
        if name in ("pass-pipeline", "p"):
            steps += parse_pipeline(value if equals else next(remaining, ""))
        elif name in tool_flags():
            if tool_flags()[name] and not equals and name != "split-input-file":
                next(remaining, None)
        elif equals and re.fullmatch(r"[\w-]+", name):
            options = value[1:-1] if value.startswith("{") and value.endswith("}") else value
            steps += _parse_textual(f"{name}{{{options}}}")
        else:
            steps += _parse_textual(word.lstrip("-"))
    return steps


def _with_braces_rejoined(words: Sequence[str]) -> Iterator[str]:
    """People leave the quotes off `--pass{a=1 b=2}`."""
    pending = ""
    for word in words:
        pending = f"{pending} {word}" if pending else word
        if pending.count("{") + pending.count("(") <= pending.count("}") + pending.count(")"):
            yield pending
            pending = ""
    if pending:
        yield pending


def _parse_textual(text: str) -> list[Step]:
    _check_brackets(text)
    text = _SPACE.sub(lambda match: match[1] or match[2] or " ", text)
    return [
        replace(step, anchors=step.anchors[1:])
        if step.anchors and step.anchors[0] in ROOT_ANCHORS
        else step
        for step in _elements(text, ())
    ]


def _elements(text: str, anchors: tuple[str, ...]) -> Iterator[Step]:
    for element in split_outside_brackets(text, ", "):
        match = _ELEMENT.fullmatch(element.removeprefix("--"))
        if not match:
            raise WorkbenchError(
                f"The pipeline cannot be read at `{element[:80]}`. "
                "Write a pass as name or name{option=value}, and nest it as func.func(name)."
            )
        name, options, nested = match.groups()
        if nested is None:
            yield Step(name, (options or "").strip(), anchors)
        else:
            yield from _elements(nested, (*anchors, name))


def _check_brackets(text: str) -> None:
    opened: list[re.Match[str]] = []
    for token in _BRACKET.finditer(text):
        if token[0] in ("(", "{"):
            opened.append(token)
            if len(opened) > limits.NESTING_DEPTH:
                raise _bracket_error(token, f"is nested over {limits.NESTING_DEPTH} deep")
        elif token[0] in (")", "}") and not (opened and opened.pop()[0] + token[0] in "(){}"):
            raise _bracket_error(token, "closes nothing")
    if opened:
        raise _bracket_error(opened[-1], "is never closed")


def _bracket_error(token: re.Match[str], problem: str) -> WorkbenchError:
    before = token.string[: token.start()].split("\n")
    shown = excerpt(token.string, len(before), len(before[-1].encode()) + 1)
    return WorkbenchError(f"This `{token[0]}` in the pipeline {problem}:\n{shown}")
