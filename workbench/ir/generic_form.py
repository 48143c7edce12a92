"""Disguises IR in generic form, so that MLIR 22 reads what another release or compiler printed.

MLIR checks the ops, types and attributes of the dialects that it has, and refuses those that have
changed since. Under a prefix they belong to no dialect, and MLIR keeps them as they are written.
The prefix is taken off again when the IR becomes plain data.
"""

import re
from dataclasses import dataclass
from functools import cache

from workbench.ir.ir_text import ALIAS_DEFINITION, without_aliases
from workbench.ir.syntax import body_of, split_outside_brackets

PREFIX = "wb0_"
PROPERTIES = f"{PREFIX}properties"
"""MLIR cannot list the properties of an unknown op, so they are gathered under this one name."""
SPACE = f"{PREFIX}space"
"""An unknown attribute cannot be a memory space, but a dictionary that holds one can."""

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_ANY_DIALECT = r"[A-Za-z_][\w$]*"
_GENERIC_OP = re.compile(rf'(?m)(?:^|(?<=[={{ ]))"({_ANY_DIALECT}\.[\w$.]+)"\(')
_PROPERTIES_START = re.compile(r"[^)]*\)\s*(?:\[[^\]]*\]\s*)?<\{")
_BRACE = re.compile(rf"{_STRING}|[{{}}]")
_BOOLEANS = re.compile(r'dense<"0x((?:0[01]|FF)+)">(?= : (?:tensor|vector)<((?:\d+x)+)i1>)')
_WRAPPING = re.compile(rf"\{{{SPACE} = |, {SPACE}_end\}}|!{PREFIX}type<|, {PREFIX}end>|{PREFIX}")


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf"<(?:->|>=|[^<>\n-]++|-{inner})*+>"


_SHAPED = re.compile(rf"\b(?:memref|vector){_bracketed(8)}")


@dataclass(frozen=True)
class Disguise:
    """Which dialects to hide, as regular expressions."""

    ops: str = _ANY_DIALECT
    attributes: str | None = _ANY_DIALECT
    """Types too. Ops in custom form can be parsed only if theirs stay as they are."""

    def apply(self, text: str) -> str:
        """Every op stays on its line."""
        if self.attributes:
            text = _with_hidden_attributes(without_aliases(text, keep_lines=True), self.attributes)
        return _with_hidden_ops(_BOOLEANS.sub(_as_list, text), self.ops)


EVERYTHING = Disguise()
_XEGPU = (Disguise("xegpu", None), Disguise("xegpu", "xegpu"))


def disguises_for(text: str) -> list[Disguise]:
    """Those to try on a text that MLIR 22 refuses, from the one that leaves most to be verified.

    XeGPU changes fast, and its generic ops may stand among ops in custom form.
    """
    return [*(_XEGPU if '"xegpu.' in text else ()), *([EVERYTHING] if is_generic(text) else ())]


def revealed(text: str) -> str:
    """An op's name, a type or an attribute, as it was before the disguise."""
    return _WRAPPING.sub("", text) if PREFIX in text else text


def is_generic(text: str) -> bool:
    """Whether its first op is in generic form. MLIR prints all of a module in one form."""
    for line in re.finditer(r"(?m)^[ \t]*(?!//)(\S.*)", text):
        if not ALIAS_DEFINITION.fullmatch(line[1]):
            return bool(_GENERIC_OP.match(line[1]))
    return False


def _with_hidden_ops(text: str, dialects: str) -> str:
    is_hidden = re.compile(rf"(?:{dialects})\.").match
    pieces, done = [], 0
    for op in _GENERIC_OP.finditer(text):
        if op.start() < done or not is_hidden(op[1]):
            continue
        pieces += [text[done : op.start(1)], PREFIX]
        done = op.start(1)
        if opening := _PROPERTIES_START.match(text, op.end()):
            start, end = opening.end(), _closing_brace(text, opening.end())
            pieces += [text[done:start], f"{PROPERTIES} = {{", text[start:end], "}"]
            done = end
    return "".join([*pieces, text[done:]])


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for token in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.start()
    return len(text)


def _with_hidden_attributes(text: str, dialects: str) -> str:
    # A pointer stays as it is where it is an element, since an unknown type cannot be one.
    value = rf"(?!(?<=[x<])!llvm\.ptr)[#!](?=(?:{dialects})[.<])"
    key = rf"(?:\{{|, )(?=(?:{dialects})\.)"
    name = re.compile(rf"{_STRING}|({value}|{key})")
    text = name.sub(lambda found: found[1] + PREFIX if found[1] else found[0], text)
    return _SHAPED.sub(lambda shaped: _parsable(shaped[0]), text)


@cache
def _parsable(shaped: str) -> str:
    """A memref or vector type that may have hidden parts, in a form that MLIR accepts."""
    if PREFIX not in shaped:
        return shaped
    *rest, space = split_outside_brackets(body_of(shaped))
    if rest and not any(PREFIX in part for part in rest) and not space.startswith("{"):
        return f"memref<{', '.join(rest)}, {{{SPACE} = {space}, {SPACE}_end}}>"
    return f"!{PREFIX}type<{shaped}, {PREFIX}end>"


def _as_list(constant: re.Match[str]) -> str:
    """Releases after MLIR 22 write a byte for each boolean, where it writes a bit."""
    flags = ["false" if byte == 0 else "true" for byte in bytes.fromhex(constant[1])]
    for size in reversed([int(size) for size in constant[2].split("x")[:-1]]):
        if not size or len(flags) % size:
            return constant[0]
        flags = [f"[{', '.join(flags[at : at + size])}]" for at in range(0, len(flags), size)]
    return f"dense<{flags[0]}>" if len(flags) == 1 else constant[0]
