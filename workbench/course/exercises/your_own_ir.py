"""Exercises of the lesson on bringing your own IR."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import computes

_WRAPPED = """func.func @fragment(%a: vector<4xf32>, %b: vector<4xf32>) -> vector<4xf32> {
  %difference = arith.subf %a, %b : vector<4xf32>
  %distance = math.absf %difference : vector<4xf32>
  %result = arith.mulf %distance, %b : vector<4xf32>
  return %result : vector<4xf32>
}"""
_UPDATED = """func.func @clamp(%x: vector<8xf32>, %floor: f32) -> vector<8xf32> {
  %floors = vector.broadcast %floor : f32 to vector<8xf32>
  %result = arith.maximumf %x, %floors : vector<8xf32>
  return %result : vector<8xf32>
}"""

wrap_a_fragment = Exercise(
    "Make the fragment a function of %a and %b, in that order, that returns %result.",
    computes(_WRAPPED),
    hint="Values that the fragment uses and does not define become the function's arguments.",
    solution=_WRAPPED,
    mistake=_WRAPPED.replace("return %result", "return %distance"),
)
update_old_ir = Exercise(
    "Bring this function from an older MLIR up to date.",
    computes(_UPDATED),
    hint="Two ops were renamed, and each message gives the new name. A broadcast says `f32 to`.",
    solution=_UPDATED,
    mistake=_UPDATED.replace("maximumf", "minimumf"),
)
