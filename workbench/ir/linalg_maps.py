"""The indexing maps of linalg's structured ops, which named ops store in several ways."""

from collections.abc import Sequence

import numpy as np

from workbench.ir.affine import AffineExpr, AffineMap
from workbench.ir.model import Op


def indexing_maps(op: Op) -> Sequence[AffineMap]:
    """One for each operand of a structured op."""
    attributes = op.attributes
    stored = attributes.get("indexing_maps") or attributes.get("linalg.memoized_indexing_maps")
    if stored:
        return tuple(stored)
    ranks = [len(getattr(operand.type, "shape", ())) for operand in op.operands]
    loops = range(max(ranks))
    fewer = [dim for dim in loops if dim not in attributes.get("dimensions", ())]
    dims = [loops if rank == len(loops) else fewer[:rank] for rank in ranks]
    if "permutation" in attributes:
        dims[0] = np.argsort(attributes["permutation"]).tolist()

    def map_to(results: Sequence[int]) -> AffineMap:
        names = (", ".join(f"d{dim}" for dim in each) for each in (loops, results))
        expressions = tuple(AffineExpr("dim", dim) for dim in results)
        return AffineMap("({}) -> ({})".format(*names), len(loops), 0, expressions)

    return [map_to(results) for results in dims]
