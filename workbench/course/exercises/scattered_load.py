"""Exercises of the lesson on offsets and scattered loads."""

from typing import Any

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import computes, listing_of, predicts
from workbench.ir.model import Op, Value
from workbench.loading import load_program
from workbench.program import Program
from workbench.runs.entry import callee_of, find_entry

_WINDOW = """func.func @window(%grid: memref<6x10xf32>) -> vector<2x3xf32> {
  %row = arith.constant 2 : index
  %col = arith.constant 4 : index
  %pad = arith.constant 0.0 : f32
  %v = vector.transfer_read %grid[%row, %col], %pad {in_bounds = [true, true]} : memref<6x10xf32>, vector<2x3xf32>
  return %v : vector<2x3xf32>
}"""
_COLUMN = """func.func @column(%flat: memref<48xf32>) -> vector<6xf32> {
  %step = vector.step : vector<6xindex>
  %stride = arith.constant dense<8> : vector<6xindex>
  %base = arith.constant dense<3> : vector<6xindex>
  %scaled = arith.muli %step, %stride : vector<6xindex>
  %offsets = arith.addi %scaled, %base : vector<6xindex>
  %all = arith.constant dense<true> : vector<6xi1>
  %v = xegpu.load %flat[%offsets], %all : memref<48xf32>, vector<6xindex>, vector<6xi1> -> vector<6xf32>
  return %v : vector<6xf32>
}"""


def _executed_offsets() -> Any:
    stage = load_program(_WINDOW).lower("transfer-to-scatter")[-1]
    scattered = next(op for op in stage.module.walk() if op.name == "xegpu.load")
    return stage.run().value(scattered.operands[1].name)


def _is_loaded(value: Value, calls: tuple[Op, ...] = ()) -> bool:
    """Whether an xegpu.load gave it, perhaps reshaped or in a called function."""
    source = value.owner
    if not isinstance(source, Op):
        return False
    if source.name == "vector.shape_cast":
        return _is_loaded(source.operands[0], calls)
    if source.name == "func.call" and source not in calls and (callee := callee_of(source)):
        position = source.results.index(value)
        returns = [op for op in callee.children() if op.name == "func.return"]
        loaded = [_is_loaded(op.operands[position], (*calls, source)) for op in returns]
        return bool(loaded) and all(loaded)
    return source.name == "xegpu.load"


def _returns_the_load(program: Program) -> None:
    """The result is what an xegpu.load gave, and that load took it straight from the argument."""
    for op in find_entry(program.module).walk():
        if op.name == "func.return" and not _is_loaded(op.operands[0]):
            raise Wrong(
                f"line {op.line} returns {op.operands[0].name}, and the task asks for "
                "what an xegpu.load gives.",
                listing_of(program, [op]),
            )
    for access in program.run().accesses().accesses:
        if access.kind != "read":
            raise Wrong(
                f"line {access.line}: {access.op} writes to {access.buffer.name}, and the task "
                "asks for the column to be loaded from where it lies."
            )


predict_the_offsets = Exercise(
    "Predict the offsets of a 2×3 tile at [2, 4] of a 6×10 buffer.",
    predicts(_executed_offsets, "the offsets"),
    hint="One row down is 10 elements further: the width of the buffer, and not of the tile.",
    solution=[[24, 25, 26], [34, 35, 36]],
    mistake=[[24, 25, 26], [27, 28, 29]],
)
load_a_column = Exercise(
    "Fix the offsets so that the load gives column 3 of the 6×8 matrix.",
    computes(_COLUMN, _returns_the_load, drawn_as=(6, 8)),
    hint="The base is the offset of the column's top element. The stride is one row's length.",
    solution=_COLUMN,
    mistake=_COLUMN.replace("dense<8>", "dense<6>"),
)
