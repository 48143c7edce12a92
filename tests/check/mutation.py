"""Plants one small fault in one stage of a lowering, to see whether `check` blames that stage."""

import re
import subprocess
from dataclasses import replace

import workbench as wb
from workbench.ir.bindings import installed_file
from workbench.program import trace_of_stages
from workbench.running.outputs import printed_answer

ORDERED = "subi|subf|divf|divsi|divui|remsi|remui|sub|fsub|fdiv|sdiv|udiv|srem|shli|shrui"
MUTATIONS = {
    "offset": (r"(constant[ (])(\d+)( : (?:index|i64|i32))", lambda m: f"{m[1]}{int(m[2]) + 1}{m[3]}"),
    "stride": (r"(constant dense<|strided<\[|strides: \[)(\d+)(?![.\d])", lambda m: f"{m[1]}{int(m[2]) + 1}"),
    "mask": (r"(?<=dense<)true|(?<=[\[ ])true(?=,|\]> )|(?<=cmp\")slt|(?<=cmpi )slt", lambda m: "false" if m[0] == "true" else "sle"),
    "swapped operands": (rf"(\.(?:{ORDERED}) |\[)(%\w+), (?!\2\b)(%\w+)", lambda m: f"{m[1]}{m[3]}, {m[2]}"),
}  # fmt: skip


def planted(trace, chance):
    """A stage's index, and the trace with a fault there and the later passes run on top of it."""
    index = chance.choice([n for n, stage in enumerate(trace) if stage.changed])
    text = trace[index].text
    places = [(list(re.finditer(pattern, text)), change) for pattern, change in MUTATIONS.values()]
    matches, change = chance.choice([each for each in places if each[0]])
    match = chance.choice(matches)
    snapshot = wb.load(text[: match.start()] + change(match) + text[match.end() :]).stage.snapshot
    rest = wb.Program(replace(trace[index].stage, snapshot=snapshot)).lower(
        trace.steps[index : len(trace) - 1]
    )
    return index, trace_of_stages(rest[-1].stage.lineage(), rest.failure)


def runner_answer(trace):
    """What `mlir-runner` makes of the last stage: a judge that shares nothing with `check`."""
    libraries = [
        installed_file("mlir", f"lib/libmlir_{name}_utils.so") for name in ("runner", "c_runner")
    ]
    result = re.search(r"llvm.func @main\(\) -> (\w+)", trace[-1].text)
    command = [
        installed_file("mlir", "bin/mlir-runner"),
        f"--entry-point-result={result[1] if result else 'void'}",
        *(f"--shared-libs={library}" for library in libraries),
    ]
    try:
        done = subprocess.run(
            command, input=trace[-1].text, capture_output=True, text=True, timeout=10
        )
    except subprocess.TimeoutExpired:
        return "no end"
    return done.returncode, re.sub(r"base@ = \S+|offset = \S+|strides = \[.*?\]", "", done.stdout)


def interpreted_answer(stage):
    """For XeGPU, which nothing else here runs: the output to the letter, with no tolerance."""
    run = stage.run(timeout=10)
    return printed_answer(run), [fault.kind for fault in run.faults]


def blamed_share(trace, chance, count, on_runner):
    """Of `count` tries: how many faults changed the answer, and how many were blamed rightly."""
    right = runner_answer(trace) if on_runner else interpreted_answer(trace[0])
    changing = blamed = 0
    for _ in range(count):
        try:
            index, mutant = planted(trace, chance)
            if on_runner and mutant.failure:
                continue
            answer = runner_answer(mutant) if on_runner else interpreted_answer(mutant[index])
        except (wb.WorkbenchError, IndexError):  # the verifier caught it, or there is no place
            continue
        if answer != right:
            changing += 1
            blamed += mutant[: index + 2].check(timeout=10).first_bad == index
    return changing, blamed
