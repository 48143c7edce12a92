"""Watches a transform script as MLIR runs it, in the worker.

MLIR has no hook for that, so each transform op is put between probes: transform ops that emit a
remark. The remark reaches Python while the script stands still.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workbench.ir.bindings import ir
from workbench.lowering.op_paths import native_children

PROBE = "workbench.probe"
_PROPAGATE, _SUPPRESS = 1, 2
_MODE = "failure_propagation_mode"
_RUNS_ITS_BODY = ("transform.sequence", "transform.foreach")


@dataclass
class TransformSite:
    """One transform op of a script."""

    op: Any
    script: int | None
    """Which of the step's scripts holds it; `None` for the program's own file."""
    is_suppressed: bool
    """Whether MLIR drops its silenceable failure and goes on to the next op."""


def script_modules(module: Any) -> Iterator[Any]:
    """That module and those in it, where they may hold named sequences."""
    if "transform.with_named_sequence" in module.attributes:
        yield module
    for op in native_children(module):
        if op.name == "builtin.module":
            yield from script_modules(op)


def sequences_in(module: Any) -> dict[str, Any]:
    return {
        op.attributes["sym_name"].value: op
        for holder in script_modules(module)
        for op in native_children(holder)
        if op.name == "transform.named_sequence"
    }


def ops_within(op: Any) -> Iterator[Any]:
    for child in native_children(op):
        yield child
        yield from ops_within(child)


def sites_in(program: Any, scripts: list[Any]) -> list[TransformSite]:
    """Every transform op that can be probed. Matchers may hold nothing but match ops."""
    sequences = [
        (name, sequence, index)
        for index, holder in [(None, program), *enumerate(scripts)]
        for name, sequence in sequences_in(holder).items()
    ]
    bodies = {name: list(ops_within(op)) for name, op, _ in sequences if native_children(op)}
    ops = [op for body in bodies.values() for op in body]
    matchers = [name for op in ops for name in _symbols(op, "matchers") + _symbols(op, "matcher")]
    for matcher in matchers:
        called = {name for op in bodies.get(matcher, ()) for name in _symbols(op, "target")}
        matchers += sorted(called - set(matchers))
    suppressed = {name for op in ops if _suppresses(op) for name in _symbols(op, "target")}
    return [
        site
        for name, sequence, index in sequences
        if name not in matchers
        for site in _sites_of_body(sequence, index, name in suppressed)
    ]


def _sites_of_body(parent: Any, script: int | None, is_suppressed: bool) -> Iterator[TransformSite]:
    for op in native_children(parent)[:-1]:
        yield TransformSite(op, script, is_suppressed)
        if op.name in _RUNS_ITS_BODY:
            yield from _sites_of_body(op, script, _suppresses(op))


def _symbols(op: Any, name: str) -> list[str]:
    text = str(op.attributes[name]) if name in op.attributes else ""
    return [part.strip().rpartition("@")[2].strip('"') for part in text.strip("[]").split(",")]


def _suppresses(op: Any) -> bool:
    return _MODE in op.attributes and op.attributes[_MODE].value == _SUPPRESS


def handle_kind(handle: Any) -> str:
    """`ops`, `values` or `parameters`."""
    text = str(handle.type)
    if text.startswith(("!transform.any_op", "!transform.op<", "!pdl.operation")):
        return "ops"
    return "values" if text.startswith("!transform.any_value") else "parameters"


def insert_probes(sites: list[TransformSite], marks_handles: bool) -> None:
    """The remarks read `PROBE event site index what-was-found`.

    Events are `operand` and `enter` before the op, then `result` and `exit`. With
    `marks_handles`, the ops of handle i carry the attribute `PROBE + i` at `enter` and `exit`.
    """
    for number, site in enumerate(sites):
        op = site.op
        with op.context, ir.Location.name(PROBE):
            with ir.InsertionPoint(op):
                _probe(number, "operand", "enter", op.operands if marks_handles else (), True)
            with ir.InsertionPoint.after(op):
                _probe(number, "result", "exit", op.results, marks_handles)


def _probe(site: int, each: str, last: str, handles: Any, marks_handles: bool) -> None:
    count_type = ir.Type.parse("!transform.param<i64>")

    def remark(event: str, index: int, parameter: Any) -> None:
        message = ir.StringAttr.get(f"{PROBE} {event} {site} {index}")
        _create("debug.emit_param_as_remark", [parameter], message=message)

    for index, handle in enumerate(handles):
        if handle_kind(handle) == "parameters":
            remark(each, index, handle)
            continue
        remark(each, index, _create("num_associations", [handle], [count_type]).result)
        if marks_handles and handle_kind(handle) == "ops":
            _create("annotate", [handle], name=ir.StringAttr.get(f"{PROBE}{index}"))
    zero = ir.Attribute.parse("0 : i64")
    remark(last, 0, _create("param.constant", [], [count_type], value=zero).result)


def _create(kind: str, operands: list[Any], results: Any = (), /, **attributes: Any) -> Any:
    return ir.Operation.create(f"transform.{kind}", list(results), operands, attributes).operation


def remove_probes(module: Any) -> None:
    with module.context:
        probe = ir.Location.name(PROBE)
    for holder in list(script_modules(module)):
        for sequence in native_children(holder):
            if sequence.name == "transform.named_sequence":
                for op in reversed([op for op in ops_within(sequence) if op.location == probe]):
                    op.erase()


def expose_failures(sites: list[TransformSite], known: set[int]) -> None:
    """Makes the script stop at its first suppressed failure, other than at the `known` sites."""
    for site in sites:
        if _suppresses(site.op):
            site.op.attributes[_MODE] = ir.Attribute.parse(f"{_PROPAGATE} : i32")
    for number in known:
        _suppress_alone(sites[number].op)


def _suppress_alone(op: Any) -> None:
    """Wraps the op in a sequence of its own, whose root is empty so that nothing invalidates it."""
    roots = [each for each in op.block.arguments if handle_kind(each) == "ops"]
    if not roots:
        return
    with ir.InsertionPoint.at_block_begin(op.block):
        empty = _create("select", roots[:1], [roots[0].type], op_name=ir.StringAttr.get(PROBE))
    attributes = {
        _MODE: ir.Attribute.parse(f"{_SUPPRESS} : i32"),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0]),
    }
    types = [result.type for result in op.results]
    wrapper = ir.Operation.create(
        "transform.sequence", types, [empty.result], attributes, regions=1, ip=ir.InsertionPoint(op)
    )
    for old, new in zip(op.results, wrapper.results, strict=True):
        old.replace_all_uses_with(new)
    with ir.InsertionPoint(wrapper.regions[0].blocks.append(roots[0].type)):
        op.move_before(_create("yield", list(op.results)))
