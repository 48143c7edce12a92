"""Programs whose right values come from NumPy. Every back end runs all of them."""

from tests.backends.programs import hardware
from tests.backends.programs.case import PROGRAMS, counting, numbers
from tests.backends.programs.dialects import TO_LLVM, tiled_gemm

__all__ = ["PROGRAMS", "TO_LLVM", "counting", "hardware", "numbers", "tiled_gemm"]
