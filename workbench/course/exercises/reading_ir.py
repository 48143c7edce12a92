"""Exercises of the lesson on reading IR."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import computes, predicts
from workbench.loading import load_program

_COUNTING = """func.func @main() -> vector<4xindex> {
  %step = vector.step : vector<4xindex>
  %three = arith.constant dense<3> : vector<4xindex>
  %scaled = arith.muli %step, %three : vector<4xindex>
  %result = arith.subi %scaled, %step : vector<4xindex>
  return %result : vector<4xindex>
}"""
_SQUARES = """func.func @squares(%data: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = arith.constant 8 : index
  scf.for %i = %c0 to %end step %c1 {
    %x = memref.load %data[%i] : memref<8xf32>
    %y = arith.mulf %x, %x : f32
    memref.store %y, %data[%i] : memref<8xf32>
  }
  return
}"""

predict_a_vector = Exercise(
    "Predict the four numbers that the function returns.",
    predicts(lambda: load_program(_COUNTING).run().results[0], "the result"),
    hint="vector.step gives 0, 1, 2, 3. Using a value does not change it: %step is still that.",
    solution=[0, 2, 4, 6],
    mistake=[0, 3, 6, 9],
)
square_them_all = Exercise(
    "Fix the function so that it squares all eight elements.",
    computes(_SQUARES),
    hint="The loop stops before its upper bound. And which value does the store write?",
    solution=_SQUARES,
    mistake=_SQUARES.replace("constant 8", "constant 7"),
)
