"""Reads what `MLIR_ENABLE_DUMP=1` printed. Its stages show without Triton, and need it to run."""

import re
from dataclasses import replace

from workbench.ir.cleaning import Part
from workbench.lowering.foreign.dump_log import Recording, read_log
from workbench.lowering.foreign.triton.stages import generic_form, is_triton, make_stage
from workbench.lowering.stage import Stage

_DUMP = re.compile(r"(?m)^(?=// -----// )")
_FIRST_PASS = re.compile(r"// -----// IR Dump Before .*[ (]inline\b")
_OUTER_PASS = re.compile(r".*(\binline\b|tritongpu-optimize-dot-operands)")
_KERNEL = re.compile(r"tt\.func public @([\w$.]+)")


def compilations_in(log: str) -> list[Part]:
    """A script logs each kernel that it launches, and an autotuner each configuration."""
    groups: list[list[str]] = [[]]
    has_started = has_reached_llvm = False
    for dump in _DUMP.split(log):
        if is_triton(dump):
            if has_reached_llvm or (has_started and _FIRST_PASS.match(dump)):
                groups.append([])
            has_started, has_reached_llvm = dump.startswith("// -----// "), False
        else:
            has_reached_llvm |= has_started and "llvm.func" in dump
        groups[-1].append(dump)
    parts, line = [], 1
    for text in map("".join, groups):
        parts.append(Part(line, text))
        line += text.count("\n")
    return parts


def kernel_of(compilation: Part) -> str:
    """Its name."""
    return found[1] if (found := _KERNEL.search(compilation.text)) else "?"


def read_compilation(text: str, name: str) -> Recording:
    logged, failure = read_log(_without_inner_dumps(text), name, generic_form)
    stages: list[Stage] = []
    for each in logged:
        stage = make_stage(each.snapshot.text, name, each.step, stages[-1] if stages else None)
        stages.append(replace(stage, diagnostics=each.diagnostics))
    return stages, failure and replace(failure, previous=stages[-1])


def _without_inner_dumps(log: str) -> str:
    """Some passes run the canonicalizer inside them, which would get the blame for their work."""
    kept, outer = [], None
    for dump in _DUMP.split(log):
        header = dump.partition("\n")[0]
        is_inner = "internal IR Dump" in header
        if outer and " canonicalize" in header:
            is_inner = "inline" not in outer[1] or "'builtin.module'" not in header
            outer = outer if is_inner and "inline" in outer[1] else None
        elif not is_inner:
            outer = _OUTER_PASS.match(header)
        kept.append("\n" * dump.count("\n") if is_inner and " error: " not in dump else dump)
    return "".join(kept)
