"""Runs a pass again with MLIR's pattern drivers logging, and reads that log."""

import ctypes
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.explain.replay import PassRun
from workbench.ir.bindings import current_build, ir, mlir_module
from workbench.ir.model import Op
from workbench.ir.native.modules import opened
from workbench.ir.native.worker import WorkerDied
from workbench.ir.native.worker_main import file_size_limit, stderr_to, tell
from workbench.lowering.apply import apply_step
from workbench.lowering.foreign.debug_log import debug_log
from workbench.lowering.foreign.process import TooManyMessages
from workbench.lowering.op_paths import Path as OpPath
from workbench.lowering.op_paths import all_ops, native_ops
from workbench.lowering.step import Step
from workbench.lowering.user.pattern_driver import address_of
from workbench.lowering.user.python_passes import PatternPass

_DRIVERS = ["greedy-rewriter", "dialect-conversion", "walk-rewriter", "linalg-vectorization"]
_PREFIX = re.compile(r"\[([\w-]+)[^\]]*\] ?")
_DUMP = re.compile(r"(\[[^\]\n]*\]) // \*\*\* IR Dump After(.*)\n((?:\1 .+\n)*)")
_VISIT = re.compile(r"( *)(?:Processing|Legalizing) operation : '(.*)' ?\((0x\w+)\)")
_WALK_VISIT = re.compile(r'Visiting op: (?:%[^=]*= )?"?([\w.]+)')
_REASON = re.compile(r" *(?:\*\* (?:Match )?Failure *:|Match Failure *:) (.*)")
_VERDICT = re.compile(r"( *)\} -> \w+(?: : (.*))?")
_ERASE = re.compile(r" *\*\* Erase *: '.*' ?\((0x\w+)\)")
_LINE = re.compile(r' loc\("<stdin>":(\d+):\d+\)$')
_NAMESPACE = re.compile(r"(?:\{anonymous\}|\(anonymous namespace\)|\w+)::")
_VECTORIZER_REASON = re.compile(
    r"(?i)fail|n't|not? support|unsupported|unexpected|must |only |\?,|\?$"
)
_DYNAMIC_SIZE = str(-(2**63))


@dataclass(eq=False)
class Visit:
    """All that the drivers tried on one op."""

    op: str
    address: int | None
    attempts: dict[str, str | None] = field(default_factory=dict)
    """The patterns that did not match, each with its reason."""
    verdict: str = ""
    indent: int = 0
    trying: str = ""
    line: int | None = None
    """Of the input, where the log has locations."""


@dataclass(frozen=True)
class Change:
    pattern: str | None
    """`None` for what the driver itself does: `dump` tells a fold from erasing a dead op."""
    op: str
    logged: str | None = None
    """The dump, with the log's prefix on each line."""

    @cached_property
    def dump(self) -> str | None:
        """The function around the op afterwards; for a fold, only the op's parent."""
        prefix = _PREFIX.match(self.logged or "")
        return prefix and prefix.string[prefix.end() : -1].replace(f"\n{prefix[0]}", "\n")

    @property
    def first_line(self) -> str:
        """Of the dump, which tells what it is a dump of."""
        return _PREFIX.sub("", (self.logged or "")[:2000].partition("\n")[0], 1)


@dataclass
class PatternLog:
    visits: list[Visit] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    vectorizer_said: list[str] = field(default_factory=list)
    addresses: dict[OpPath, int] = field(default_factory=dict)
    """Of the ops that the pass left; of those that it was given, if it did not finish."""
    given_addresses: dict[OpPath, int] = field(default_factory=dict)
    is_conversion: bool = False
    """A dialect conversion puts off its replacements, so the IR in its dumps cannot be run."""
    cut_short: str | None = None


def pattern_log(run: PassRun, *, dumps: bool, most_bytes: int) -> PatternLog:
    if run.step.opt:
        return _tool_log(run, dumps, most_bytes)
    told: list[dict[OpPath, int]] = []
    cut_short = None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        path.touch()
        try:
            job = run.job(_run_logged, on_message=told.append)
            job(run.input.data, run.step, path, dumps, most_bytes)
        except WorkerDied as death:
            cut_short = _why_cut_short(death, path.stat().st_size >= most_bytes, most_bytes)
        log = _LogReader().read(path.read_text(encoding="utf-8", errors="replace"))
    given, left = (told[0], told[-1]) if told else ({}, {})
    return replace(log, addresses=left, given_addresses=given, cut_short=cut_short)


def _why_cut_short(death: WorkerDied, is_full: bool, most_bytes: int) -> str:
    if is_full:
        return f"MLIR's log of this pass grew past {most_bytes / 2**20:.0f} MiB"
    return f"While logging this pass, MLIR {death.message}"


def _debug_types(dumps: bool) -> list[str]:
    return [*_DRIVERS, f"pattern-application:{2 if dumps else 1}"]


def _tool_log(run: PassRun, dumps: bool, most_bytes: int) -> PatternLog:
    given = run.given.snapshot
    logged = debug_log(given, run.step, _debug_types(dumps), most_bytes, located=not dumps)
    log = _LogReader().read(logged.text)
    if logged.death:
        is_full = isinstance(logged.death, TooManyMessages)
        log.cut_short = _why_cut_short(logged.death, is_full, most_bytes)
    if not dumps:
        log.addresses = _addresses_by_line(logged.left or given.module, log.visits)
    return log


def _addresses_by_line(module: Op, visits: list[Visit]) -> dict[OpPath, int]:
    """Another process's ops are known by their names and the lines that they came from.

    The log gives no line for an op with regions. Those are matched only if all fared alike.
    """
    alike: defaultdict[tuple[str, int | None], list[Visit]] = defaultdict(list)
    for visit in visits:
        alike[visit.op, visit.line].append(visit)
    addresses = {}
    for path, op in all_ops(module):
        found = alike[op.name, None if op.regions else op.line] or alike[op.name, None]
        if found and (found[0].line or all(each.attempts == found[0].attempts for each in found)):
            addresses[path] = found[-1].address or 0
    return addresses


