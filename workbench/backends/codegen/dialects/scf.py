"""`scf`, and `cf.assert`. The branches of `cf` are in `regions`."""

from typing import Any

from workbench.backends.codegen.cells import Cells
from workbench.backends.codegen.emit import Scalar, compare
from workbench.backends.codegen.flow import repeat
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import owning
from workbench.backends.codegen.regions import (
    carrying,
    counted_loop,
    first_of,
    parallel_loop,
    run_region,
    types_of,
)
from workbench.backends.codegen.subgroup_ranges import ids_needed_by, is_outermost_range
from workbench.backends.codegen.target import machine, team
from workbench.ir.model import Op


@lowers("scf.for", writes=["values"])
def for_(frame: Frame, op: Op, *operands: Any) -> list[Any]:
    predicate = "ult" if op.attributes.get("unsignedCmp") else "slt"
    return counted_loop(frame, op, operands[:3], op.operands[3:], predicate)


@lowers("scf.if")
def if_(frame: Frame, op: Op, condition: Scalar) -> list[Any]:
    here = machine()
    if not (
        here.in_kernel
        and here.position.geometry.launch.has_subgroup_ranges
        and is_outermost_range(op)
    ):
        return _branch(frame, op, condition)
    before, earlier = dict(frame.values), ids_needed_by(op)
    launches = [outer for outer in op.ancestors() if outer.name == "gpu.launch"]
    for first in here.position.geometry.launch.range_starts:
        with here.as_subgroup(first):
            for launch in launches:
                frame.bind(launch.regions[0][0].arguments[3:6], here.position.thread_id)
            for each in earlier:
                frame.lower(each)
            _branch(frame, op, frame.values[op.operands[0]])
    frame.values |= before  # what was made here may not be at hand later
    return []


def _branch(frame: Frame, op: Op, condition: Scalar) -> list[Any]:
    return first_of(frame, op, [(condition, op.regions[0]), (None, op.regions[1])])


@lowers("scf.index_switch")
def index_switch(frame: Frame, op: Op, index: Scalar) -> list[Any]:
    conditions = [compare("eq", index, case) for case in op.attributes["cases"]]
    return first_of(
        frame, op, [*zip(conditions, op.regions[1:], strict=True), (None, op.regions[0])]
    )


@lowers("scf.while", writes=["values"])
def while_(frame: Frame, op: Op, *_: Any) -> list[Any]:
    before, after = carrying(frame, op, op.operands), Cells(types_of(op.results))
    with repeat() as go_on_if:
        condition, *passed = frame.run(op.regions[0][0], before.get())
        after.set(passed)
        team().settle()
        go_on_if(condition)
        before.set(frame.run(op.regions[1][0], after.get()))
        team().settle()
    return after.get()


@lowers("scf.execute_region", "memref.alloca_scope")
def execute_region(frame: Frame, op: Op) -> list[Any]:
    return run_region(frame, op.regions[0], [], types_of(op.results))


@lowers("scf.parallel", writes=["values"])
def parallel(frame: Frame, op: Op, *_: Any) -> list[Any]:
    starts, stops, steps, _initial = frame.groups(op)
    totals, body = carrying(frame, op, op.operand_groups()[3]), op.regions[0][0]
    with parallel_loop(op, starts, stops, steps) as point:
        parts = zip(body.ops[-1].regions, totals.get(), frame.run(body, point), strict=True)
        totals.set([frame.run(region[0], [total, part])[0] for region, total, part in parts])
    return totals.get()


@lowers("scf.forall", writes=["values"])
def forall(frame: Frame, op: Op, *_: Any) -> list[Any]:
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    starts, stops, steps = (
        frame.mixed(op.attributes[n], given)
        for n, given in zip(names, frame.groups(op), strict=False)
    )
    body = op.regions[0][0]
    outputs = [frame.writable(value, op) for value in op.operand_groups()[3]]
    with parallel_loop(op, starts, stops, steps) as point:
        # Set directly: the inserts below must find these very buffers, and never a copy.
        frame.values |= zip(
            body.arguments, [*point, *(view.tile() for view in outputs)], strict=True
        )
        for inner in [*body.ops[:-1], *body.ops[-1].children()]:
            frame.lower(inner)
    return [owning(view) for view in outputs]


@lowers("cf.assert")
def assert_(frame: Frame, op: Op, condition: Scalar) -> None:
    machine().fail_if(~condition, "assertion", f"An assertion failed: {op.attributes['msg']}")
