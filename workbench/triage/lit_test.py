"""Writes a bug down as one lit test, which needs no other file."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.check.recorded_witness import witness_comment
from workbench.errors import WorkbenchError
from workbench.lowering.stage import Failure
from workbench.lowering.step import Step
from workbench.passes.base import own_pass
from workbench.running.outputs import name_of
from workbench.triage.case import Case, Sighting, observe, repeated
from workbench.triage.harness import with_callees_defined, with_harness
from workbench.triage.native_run import libraries_for, native_runs
from workbench.triage.scripts import with_scripts_inside
from workbench.wording import shortened

_DIRECTIVE = re.compile(
    r"\b(RUN|CHECK[\w-]*|(?:RE)?DEFINE|XFAIL|REQUIRES|UNSUPPORTED|COM|WITNESS|RESULT):"
)
_NOT_LITERAL = re.compile(r"\[\[|\{\{|\}\}|0x[0-9a-f]+|-?nan|^ +| +$")
_NOTE_LINES = 8
_CHECKED = "workbench check %s{} | FileCheck %s"
_BOTH_WRONG = """mlir-runner prints the wrong value without the pass too, as when lowering repeats a
wrong fold. So the CHECK lines are from the workbench's interpreter."""
_SAME = "CHECK: {{^}}same"


def reproducer_of(sighting: Sighting) -> str:
    """A lit test of the last good stage; or of the input, if that stage cannot stand alone."""
    found = repeated(sighting)
    if found is None:
        return _log_of(sighting)
    if len(found.case.steps) > 1:
        with suppress(WorkbenchError):
            alone = found.case.starting_at(found.given, found.case.steps[-1:])
            if isinstance(found.outcome, Failure):
                found = replace(found, case=alone)
            elif (again := observe(alone)) and again.symptom == found.symptom:
                found = again
    return lit_test(found)


def lit_test(sighting: Sighting) -> str:
    """It fails while the bug is there, and passes once the bug is fixed."""
    sighting = with_callees_defined(with_scripts_inside(sighting))
    case, notes = sighting.case, _notes(sighting)
    if not case.witness:
        return _file([_opt_command(case)], notes, [], case)
    witness = witness_comment(case.witness)
    printing = with_harness(sighting)
    native = native_runs(printing)
    flags = native.flags if native and (native.shows_the_bug or native.are_both_wrong) else None
    if not printing or not (flags or (sighting.symptom.kind == "differs")):
        options = f" --on {case.witness.backend}" * (sighting.symptom.detail == "back end")
        options += " -p 'builtin.module()'" * (not case.steps)
        commands = [_opt_command(case)] * bool(case.steps) + [_CHECKED.format(options)]
        test = _file(commands, notes + _right_values(sighting), [witness, _SAME], case)
        return test + _result_comments(sighting)
    assert printing.case.witness and printing.reference and printing.actual
    outputs = printing.reference.output, printing.actual.output
    entry = str(printing.case.witness.entry)
    if native and flags:
        if native.are_both_wrong:
            notes.append(_BOTH_WRONG)
        else:
            outputs = native.right, native.wrong or ""
        libraries = ",".join(f"%{name}" for name in libraries_for(flags))
        runner = f"mlir-runner -e {shlex.quote(entry)} --entry-point-result=void"
        tools = [f"mlir-opt {shlex.join(flags)}", f"{runner} --shared-libs={libraries}"]
    else:
        notes.append("mlir-runner cannot show this, so the workbench interprets it.")
        tools = [f"workbench run - --entry {shlex.quote(entry)}"]
    command = " \\\n  | ".join([_opt_command(case), *tools, "FileCheck %s"])
    checks = _check_lines(printing, *outputs)
    return _file([command], notes, checks, printing.case) + _result_comments(printing)


def _result_comments(sighting: Sighting) -> str:
    """What the user's own pass made, for a reader who lacks the pass."""
    if not any(step.opt or _is_users_python(step) for step in sighting.case.steps):
        return ""
    lines = sighting.stages[-1].snapshot.text.rstrip().split("\n")
    return "\n" + "".join(f"// RESULT: {line}\n" for line in lines)


def recorded_result(source: str) -> str:
    """The IR in a lit test's RESULT lines; empty if it has none."""
    return "".join(f"{line}\n" for line in re.findall(r"(?m)^// RESULT: (.*)", source))


