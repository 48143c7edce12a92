"""Checks each XeGPU access of a stage to shared local memory against the target's limits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import prod

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import DialectType, MemRefType, VectorType, element_of
from workbench.layouts import Layout, find_layout
from workbench.passes.slm_limits import TARGET, Kind, is_shared_space, limit_for, message_size
from workbench.wording import counted, times

_KINDS: dict[str, Kind] = {
    "xegpu.load": "scattered",
    "xegpu.store": "scattered",
    "xegpu.load_nd": "block",
    "xegpu.store_nd": "block",
}
_LOST_SPACE = "an access must keep address space 3, and this one is typed as global"


@dataclass(frozen=True)
class SlmAccess:
    line: int
    """In the stage's text."""
    op: str
    form: str
    """Such as `2-D scattered, 4×32 f16`."""
    rule: str
    """The limit that applies."""
    alternative: str | None
    """A legal way to move the same elements; None if this one is legal."""

    def __str__(self) -> str:
        start = f"line {self.line}: {self.op} ({self.form})"
        if self.alternative is None:
            return f"{start} is legal"
        return f"{start} breaks the rule: {self.rule}. Instead, {self.alternative}."


@dataclass(frozen=True, repr=False)
class SlmReport(Drawable):
    accesses: tuple[SlmAccess, ...]

    @property
    def violations(self) -> list[SlmAccess]:
        return [access for access in self.accesses if access.alternative]

    @property
    def ok(self) -> bool:
        return not self.violations

    @property
    def summary(self) -> str:
        if not self.accesses:
            return "This stage has no XeGPU access to shared local memory."
        broken = len(self.violations)
        counts = f"{len(self.accesses) - broken} legal, {broken} illegal"
        return f"Accesses to shared local memory: {counts}, on {TARGET}."

    def __repr__(self) -> str:
        return "\n".join([self.summary, *map(str, self.violations)])


def check_slm(module: Op) -> SlmReport:
    """Every `xegpu.load`, `store`, `load_nd` and `store_nd` that reaches shared local memory."""
    found = (_access(op) for op in module.walk() if op.name in _KINDS)
    return SlmReport(tuple(access for access in found if access))


def _access(op: Op) -> SlmAccess | None:
    moved, address = (op.results[0], op.operands[0]) if op.results else op.operands[:2]
    if not any(map(_is_typed_shared, _origins(address))):
        return None
    kind, element = _KINDS[op.name], element_of(moved.type).text
    shape = _message_shape(op, moved, address)
    limit = limit_for(kind, len(shape))
    form = f"{len(shape)}-D {kind}, {times(shape)} {element}"
    alternative = _legal_form(shape, element, "load" if op.results else "store")
    legal = limit.allows(shape, element)
    is_address = not isinstance(address.type, MemRefType | DialectType)
    if not _is_typed_shared(address) and (legal or is_address):
        return SlmAccess(op.line, op.name, form, _LOST_SPACE, alternative)
    return SlmAccess(op.line, op.name, form, str(limit), None if legal else alternative)


def _is_typed_shared(value: Value) -> bool:
    if isinstance(value.type, MemRefType):
        return is_shared_space(value.type.space)
    return bool(re.search(r"memory_space\s*=\s*slm", value.type.text))


def _origins(address: Value) -> Iterator[Value]:
    """The address, and the descriptors, integers and memrefs that it is made from."""
    pending, seen = [address], {address}
    for value in pending:
        yield value
        owner = value.owner
        sources: list[Value] = []
        if isinstance(owner, Block):
            if owner.parent.name == "scf.for" and value.index:
                sources = [owner.parent.operands[2 + value.index]]
        elif owner.name == "scf.for":
            sources = [owner.operands[3 + value.index]]
        elif owner.name.startswith("arith."):
            sources = owner.operands
        elif owner.name.startswith(("xegpu.create", "xegpu.update", "memref.extract_aligned")):
            sources = owner.operands[:1]
        pending += [source for source in sources if source not in seen]
        seen.update(sources)


def _message_shape(op: Op, moved: Value, address: Value) -> tuple[int, ...]:
    """What one instruction moves: the descriptor's shape or the value's, as its layout cuts it."""
    shape = moved.type.shape if isinstance(moved.type, VectorType) else (1,)
    if described := re.match(r"!xegpu\.tensor_desc<((\d+x)+)", address.type.text):
        shape = tuple(map(int, described[1].split("x")[:-1]))
    texts = (op.attributes.get("layout"), op.attributes.get("layout_result_0"), address.type)
    with suppress(WorkbenchError):  # a layout that does not fit cuts nothing
        if attribute := find_layout(" ".join(map(str, texts))):
            return Layout(attribute, shape).tile("instruction")
    return shape


def _legal_form(shape: tuple[int, ...], element: str, verb: str) -> str:
    size, lanes, block = prod(shape), message_size("scattered"), message_size("block")

    ways = [f"{counted(-(-size // lanes), verb)}, scattered, of {lanes} elements"]
    if size % lanes:
        ways[0] += f" ({size % lanes} live in the last, the rest masked)"
    if limit_for("block", 1).allows_type(element) and size % block == 0:
        ways.append(f"{counted(size // block, verb)} of a 1-D block of {block}, if contiguous")
    if limit_for("scattered", 2).allows_type(element) and len(shape) > 1:
        ways.append(f"one 2-D scattered {verb}")
    return f"on a flat memref in space 3, use {', or '.join(ways)}"
