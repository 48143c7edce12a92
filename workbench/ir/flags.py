"""The flags by which an integer op promises something of its operands."""

from workbench.ir.model import Op

_UNIT_FLAGS = {
    "isExact": "exact",
    "isDisjoint": "disjoint",
    "disjoint": "disjoint",
    "nonNeg": "nneg",
}


def promises_of(op: Op) -> frozenset[str]:
    """Those that it has of `nsw`, `nuw`, `exact`, `disjoint` and `nneg`, in any dialect."""
    overflow = str(op.attributes.get("overflowFlags", ""))
    units = (flag for name, flag in _UNIT_FLAGS.items() if op.attributes.get(name))
    return frozenset([*(flag for flag in ("nsw", "nuw") if flag in overflow), *units])