def _is_users_python(step: Step) -> bool:
    return bool(step.python) and type(step.python) is not own_pass(step.name)


def bare_test(sighting: Sighting) -> str:
    """The program under its RUN line and its witness, with nothing added to the IR."""
    case = sighting.case
    witness = [witness_comment(case.witness)] if case.witness else []
    return _file([_opt_command(case)], [], witness, case)


def _log_of(sighting: Sighting) -> str:
    """For a pass that cannot run here: the IR before and after it, as MLIR would dump them."""
    case, notes = replace(sighting.case, stage=sighting.given), _notes(sighting)
    if not case.witness:
        return _file([_opt_command(replace(case, steps=case.steps[-1:]))], notes, [], case)
    name = re.sub(r"[^\w-]+", "-", sighting.symptom.step).strip("-")
    dumps = [
        f"// -----// IR Dump {when} {name} ({name}) //----- //\n{stage.snapshot.text.rstrip()}\n"
        for when, stage in (("Before", sighting.given), ("After", sighting.stages[-1]))
    ]
    return "\n".join(
        [*_comments([_CHECKED.format("")], notes, [witness_comment(case.witness), _SAME]), *dumps]
    )


def _file(commands: Sequence[str], notes: Sequence[str], checks: Sequence[str], case: Case) -> str:
    return "\n".join(
        [*_comments(commands, notes, checks), case.stage.snapshot.text.rstrip() + "\n"]
    )


def _comments(commands: Sequence[str], notes: Sequence[str], checks: Sequence[str]) -> list[str]:
    runs = [f"RUN: {line}" for command in commands for line in command.split("\n")]
    said = [_DIRECTIVE.sub(r"\1 :", line) for note in notes for line in note.splitlines()]
    return ["".join(f"// {line}\n" for line in lines) for lines in (runs, said, checks) if lines]


def _opt_command(case: Case) -> str:
    steps, is_stablehlo = case.steps, case.stage.snapshot.build == "jaxlib"
    usual = "stablehlo-opt" if is_stablehlo else "mlir-opt"
    tool = next((Path(step.opt).name for step in steps if step.opt), usual)
    pipeline = f"--pass-pipeline=builtin.module({','.join(step.nested for step in steps)})"
    return f"{shlex.quote(tool)} %s {shlex.quote(pipeline)}"


def _notes(sighting: Sighting) -> list[str]:
    witness, steps = sighting.case.witness, sighting.case.steps
    notes = [shortened(line, 300) for line in sighting.description.splitlines()[:_NOTE_LINES]]
    for step in (each for each in steps if each.python):
        whose = "a Python pass" if _is_users_python(step) else "a pass of MLIR Workbench"
        notes.append(f"{step} is {whose}, which mlir-opt does not have.")
    if witness and witness.externals:
        names = ", ".join(f"@{name}" for name in witness.externals)
        notes.append(f"Python supplied {names}, which this file does not hold.")
    return notes


def _right_values(sighting: Sighting) -> list[str]:
    return [
        f"{name_of(each.key)} should be {np.array2string(each.expected, separator=', ')}"
        for each in sighting.differences
        if each.expected is not None
    ]


def _check_lines(sighting: Sighting, *outputs: str) -> list[str]:
    """What the input prints, up to the first line that the bad stage prints otherwise."""
    right, wrong = ([_pattern_for(line) for line in each.splitlines()] for each in outputs)
    said = re.search(r"output line (\d+)", sighting.description)
    lines: list[str] = []
    for index, pattern in enumerate(right[: int(said[1])] if said else right):
        is_rounded = said and index + 1 < int(said[1]) and pattern not in wrong[index : index + 1]
        if pattern:
            lines.append(f"CHECK{'-NEXT' * bool(lines)}: {'{{.+}}' if is_rounded else pattern}")
        elif lines:
            lines.append("CHECK-EMPTY:")
    return lines


def _pattern_for(line: str) -> str:
    """A FileCheck pattern for that whole line, wherever its buffers lie."""

    def as_regex(found: re.Match[str]) -> str:
        text = found[0]
        kinds = {"0x[0-9a-f]+": text.startswith("0x"), "-?nan": "nan" in text, " *": " " in text}
        regex = next((each for each, fits in kinds.items() if fits), f"[{text[0]}][{text[0]}]")
        return "{{" + regex + "}}"

    return line and "{{^}}" + _NOT_LITERAL.sub(as_regex, line) + "{{$}}"
