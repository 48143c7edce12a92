"""Flags that MLIR keeps as properties. Its bindings hide those, so only the op's text has them."""

import re

from workbench.ir.attributes import DialectAttribute

_ARITHMETIC = {1: "nsw", 2: "nuw"}
_BITS = {
    **{f"llvm.{name}": _ARITHMETIC for name in ("add", "sub", "mul", "shl", "trunc")},
    "llvm.getelementptr": {4: "nuw"},
}
"""What each bit of the number in the generic form stands for."""
_CUSTOM = re.compile(r"overflow<([\w, ]+)>|getelementptr ([\w|]+) ")
_GENERIC = re.compile(r"(?:overflowFlags|noWrapFlags) = (\d+)")


def flags_on(line: bytes, name: str) -> dict[str, DialectAttribute | bool]:
    """The flags of the op on this line, as the attributes that an arith op would have."""
    if name == "affine.linearize_index":
        return {"isDisjoint": True} if re.search(r"(index |<\{)disjoint\b", line.decode()) else {}
    if name not in _BITS:
        return {}
    if found := _CUSTOM.search(line.decode()):
        flags = [flag for flag in _BITS[name].values() if flag in (found[1] or found[2])]
    elif found := _GENERIC.search(line.decode()):
        flags = [flag for bit, flag in _BITS[name].items() if int(found[1]) & bit]
    else:
        return {}
    return {"overflowFlags": DialectAttribute(f"#llvm.overflow<{', '.join(flags) or 'none'}>")}
