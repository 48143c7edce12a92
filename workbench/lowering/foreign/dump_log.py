"""Reads another compiler's IR dumps, from a log or a tree directory, as stages.

A pass on functions dumps each by itself, and runs its neighbours on one function before it starts
on the next. Those dumps are sorted back into one stage for each pass.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.ir.cleaning import code_only, plain_spaces
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.files import check_size, decoded, read_path
from workbench.ir.ir_text import MODULE, Head, definitions, spliced, without_aliases
from workbench.lowering.foreign.dumps import Dump, dumps_in, module_in, op_within
from workbench.lowering.foreign.tool import text_snapshot
from workbench.lowering.foreign.tool_output import crash_words, diagnostics_in
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step

_TREE_FILE = re.compile(r"((?:\d{1,9}_)+).*\.mlir")
_ONLY_PARTS = "until the log dumps the whole module, a stage holds only the ops dumped so far"
_UNNAMED = "a later pass"


@dataclass(eq=False)
class _Pass:
    name: str
    op: str
    dumps: list[Dump] = field(default_factory=list)

    @property
    def step(self) -> Step:
        return Step(self.name, anchors=() if self.op == MODULE else (self.op,), builds=())


def is_dump_log(text: str) -> bool:
    """One complete dump with nothing around it is a program, as people paste them."""
    leading, dumps = dumps_in(text)
    if len(dumps) != 1:
        return bool(dumps)
    only = dumps[0]
    chatter = f"{leading}\n{only.trailing}"
    if only.failed or crash_words(chatter) or diagnostics_in(code_only(chatter)):
        return True
    return only.head.op == MODULE and bool(only.text) and bool(module_in(only.trailing))


def read_log(text: str, name: str) -> tuple[list[Stage], Failure | None]:
    return _stages(*dumps_in(text), name)


def read_tree(directory: Path) -> tuple[list[Stage], Failure | None]:
    """What `--mlir-print-ir-tree-dir` wrote. The counters in the files' names give the order."""
    files = sorted(
        (_order(found[1], path), path)
        for path in directory.rglob("*.mlir")
        if (found := _TREE_FILE.fullmatch(path.name)) and path.is_file()
    )
    check_size(sum(path.stat().st_size for _, path in files), str(directory))
    dumps = []
    for _, path in files:
        found_here = dumps_in(plain_spaces(decoded(read_path(path))))[1]
        never_written = Dump(
            True, path.stem.lstrip("0123456789_"), False, 0, None, Head(MODULE, "")
        )
        dumps += [replace(each, folder=str(path.parent)) for each in found_here or [never_written]]
    if not any(dump.line for dump in dumps):
        raise WorkbenchError(
            f"{directory} is a folder with no IR dumps in it. Give a file, or a folder that "
            "--mlir-print-ir-after-all --mlir-print-ir-tree-dir wrote."
        )
    return _stages("", dumps, directory.resolve().name)


def _order(counters: str, path: Path) -> list[tuple[str, int]]:
    """A file's name has a counter for each folder that it is in: the passes run on that op."""
    counts = [int(count) for count in counters.split("_")[:-1]]
    return list(zip(path.parent.parts[-len(counts) :], counts, strict=False))


def _stages(leading: str, dumps: list[Dump], name: str) -> tuple[list[Stage], Failure | None]:
    stop = next((i for i, dump in enumerate(dumps) if dump.failed or not dump.text), len(dumps))
    said = dict(zip(map(id, dumps), [leading, *(dump.trailing for dump in dumps)], strict=False))
    usable = dumps[:stop]
    if not usable and dumps and dumps[0].text:
        left = Diagnostic("note", f"the log has no IR but this, as {dumps[0].name} left it")
        only = Stage(text_snapshot(dumps[0].text), name, dumps[0].text, diagnostics=(left,))
        return [only], _failure([replace(dumps[0], trailing=leading), *dumps], 1, only, True)
    if not usable:
        words = crash_words(dumps[0].trailing) if dumps else None
        reasons = [*map(str, diagnostics_in(leading)), *([words] if words else [])]
        line = dumps[0].line if dumps else 1
        message = f"{name}:{line}: the first IR dump is cut short, so there is no stage to show."
        raise WorkbenchError("\n".join([message, *reasons]), line)
    befores, afters = (
        _passes([d for d in usable if d.is_after == is_after]) for is_after in (0, 1)
    )
    in_pieces = any(not _is_whole(each) for each in (*befores, *afters))
    stages: list[Stage] = []

    def add(text: str, step: Step | None, chatter: str = "") -> None:
        snapshot = text_snapshot(text)
        last = stages[-1] if stages else None
        diagnostics = tuple(diagnostics_in(chatter))
        if not last and not usable[0].whole and usable[0].head.op != MODULE:
            diagnostics += (Diagnostic("note", _ONLY_PARTS),)
        stages.append(Stage(snapshot, name, snapshot.text, step, last, diagnostics))

    if not usable[0].is_after:
        given = _states_before(befores, in_pieces)
        add(given[0], None, leading)
    # Without dumps after the passes, the dump before each shows what the last one did.
    steps = [each.step for each in afters or befores]
    for index, (each, step) in enumerate(zip(afters or befores[1:], steps, strict=False)):
        last = stages[-1].snapshot.text if stages else ""
        text = _after(last, each, in_pieces) if afters else given[index + 1]
        add(text, step, "\n".join(said[id(dump)] for dump in each.dumps))
    if not afters and stop == len(dumps) and (output := module_in(dumps[-1].trailing)):
        add(without_aliases(output) if in_pieces else output, steps[-1])
    return stages, _failure(dumps, stop, stages[-1], bool(afters))


