"""The code that a run of one function can reach."""

from collections.abc import Iterator
from functools import lru_cache

from workbench.ir.attributes import SymbolRef
from workbench.ir.model import Op
from workbench.runs.entry import is_function, lookup


@lru_cache(maxsize=256)
def functions_reached_from(function: Op) -> list[Op]:
    """The function, and all with a body that it may call, launch or take the address of."""
    reached, pending = {function: None}, [function]
    while pending:
        for op in pending.pop().walk():
            symbols = (each for each in op.attributes.values() if isinstance(each, SymbolRef))
            for found in (lookup(op, symbol) for symbol in symbols):
                if found and is_function(found) and found.regions[0] and found not in reached:
                    reached[found] = None
                    pending.append(found)
    return list(reached)


def ops_reached_from(function: Op) -> Iterator[Op]:
    return (op for each in functions_reached_from(function) for op in each.walk())
