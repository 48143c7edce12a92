"""Runs a bundle on a GPU. A copy of this package travels inside each bundle.

It may therefore import only the standard library, NumPy and its own files, and lazily what a kind
of bundle needs. Each kind is a file here with a `run(content)`.
"""
