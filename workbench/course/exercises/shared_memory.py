"""Exercises of the lesson on shared local memory."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import computes, listing_of, predicts, uses
from workbench.course.exercises.programs import as_typed, live_ops
from workbench.ir.diagnostics import position_of
from workbench.loading import example_text, load_program
from workbench.passes import building
from workbench.passes.base import Pass
from workbench.program import Program
from workbench.runs.result import MemoryAccess
from workbench.views.of_runs.array import show

_SWAP = """
func.func @main(%in: memref<8x32xf16>, %out: memref<8x32xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %padding = arith.constant 0.0 : f16
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1)
             workgroup(%slm : memref<8x32xf16, 3>) {
    %my_row = arith.muli %tx, %c4 : index
    %their_row = arith.subi %c4, %my_row : index
    %mine = vector.transfer_read %in[%my_row, %c0], %padding : memref<8x32xf16>, vector<4x32xf16>
    vector.transfer_write %mine, %slm[%my_row, %c0] : vector<4x32xf16>, memref<8x32xf16, 3>
    gpu.barrier
    %theirs = vector.transfer_read %slm[%their_row, %c0], %padding : memref<8x32xf16, 3>, vector<4x32xf16>
    vector.transfer_write %theirs, %out[%my_row, %c0] : vector<4x32xf16>, memref<8x32xf16>
    gpu.terminator
  }
  return
}"""
_SHAPE = (8, 32)
_THREE_ROWS = example_text("slm-add").replace("4x32", "3x24")


def _live_lanes() -> list[int]:
    accesses = load_program(_THREE_ROWS).lower()[-1].run().accesses().accesses
    shared = [each for each in accesses if each.buffer.space == "workgroup"]
    first_read = next(index for index, each in enumerate(shared) if each.kind == "read")
    return [int(store.mask.sum()) for store in shared[:first_read]]


@dataclass(frozen=True)
class _EraseLines(Pass):
    """Erases the ops without results that start on these lines."""

    lines: tuple[int, ...] = ()

    def run(self, module: Any) -> None:
        for op in reversed(building.nested_ops(module)):  # inner ops first
            if not len(op.results) and position_of(op.location)[0] in self.lines:
                op.erase()


def _swaps_through_slm(answer: Program) -> None:
    """With no race, which is judged apart, this leaves a barrier as the only way to swap."""
    program = load_program(load_program(answer.text).text)  # printed, with one op on a line
    buffers = np.ones(_SHAPE, np.float16), np.zeros(_SHAPE, np.float16)
    accesses = program.run(*buffers).accesses().accesses
    stores = {a.line for a in accesses if a.buffer.space == "workgroup" and a.kind != "read"}
    # Without its stores to SLM, whatever came from there is left undefined.
    starved = program.lower([_EraseLines(tuple(stores))])[-1].run(*buffers)
    from_slm = starved.undefined.get(("arg", 1), np.zeros(_SHAPE, bool))
    if not from_slm.all():
        raise Wrong(
            f"{np.count_nonzero(~from_slm)} of the {from_slm.size} numbers of the output do not "
            "come through shared local memory, and the task asks that all do.",
            show(from_slm, "1 where the output came through SLM"),
        )
    live_lines = {op.line for op in live_ops(program)}
    used = [access for access in accesses if access.line in live_lines]
    read, written = _cells_by_thread(used, 0), _cells_by_thread(used, 1)
    for thread, cells in written.items():
        if (np.roll(read[thread], _SHAPE[0] // 2, axis=0) & cells).any():
            raise Wrong(
                "one thread both fetches a tile and delivers it, so nothing is swapped. "
                "Each thread must get its tile from the other one.",
                show(read[thread], "1 where that thread reads the input"),
                show(cells, "1 where it writes the output"),
            )


def _cells_by_thread(accesses: list[MemoryAccess], argument: int) -> dict[Any, Any]:
    """For each subgroup and lane, the cells of that argument which it accesses."""
    cells: dict[Any, Any] = defaultdict(lambda: np.zeros(_SHAPE, bool))
    for access in accesses:
        if access.buffer.argument == argument:
            ids = (repeat(0) if each is None else each for each in (access.subgroups, access.lanes))
            for *thread, offsets, mask in zip(*ids, access.offsets, access.mask, strict=False):
                cells[tuple(thread)].flat[offsets[mask]] = True
    return cells


def _swaps_with_no_race(answer: Any) -> str:
    program = as_typed(answer)
    hosts = {op.parent for op in program.module.walk() if op.name == "gpu.launch"}
    for op in program.module.walk():
        if op.name == "gpu.barrier" and op.parent in hosts:
            raise Wrong(
                f"the barrier on line {op.line} is outside the gpu.launch, where no thread runs.",
                listing_of(program, [op]),
            )
    return computes(_SWAP, _swaps_through_slm, uses("gpu.barrier"))(answer)


count_the_lanes = Exercise(
    "A 3×24 f16 tile takes three stores. Predict how many lanes of each are not masked off.",
    predicts(_live_lanes, "the counts"),
    hint="The buffer is flattened first, so a chunk of 32 does not stop at the end of a row.",
    solution=[32, 32, 8],
    mistake=[24, 24, 24],
)
place_the_barrier = Exercise(
    "Add a barrier so that two threads swap their tiles through shared local memory with no race.",
    _swaps_with_no_race,
    hint="Every write to the shared buffer must lie before the barrier, and every read after it.",
    solution=_SWAP,
    mistake=_SWAP.replace("    gpu.barrier\n", "").replace(
        "gpu.terminator", "gpu.barrier\n    gpu.terminator"
    ),
)
