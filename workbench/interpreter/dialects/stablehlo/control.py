"""Loops, branches, tuples, tokens, and ops that only pass their operands on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.engine.calls import resolve_callee
from workbench.interpreter.engine.definitions import (
    Meaning,
    Region,
    define,
    define_yields,
    operands_of,
    prepare,
)
from workbench.interpreter.engine.site import Site
from workbench.runs.entry import lookup

define_yields("stablehlo.return")


@define("stablehlo.while", effects=True, carries=True)
def while_(op: Site, *carried: Any, regions: Sequence[Region]) -> Sequence[Any]:
    condition, body = regions
    while op.defined(condition(*carried)[0]):
        carried = body(*carried)
        op.machine.tick(op.ir)
    return carried


@define("stablehlo.if", effects=True)
def if_(op: Site, condition: Any, *, regions: Sequence[Region]) -> Sequence[Any]:
    return regions[0 if condition else 1]()


@define("stablehlo.case", effects=True)
def case(op: Site, index: Any, *, regions: Sequence[Region]) -> Sequence[Any]:
    return regions[index if 0 <= index < len(regions) else -1]()


@prepare("stablehlo.composite", effects=True, carries=True, variadic=True)
def composite(op: Site) -> Meaning:
    function = lookup(op.ir, op.attributes["decomposition"])
    return resolve_callee(op, function or op.unsupported("its decomposition does not exist"))


@prepare(
    "stablehlo.optimization_barrier",
    "sdy.sharding_constraint",
    "sdy.reshard",
    carries=True,
    variadic=True,
)
def passed_on(op: Site) -> Meaning:
    return operands_of


@define("stablehlo.tuple", carries=True)
def tuple_(op: Site, *items: Any) -> Any:
    return items


@define("stablehlo.get_tuple_element", carries=True)
def get_tuple_element(op: Site, items: Any) -> Any:
    return items[op.attributes["index"]]


@define("stablehlo.create_token", "stablehlo.after_all")
def token(op: Site, *_: Any) -> Any:
    return ()


@define("stablehlo.replica_id", "stablehlo.partition_id")
def only_process(op: Site) -> Any:
    return np.uint32(0)
