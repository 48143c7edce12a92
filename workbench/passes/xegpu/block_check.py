"""Finds the 2-D block accesses of a stage that the target leaves undefined."""

import re
from collections.abc import Iterator
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic, position_of
from workbench.passes import building as build
from workbench.passes.building import Index
from workbench.passes.slm_limits import XE_BLOCK_2D_LIMITS as LIMITS
from workbench.passes.xegpu import buffers
from workbench.passes.xegpu.residues import Residue, Residues, element_bytes

_ACCESSES = {"xegpu.load_nd": 0, "xegpu.prefetch_nd": 0, "xegpu.store_nd": 1}
"""Which operand is the descriptor."""
_BLOCK = re.compile(r"!xegpu\.tensor_desc<(?:\d+x)+(\d+)x([^,>]+)")


def check_blocks(module: Any) -> tuple[Diagnostic, ...]:
    """A warning for each access that is sure to break a limit. It runs in the worker."""
    residues, warnings = Residues(), []
    for op in build.nested_ops(module):
        if op.name in _ACCESSES and (broken := list(_broken_limits(op, residues))):
            message = f"{op.name} is undefined under {LIMITS.source}: {'; '.join(broken)}"
            warnings.append(Diagnostic("warning", message, *position_of(op.location)))
    return tuple(dict.fromkeys(warnings))


def _broken_limits(access: Any, residues: Residues) -> Iterator[str]:
    descriptor, *offsets = list(access.operands)[_ACCESSES[access.name] :]
    if not (block := _BLOCK.match(str(descriptor.type))):
        return
    size = element_bytes(ir.Type.parse(block[2]))
    column = residues.of(_last_index(access, offsets, "const_offsets"))
    made, moved = _creation_of(descriptor, residues)
    if int(block[1]) * size % LIMITS.word_bytes:
        yield f"the block's width is not a multiple of {LIMITS.word_bytes} bytes"
    if made is not None:
        (source,), starts, sizes, strides = build.operand_groups(made)
        column += moved + residues.of(_last_index(made, starts, "const_offsets"))
        shape, steps = _surface(made, source, sizes, strides)
        yield from LIMITS.broken_by_surface(
            shape[-2], *(n and n * size for n in (shape[-1], steps[-2]))
        )
        is_memref = isinstance(source.type, ir.MemRefType)
        if is_memref and residues.start_bytes(source).misses_multiple_of(LIMITS.base_alignment):
            yield f"the base address is not aligned to {LIMITS.base_alignment} bytes"
    if made is not None and (column * size).misses_multiple_of(LIMITS.word_bytes):
        yield f"the x offset (the first column) is not a multiple of {LIMITS.word_bytes} bytes"


def _last_index(op: Any, dynamic: list[Any], static: str) -> Index:
    if static not in op.attributes:
        return dynamic[-1] if dynamic else 0
    return [0, *build.unmixed_indices(dynamic, op.attributes[static])][-1]


def _creation_of(descriptor: Any, residues: Residues) -> tuple[Any, Residue]:
    """The `create_nd_tdesc` behind it, if that can be told, and the columns it has moved since."""
    moved, op = Residue(0), build.producer(descriptor)
    if op is None and (loop := descriptor.owner.owner.operation).name == "scf.for":
        position = ir.BlockArgument(descriptor).arg_number
        update = build.producer(list(descriptor.owner)[-1].operands[position - 1])
        if update is not None and update.name == "xegpu.update_nd_offset":
            moved = residues.of(_last_index(update, list(update.operands)[1:], "const_offsets"))
        made, before = _creation_of(loop.operands[2 + position], residues)
        return made, before + moved * Residue(0, 1)
    if op is not None and op.name == "xegpu.update_nd_offset":
        made, before = _creation_of(op.operands[0], residues)
        return made, before + residues.of(_last_index(op, list(op.operands)[1:], "const_offsets"))
    return (op if op is not None and op.name == "xegpu.create_nd_tdesc" else None), moved


def _surface(
    made: Any, source: Any, sizes: list[Any], strides: list[Any]
) -> tuple[list[int | None], list[int | None]]:
    """The sizes and strides of the memory that a descriptor describes, where they are known."""

    def stated(dynamic: list[Any], static: str) -> list[int | None]:
        numbers = map(build.folded, build.unmixed_indices(dynamic, made.attributes[static]))
        return [None, *(number if isinstance(number, int) else None for number in numbers)]

    if "const_shape" in made.attributes and "const_strides" in made.attributes:
        return stated(sizes, "const_shape"), stated(strides, "const_strides")
    if not isinstance(source.type, ir.MemRefType):
        return [None, None], [None, None]
    shape = buffers.layout_of(source)[1 : 1 + source.type.rank]
    return [None, *shape], [None, *buffers.static_strides(source)[0]]