def _is_whole(each: _Pass) -> bool:
    return each.op == MODULE or (len(each.dumps) == 1 and bool(each.dumps[0].whole))


def _passes(dumps: list[Dump]) -> list[_Pass]:
    passes: list[_Pass] = []
    for on_module, group in groupby(dumps, lambda dump: dump.head.op == MODULE):
        if on_module:
            passes += [_Pass(dump.name, MODULE, [dump]) for dump in group]
        else:
            module = passes[-1].dumps[0].text if passes else None
            heads = Counter(head for head, _, _ in definitions((module or "").split("\n")))
            passes += _nested_passes(list(group), heads)
    return passes


def _nested_passes(dumps: list[Dump], heads: Counter[Head]) -> list[_Pass]:
    """`heads` counts ops of one name, such as the kernels outlined from one function."""
    found: list[_Pass] = []
    reached: defaultdict[tuple[str, Head], list[_Pass]] = defaultdict(list)
    for dump in dumps:
        earlier, namesakes = reached[dump.folder, dump.head], 1 if dump.folder else heads[dump.head]
        is_full = [earlier.count(each) >= max(namesakes, 1) for each in found]
        start = max((at + 1 for at, full in enumerate(is_full) if full), default=0)
        ahead = [each for each in found[start:] if each.op == dump.head.op]
        match = next((each for each in ahead if each.name == dump.name), None)
        if match is None:
            match = _Pass(dump.name, dump.head.op)
            unseen = [each for each in ahead if each not in earlier]
            found.insert(found.index(unseen[0]) if unseen else len(found), match)
        match.dumps.append(dump)
        earlier.append(match)
    return found


def _states_before(befores: list[_Pass], in_pieces: bool) -> list[str]:
    """What a pass does not run on is as the next dump shows it, so these are found backwards."""
    text = ""
    for each in befores:
        text = _after(text, each, in_pieces)
    states = []
    for each in reversed(befores):
        text = _after(text, each, in_pieces)
        states.append(text)
    return states[::-1]


def _after(text: str, each: _Pass, in_pieces: bool) -> str:
    """A function dumped alone has no aliases, so where there are such, no stage keeps any."""
    spelled = [without_aliases(d.text or "") if in_pieces else d.text or "" for d in each.dumps]
    if each.op == MODULE:
        nested = each.dumps[0].head.symbol and f"  module @{each.dumps[0].head.symbol} " in text
        return spliced(text, spelled) if nested else spelled[0]
    if not each.dumps[0].whole:
        return spliced(text, spelled)
    if not in_pieces:
        return spelled[0]
    ops = [op_within(whole, dump.head) for whole, dump in zip(spelled, each.dumps, strict=True)]
    return spliced(text or spelled[0], [op for op in ops if op])


def _failure(dumps: list[Dump], stop: int, last: Stage, has_afters: bool) -> Failure | None:
    stopper = dumps[stop] if stop < len(dumps) else None
    chatter = "\n".join(dump.trailing for dump in dumps[stop - 1 : stop + 1])
    unfinished = None if dumps[stop - 1].is_after else dumps[stop - 1]
    culprit = stopper or unfinished
    errors = [each.message for each in diagnostics_in(chatter) if each.severity == "error"]
    if stopper and stopper.failed:
        kind, happened = "error", f"failed: {errors[0] if errors else 'the log gives no reason'}"
    elif words := crash_words(chatter):
        kind, happened = "crash", f"crashed: {words}"
    elif stopper:
        side = "after" if stopper.is_after else "before"
        kind, happened = "crash", f"has no result: the dump {side} it is cut short"
    elif errors:
        kind, happened = "error", f"failed: {errors[0]}"
    elif unfinished and has_afters:
        kind, happened = "crash", "has no result: the log ends while it runs"
    else:
        return None
    step = _Pass(culprit.name, culprit.head.op).step if culprit else Step(_UNNAMED, builds=())
    where = f"{last.name}:{culprit.line}" if culprit and not culprit.folder else last.name
    advice = "" if culprit else "\nWith --mlir-print-ir-before-all too, the log would name it."
    return Failure(str(step), kind, f"{where}: {step} {happened}{advice}", None, last, step)
