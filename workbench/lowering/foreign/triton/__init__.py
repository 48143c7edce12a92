"""Triton's IR, its logs and its compiler. Only a worker imports Triton."""
