"""Reads another compiler's IR dumps, from a log or a tree directory, as stages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.ir.cleaning import code_only, plain_spaces
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.files import check_size, decoded, read_path
from workbench.ir.ir_text import MODULE, Head
from workbench.ir.parsing import text_snapshot
from workbench.ir.snapshot import ToGeneric
from workbench.lowering.foreign.dumps import Dump, dumps_in, module_in
from workbench.lowering.foreign.history import history_of
from workbench.lowering.foreign.tool_output import crash_words, diagnostics_in
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step

_TREE_FILE = re.compile(r"((?:\d{1,9}_)+).*\.mlir")
_UNNAMED = "a later pass"

Recording = tuple[list[Stage], Failure | None]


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


def read_log(text: str, name: str, to_generic: ToGeneric | None = None) -> Recording:
    return _stages(*dumps_in(text), name, to_generic)


def is_dump_tree(directory: Path) -> bool:
    """Whether `--mlir-print-ir-tree-dir` wrote it. Tests may have numbered names too."""
    files = list(islice(_tree_files(directory), 5))
    is_all_numbered = all(_TREE_FILE.fullmatch(path.name) for path in directory.rglob("*.mlir"))
    return is_all_numbered and any(b"IR Dump " in read_path(path)[:100] for _, path in files)


def _tree_files(directory: Path) -> Iterator[tuple[list[tuple[str, int]], Path]]:
    for path in directory.rglob("*.mlir"):
        if (found := _TREE_FILE.fullmatch(path.name)) and path.is_file():
            yield _order(found[1], path), path


def read_tree(directory: Path, to_generic: ToGeneric | None = None) -> Recording:
    """What `--mlir-print-ir-tree-dir` wrote. The counters in the files' names give the order."""
    files = sorted(_tree_files(directory))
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
    return _stages("", dumps, directory.resolve().name, to_generic)


def _order(counters: str, path: Path) -> list[tuple[str, int]]:
    """A file's name has a counter for each folder that it is in: the passes run on that op."""
    counts = [int(count) for count in counters.split("_")[:-1]]
    return list(zip(path.parent.parts[-len(counts) :], counts, strict=False))


def _stages(leading: str, dumps: list[Dump], name: str, to_generic: ToGeneric | None) -> Recording:
    stop = next((i for i, dump in enumerate(dumps) if dump.failed or not dump.text), len(dumps))
    usable = dumps[:stop]
    if not usable and dumps and dumps[0].text:
        left = Diagnostic("note", f"the log has no IR but this, as {dumps[0].name} left it")
        snapshot = text_snapshot(dumps[0].text, to_generic)
        only = Stage(snapshot, name, snapshot.text, diagnostics=(left,))
        return [only], _failure([replace(dumps[0], trailing=leading), *dumps], 1, only, True)
    if not usable:
        words = crash_words(dumps[0].trailing) if dumps else None
        reasons = [*map(str, diagnostics_in(leading)), *([words] if words else [])]
        line = dumps[0].line if dumps else 1
        message = f"{name}:{line}: the first IR dump is cut short, so there is no stage to show."
        raise WorkbenchError("\n".join([message, *reasons]), line)
    output = module_in(dumps[-1].trailing) if stop == len(dumps) else None
    stages: list[Stage] = []
    for state in history_of(usable, leading, output):
        last = stages[-1] if stages else None
        snapshot = text_snapshot(state.text, to_generic)
        snapshot = last.snapshot if last and last.snapshot == snapshot else snapshot
        stages.append(Stage(snapshot, name, snapshot.text, state.step, last, state.diagnostics))
    if not output and not usable[-1].is_after:
        stages[-1] = replace(stages[-1], unlogged_pass=usable[-1].name)
    return stages, _failure(dumps, stop, stages[-1], _dumps_every_result(usable))


def _dumps_every_result(dumps: Sequence[Dump]) -> bool:
    """Under `--mlir-print-ir-after-change`, a pass with no dump after it has not crashed."""
    skips = (a.head == b.head and not a.is_after and not b.is_after for a, b in pairwise(dumps))
    return any(dump.is_after for dump in dumps) and not any(skips)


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
    anchors = (culprit.head.op,) if culprit and culprit.head.op != MODULE else ()
    step = Step(culprit.name if culprit else _UNNAMED, anchors=anchors, builds=())
    where = f"{last.name}:{culprit.line}" if culprit and not culprit.folder else last.name
    advice = "" if culprit else "\nWith --mlir-print-ir-before-all too, the log would name it."
    return Failure(str(step), kind, f"{where}: {step} {happened}{advice}", None, last, step)
