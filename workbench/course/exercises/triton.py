"""Exercises of the lesson on Triton. Only a judge imports Triton, which is optional."""

import linecache
from functools import cache
from typing import Any

import numpy as np

from workbench.course.exercises.base import CellSource, Exercise, Wrong
from workbench.course.exercises.judges import predicts
from workbench.lowering.foreign.triton.stages import require_triton
from workbench.program import Program
from workbench.runs.result import Run
from workbench.triton_launch import triton
from workbench.views.of_runs.array import show

_TILE, _SIDE = 256, 32
_FEWEST_SECTORS = 256

_MASKED = """@triton.jit
def answer(x, y, out, n):
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    inside = offsets < n
    total = tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside)
    tl.store(out + offsets, total, mask=inside)
"""
_BY_ROWS = """@triton.jit
def answer(x, scales, out):
    row, columns = tl.program_id(0), tl.arange(0, 32)
    offsets = row * 32 + columns
    tl.store(out + offsets, tl.load(x + offsets) * tl.load(scales + columns))
"""
_STRIDED = """@triton.jit
def answer(x, out, STRIDE: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + STRIDE * tl.arange(0, 32))))
"""


def _kernel_of(answer: Any) -> Any:
    require_triton()
    if isinstance(answer, CellSource):
        names: dict[str, Any] = {"__name__": __name__}
        source = f"import triton\nimport triton.language as tl\n{answer}"
        file = f"<answer {hash(source)}>"
        # Triton reads a kernel's source back from its file.
        linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
        exec(compile(source, file, "exec"), names)
        return names["answer"]
    if not hasattr(answer, "arg_names"):
        raise Wrong("define a function named answer, with @triton.jit above it.")
    return answer


def _compile(kernel: Any, *args: Any, **options: Any) -> Program:
    trace = triton(kernel, *args, **options)
    if trace.failure:
        raise Wrong(trace.failure.message)
    return trace[-1]


def _require_out(run: Run, wanted: Any, case: str) -> None:
    if run.faults:
        raise Wrong(f"{case}, {run.faults[0]!r}", run.faults[0])
    if (wrong := run.args[2] != wanted).any():
        yours = show(run.args[2], "Your out, wrong cells marked", mark=wrong)
        raise Wrong(
            f"{case}, {wrong.sum()} elements of out are wrong.", yours, show(wanted, "Wanted")
        )


def _adds_any_length(answer: Any) -> str:
    kernel, chance = _kernel_of(answer), np.random.default_rng(0)
    for n in (400, 7, 513, 512):
        x, y = chance.integers(1, 50, (2, n)).astype(np.float32)
        program = _compile(kernel, x, y, np.zeros_like(x), n, grid=-(-n // _TILE))
        _require_out(program.run(timeout=10), x + y, f"with n = {n}")
    return "it gives x + y and stays inside its arrays, for n = 400, 7, 513 and 512."


def _scales_in_few_sectors(answer: Any) -> str:
    kernel, chance = _kernel_of(answer), np.random.default_rng(0)
    x, scales = np.zeros((_SIDE, _SIDE), np.float32), np.zeros(_SIDE, np.float32)
    program = _compile(kernel, x, scales, x.copy(), grid=_SIDE, num_warps=1)
    for most in (9, 1000):
        x, scales = (chance.integers(1, most, a.shape).astype(a.dtype) for a in (x, scales))
        run = program.run(x, scales, np.zeros_like(x), timeout=10)
        _require_out(run, x * scales, "on random whole numbers")
    recorded = [run.memory(workgroup=(number, 0, 0)) for number in range(_SIDE)]
    sectors = [
        sum(
            cost.lines
            for access, cost in zip(each.accesses, each.costs, strict=True)
            if access.buffer.argument in (0, 2)
        )
        for each in recorded
    ]
    said = f"its programs touch {sum(sectors):,} sectors of x and out"
    if sum(sectors) > _FEWEST_SECTORS:
        worst = recorded[int(np.argmax(sectors))]
        raise Wrong(f"the values are right, but {said}, and {_FEWEST_SECTORS} are enough.", worst)
    return f"the values are right, and {said}, the fewest possible."


@cache
def _sectors_by_stride() -> list[int]:
    kernel, x = _kernel_of(CellSource(_STRIDED)), np.zeros(512, np.float32)
    programs = (_compile(kernel, x, x.copy(), STRIDE=step, num_warps=1) for step in (2, 4, 8, 16))
    return [program.run().memory().costs[0].lines for program in programs]


add_the_masks = Exercise(
    "Fix the kernel so that it gives x + y for any n, and stays inside its arrays.",
    _adds_any_length,
    hint="Every access needs the mask: both loads, and the store.",
    solution=CellSource(_MASKED),
    mistake=CellSource(_MASKED.replace("y + offsets, mask=inside", "y + offsets")),
)
count_the_sectors = Exercise(
    "Predict how many sectors one warp's load touches at strides of 2, 4, 8 and 16 floats.",
    predicts(_sectors_by_stride, "the sector counts"),
    hint="A sector holds 8 floats. How many lanes share one? No lane needs more than one.",
    solution=[8, 16, 32, 32],
    mistake=[8, 16, 32, 64],
)
coalesce_the_scaling = Exercise(
    f"Give the same out, while all programs together touch {_FEWEST_SECTORS} sectors of x and out.",
    _scales_in_few_sectors,
    hint="Give each program a row. It then needs all 32 scales, and not one.",
    solution=CellSource(_BY_ROWS),
    mistake=CellSource(
        _BY_ROWS.replace("tl.program_id(0), tl.arange(0, 32)", "tl.arange(0, 32), tl.program_id(0)")
    ),
)
