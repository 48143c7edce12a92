"""Proves that a tensor which an op updates can be seen by nothing else afterwards."""

from functools import lru_cache

from workbench.ir.model import Block, Op, Value
from workbench.ir.types import TensorType

_UPDATES = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write")
_LOOPS = ("scf.for", "affine.for")
_RUN_ONE_REGION_ONCE = ("scf.if", "affine.if", "scf.index_switch", "vector.mask")
_COPY_WHAT_THEY_READ = (
    "tensor.dim",
    "tensor.extract",
    "tensor.extract_slice",
    "vector.transfer_read",
)
_NEVER_PASS_ON = ("tensor.empty", "tensor.extract_slice", "arith.constant", "linalg.")


def find_sole_sources(update: Op) -> list[Value]:
    """Finds the earlier updates whose result this update may overwrite in place.

    Each is named by the tensor that it writes into. The list is empty if something that is still
    to run might see such a result.
    """
    tensor = update.operands[1]
    if isinstance(tensor.owner, Block) and tensor.owner.parent.name == "scf.forall":
        # The loop keeps what it will return apart from the argument that its body reads.
        loop = tensor.owner.parent
        first = loop.operands[tensor.index - len(tensor.owner.arguments)]
        is_output = update.parent is not None and update.parent.name == "scf.forall.in_parallel"
        return [tensor] if is_output and _is_new(first) else []
    sources, seen, pending = [], set(), [(tensor, update)]
    while pending:
        value, user = pending.pop()
        if (value, user) in seen or _is_new(value):
            continue
        seen.add((value, user))
        if not _ends_at(value, user):
            return []
        owner = value.owner
        if isinstance(owner, Op) and owner.name in _UPDATES:
            sources.append(owner.operands[1])
            continue
        if isinstance(owner, Op) and owner.name in _RUN_ONE_REGION_ONCE:
            ends = [block.ops[-1] for region in owner.regions for block in region]
            pending += [(end.operands[value.index], end) for end in ends]
            continue
        loop = owner.parent if isinstance(owner, Block) else owner
        if loop.name not in _LOOPS:
            return []
        from_end = value.index - len(owner.arguments if isinstance(owner, Block) else loop.results)
        end = loop.regions[0][0].ops[-1]
        pending += [(loop.operands[from_end], loop), (end.operands[from_end], end)]
    return sources


def _is_new(value: Value) -> bool:
    """It is never the very array that an update returned."""
    if isinstance(value.owner, Op):
        return value.owner.name.startswith(_NEVER_PASS_ON)
    function = value.owner.parent
    return function.name == "func.func" and value.owner is function.regions[0][0]


@lru_cache(maxsize=4)
def find_updates(function: Op) -> list[Value]:
    """Lists a function's updates. A call forgets their results, which may be its arguments."""
    if not any(isinstance(v.type, TensorType) for v in function.regions[0][0].arguments):
        return []
    names = (*_UPDATES, "tensor.parallel_insert_slice")
    return [op.operands[1] for op in function.walk() if op.name in names]


def _ends_at(value: Value, user: Op) -> bool:
    """Whether `user` is its last use, and all before it leave no trace of the array."""
    earlier = find_earlier_uses(value, user)
    return earlier is not None and all(op.name in _COPY_WHAT_THEY_READ for op in earlier)


def find_earlier_uses(value: Value, user: Op) -> list[Op] | None:
    """Lists the uses of a value before `user`. Returns `None` if that may not be the last."""
    block = value.owner if isinstance(value.owner, Block) else value.owner.block
    if block is None or len(block.region) > 1:
        return None
    outer, other_ways = user, set[Op]()
    while outer.block is not block:
        way, parent = outer.block, outer.parent
        if parent is None or parent.name not in _RUN_ONE_REGION_ONCE:
            return None
        others = (op for region in parent.regions for b in region if b is not way for op in b.ops)
        other_ways.update(inner for op in others for inner in op.walk())
        outer = parent
    *earlier, last = (op for op in _users(block)[value] if op not in other_ways)
    return earlier if last is user else None


@lru_cache(maxsize=8)
def _users(block: Block) -> dict[Value, list[Op]]:
    users: dict[Value, list[Op]] = {}
    for op in (inner for outer in block.ops for inner in outer.walk()):
        for operand in op.operands:
            users.setdefault(operand, []).append(op)
    return users