def _run_logged(data: bytes, step: Step, path: Path, dumps: bool, most_bytes: int) -> None:
    is_python = isinstance(step.python, PatternPass)
    if is_python:
        step = replace(step, python=replace(step.python, logs="dumps" if dumps else "attempts"))
    kinds = [] if is_python else _debug_types(dumps)
    with opened(data) as module:
        tell(_addresses(module))
        with (
            path.open("wb") as file,
            stderr_to(file),
            file_size_limit(most_bytes),
            _debugging(kinds),
        ):
            succeeded, _, _ = apply_step(module, step)
        if succeeded:
            tell(_addresses(module))


def _addresses(module: Any) -> dict[OpPath, int]:
    return {path: address_of(op) for path, op in native_ops(module)}


@contextmanager
def _debugging(kinds: list[str]) -> Iterator[None]:
    if not kinds or current_build() == "jaxlib":  # built without debug output
        yield
        return
    ir._GlobalDebug.set_types(kinds)
    ir._GlobalDebug.flag = True
    try:
        with _buffered_log():
            yield
    finally:
        ir._GlobalDebug.flag = False


@contextmanager
def _buffered_log() -> Iterator[None]:
    """LLVM writes each word of its log by itself, which takes ten times as long as all the rest.

    The bindings cannot change that, so this calls `llvm::dbgs().SetBuffered()` by its C++ name.
    """
    library = ctypes.CDLL(mlir_module("_mlir_libs._mlir").__file__)
    library._ZN4llvm4dbgsEv.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(library._ZN4llvm4dbgsEv())
    library._ZN4llvm11raw_ostream11SetBufferedEv(stream)
    try:
        yield
    finally:
        library._ZN4llvm11raw_ostream11SetBufferedEv(stream)  # which flushes it
        unbuffer = library._ZN4llvm11raw_ostream16SetBufferAndModeEPcmNS0_10BufferKindE
        unbuffer(stream, None, ctypes.c_size_t(0), 0)


class _LogReader:
    def __init__(self) -> None:
        self._log = PatternLog()
        self._by_address: dict[int, Visit] = {}
        self._open: list[Visit] = []
        """A conversion visits the ops that a pattern made while the pattern's own op is open."""
        self._closed = Visit("", None)

    def read(self, log: str) -> PatternLog:
        position = 0
        while (found := log.find("] // *** IR Dump After", position)) >= 0:
            dump = _DUMP.match(log, log.rfind("\n", 0, found) + 1)
            if not dump or dump.end() == len(log):  # the log was cut off in it
                break
            self._read_lines(log[position : dump.start()])
            self._add_change(dump[3], is_fold="Folding" in dump[2])
            position = dump.end()
        self._read_lines(log[position : found if found >= 0 else None])
        self._log.visits += self._by_address.values()
        return self._log

    def _read_lines(self, lines: str) -> None:
        for line in lines.split("\n"):
            prefix = _PREFIX.match(line)
            text = line[prefix.end() if prefix else 0 :]
            if prefix and prefix[1] == "linalg-vectorization":
                text = text.replace(_DYNAMIC_SIZE, "?")
                if _VECTORIZER_REASON.search(text) and " ins(" not in text:
                    self._log.vectorizer_said.append(text.strip()[:300])
            elif text:
                self._read_line(text)

    def _add_change(self, dump: str, is_fold: bool) -> None:
        visit = self._closed if is_fold or not self._open else self._open[-1]
        visit.attempts.clear()
        self._log.changes.append(Change(None if is_fold else visit.trying, visit.op, dump))

    def _read_line(self, text: str) -> None:
        current = self._open[-1] if self._open else Visit("", None)
        if found := _VISIT.match(text):
            self._visit(found[2], int(found[3], 16), len(found[1]))
            self._log.is_conversion |= "Legalizing" in text
        elif found := _WALK_VISIT.match(text):
            self._open = [Visit(found[1], None)]
            self._log.visits += self._open
        elif text.startswith('Trying to match "'):
            current.trying = _NAMESPACE.sub("", text.split('"', 1)[1][:-1]) or "an unnamed pattern"
            current.attempts[current.trying] = None
        elif (found := _REASON.match(text)) and current.trying:
            current.attempts[current.trying] = found[1].strip() or None
        elif text.endswith("-> matchAndRewrite successful"):
            current.attempts.pop(current.trying, None)
        elif found := _VERDICT.match(text):
            self._end(len(found[1]), found[2] or "")
        elif found := _ERASE.match(text):
            self._by_address.pop(int(found[1], 16), None)
        elif current.line is None and f'"{current.op}"(' in text and (found := _LINE.search(text)):
            current.line = int(found[1])

    def _visit(self, op: str, address: int, indent: int) -> None:
        visit = self._by_address.get(address)
        if visit is None or visit.op != op:
            visit = self._by_address[address] = Visit(op, address)
        self._open = [*(each for each in self._open if each.indent < indent), visit]
        visit.indent = indent

    def _end(self, indent: int, verdict: str) -> None:
        while self._open and self._open[-1].indent >= indent:
            self._closed = self._open.pop()
            self._closed.verdict = verdict
        if verdict == "operation is trivially dead":
            self._log.changes.append(Change(None, self._closed.op))
        elif self._open and "failed to legalize generated" in verdict:
            self._open[-1].attempts[self._open[-1].trying] = re.sub(r"\(0x\w+\)", "", verdict)
