"""Arithmetic on MLIR's element types that several dialects share."""
