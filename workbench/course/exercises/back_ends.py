"""Exercises of the lesson on the interpreter, the CPU and the GPU."""

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import computes, predicts
from workbench.loading import load_program
from workbench.program import Program
from workbench.runs.entry import find_entry

_IDS = """gpu.module @kernels {
  gpu.func @ids(%out: memref<6xindex>) kernel {
    %group = gpu.block_id x
    %thread = gpu.thread_id x
    %groups = gpu.grid_dim x
    %start = arith.muli %thread, %groups : index
    %at = arith.addi %start, %group : index
    memref.store %group, %out[%at] : memref<6xindex>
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


def _is_a_kernel(program: Program) -> None:
    if (entry := find_entry(program.module)).name != "gpu.func":
        raise Wrong(
            f"@{entry.symbol} is a {entry.name}, and the task asks for a gpu.func that each of "
            "the twelve threads runs."
        )


who_writes_where = Exercise(
    "Predict the six numbers in %out after two workgroups of three threads have run.",
    predicts(
        lambda: load_program(_IDS).run(grid=(2, 1, 1), block=(3, 1, 1), on="cpu").args[0],
        "the contents of %out",
    ),
    hint="Work out %at for each of the six threads. Each writes the number of its workgroup.",
    solution=[0, 1, 0, 1, 0, 1],
    mistake=[0, 0, 0, 1, 1, 1],
)
guard_the_tail = Exercise(
    "Fix the kernel so that twelve threads negate ten elements and touch nothing else.",
    computes(_GUARDED, _is_a_kernel, grid=(3, 1, 1), block=(4, 1, 1)),
    hint="The ten elements are numbered 0 to 9. Which thread is the last that the guard lets in?",
    solution=_GUARDED,
    mistake=_GUARDED.replace("cmpi ult", "cmpi ule"),
)
