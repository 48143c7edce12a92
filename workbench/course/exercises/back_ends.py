"""Exercises of the lesson on the interpreter, the CPU and the GPU."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import computes, predicts
from workbench.loading import load_program

_IDS = """gpu.module @kernels {
  gpu.func @ids(%out: memref<6xindex>) kernel {
    %block = gpu.block_id x
    %thread = gpu.thread_id x
    %blocks = gpu.grid_dim x
    %start = arith.muli %thread, %blocks : index
    %at = arith.addi %start, %block : index
    memref.store %block, %out[%at] : memref<6xindex>
    gpu.return
  }
}"""
_GUARDED = """gpu.module @kernels {
  gpu.func @negate(%data: memref<10xf32>) kernel {
    %i = gpu.global_id x
    %size = arith.constant 10 : index
    %inside = arith.cmpi ult, %i, %size : index
    scf.if %inside {
      %x = memref.load %data[%i] : memref<10xf32>
      %y = arith.negf %x : f32
      memref.store %y, %data[%i] : memref<10xf32>
    }
    gpu.return
  }
}"""

who_writes_where = Exercise(
    "Predict the six numbers in %out after two workgroups of three threads have run.",
    predicts(
        lambda: load_program(_IDS).run(grid=(2, 1, 1), block=(3, 1, 1), on="cpu").args[0], "%out"
    ),
    hint="Work out %at for each of the six threads. Each writes the number of its workgroup.",
    solution=[0, 1, 0, 1, 0, 1],
    mistake=[0, 0, 0, 1, 1, 1],
)
guard_the_tail = Exercise(
    "Mend the kernel so that twelve threads negate ten elements and touch nothing else.",
    computes(_GUARDED, grid=(3, 1, 1), block=(4, 1, 1)),
    hint="ule means at most, and ult means less than. Which is the last element?",
    solution=_GUARDED,
    mistake=_GUARDED.replace("cmpi ult", "cmpi ule"),
)
