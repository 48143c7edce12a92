"""Finds the allocations whose address cannot outlive the iteration that made them."""

from collections import defaultdict

from workbench.interpreter.engine.calls import runs_own_body
from workbench.interpreter.engine.machine import Machine
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType
from workbench.runs.entry import callee_of

_TAKE_ADDRESSES = ("llvm.ptrtoint", "memref.extract_aligned_pointer_as_index")
_KEEP_NO_ADDRESS = ("free", "memrefCopy")


class Escapes:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._users: dict[Value, list[Op]] = defaultdict(list)
        self._scopes: set[Op] = set()

    def find_users(self, allocation: Op) -> list[Op] | None:
        """Lists the ops that see the allocation's address. Returns `None` if it escapes.

        An SSA value that is computed from it always speaks of the latest allocation. One that is
        carried by a loop, passed to a block or loaded from memory need not.
        """
        users: list[Op] = []
        pending, seen, holders = [allocation.results[0]], set[Value](), set[Value]()
        while pending:
            if (value := pending.pop()) in seen:
                continue
            seen.add(value)
            for user in self.users_of(value):
                users.append(user)
                if (more := self._follow(value, user, holders)) is None:
                    return None
                pending += more
        is_read_back = any(
            user.name not in ("llvm.store", "llvm.call")
            for holder in holders
            for user in self.users_of(holder)
            if user.name != "llvm.insertvalue"
        )
        loads_an_address = any(
            u.name == "llvm.load" and _holds_address(u.results[0]) for u in users
        )
        return None if holders and (is_read_back or loads_an_address) else users

    def _follow(self, value: Value, user: Op, holders: set[Value]) -> list[Value] | None:
        """Lists the values to which an op passes an address."""
        if user.name.endswith((".call", ".call_indirect")):
            if (callee := callee_of(user)) is None:
                return None
            if not runs_own_body(self._machine, callee):
                is_known = callee.symbol not in self._machine.request.externals
                return [] if is_known and callee.symbol in _KEEP_NO_ADDRESS else None
            pairs = zip(user.operands, callee.regions[0][0].arguments, strict=True)
            return [argument for operand, argument in pairs if operand is value]
        if user.name == "llvm.store" and user.operands[0] is value:
            # The descriptors that `memrefCopy` takes are passed on the stack.
            holders.add(holder := user.operands[1])
            return [holder] if getattr(holder.owner, "name", "") == "llvm.alloca" else None
        definition = self._machine.compiler.definitions.get(user)
        is_stored = "store" in user.name and user.operands[0] is value and not _holds_address(value)
        has_loop = user.regions and not user.name.startswith("linalg.")
        if (
            not definition
            or definition.terminator
            or has_loop
            or is_stored
            or "atomic" in user.name
        ):
            return None
        is_number = user.name in _TAKE_ADDRESSES or not _holds_address(value)
        results = (r for r in user.results if is_number or _holds_address(r))
        return [] if user.name.endswith("load") else list(results)

    def users_of(self, value: Value) -> list[Op]:
        owner = value.owner if isinstance(value.owner, Op) else value.owner.ops[0]
        if (scope := owner.parent) and scope not in self._scopes:
            self._scopes.add(scope)
            for op in scope.walk():
                for operand in op.operands:
                    home = operand.owner.parent
                    self._users[operand] += [op] * (home is scope)
        return self._users[value]


def _holds_address(value: Value) -> bool:
    return isinstance(value.type, MemRefType) or "ptr" in value.type.text
