"""The worker process, and the code that touches MLIR's own objects in it."""
