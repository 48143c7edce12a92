"""Rules for tensors and linalg ops.

Each tensor has its elements to itself. An op that updates one does so in place if it is the last
to use it, and else in a copy.
"""

from dataclasses import replace

import numpy as np

from workbench.interpreter.dialects.linalg.maps import is_linear, linear_terms
from workbench.interpreter.engine.in_place import find_earlier_uses
from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.arrays import ArrayView, Point
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, choose, compare, number
from workbench.interpreter.fast.wasm.elements import read_bytes, size_of, write_bytes
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.access import element_at, source_of, write
from workbench.interpreter.fast.wasm.rules.formulas import product
from workbench.interpreter.fast.wasm.rules.views import guard_slice, slice_of
from workbench.interpreter.fast.wasm.runner import LoopRunner
from workbench.interpreter.fast.wasm.values import Held, Lanes, Record, TensorRef, form_of
from workbench.interpreter.numeric.reductions import IN_ORDER_POINTS
from workbench.ir.linalg_maps import indexing_maps
from workbench.ir.model import Op, Value
from workbench.ir.types import TensorType, VectorType

_MOST_ELEMENTS = 2**26


class _Points(dict[Op | None, Point]):
    """The counters of each linalg op's loops."""


def _room(e: Emitter, size: Expr) -> tuple[Expr, Expr]:
    """Returns the address and the size of a place that this code alone uses, of at least `size`."""
    pointer, room = e.frame.lanes(()), e.frame.reserve(8)

    def grow(runner: LoopRunner) -> None:
        words = runner.sandbox.words
        words[room // 8] = runner.make_room(pointer, int(words[room // 8]))[1]

    with e.code.when(compare("lt_s", Expr(read_bytes(room, 8)), size), is_rare=True):
        e.code.add(write_bytes(room, 8, size))
        e.ask(grow)
    return e.code.let(Expr(read_bytes(pointer.addresses, 8))), Expr(read_bytes(room, 8))


def _with_sizes(e: Emitter, type_: TensorType, address: Expr, sizes: Point) -> TensorRef:
    pairs = list(zip(type_.shape or (), sizes, strict=True))
    e.code.guard(*(compare("ne", size, static) for static, size in pairs if static is not None))
    return TensorRef(type_, (address, *(size if n is None else number(n) for n, size in pairs)))


def _new_tensor(e: Emitter, value: Value, sizes: Point) -> TensorRef:
    type_ = form_of(value.type)
    e.code.guard(*(compare("gt_u", n, _MOST_ELEMENTS) for n in (*sizes, product(sizes))))
    return _with_sizes(e, type_, _room(e, product(sizes) * size_of(type_.element))[0], sizes)


def _bytes_of(tensor: TensorRef) -> Expr:
    return product(tensor.sizes) * size_of(tensor.type.element)


def _copy_to(e: Emitter, address: Expr, tensor: TensorRef) -> TensorRef:
    e.arrays.copy_bytes(address, tensor.fields[0], _bytes_of(tensor))
    return replace(tensor, fields=(address, *tensor.sizes))


def copy_tensor(e: Emitter, tensor: TensorRef) -> TensorRef:
    return _copy_to(e, _room(e, _bytes_of(tensor))[0], tensor)


def blank_like(e: Emitter, tensor: TensorRef) -> TensorRef:
    address, size = _room(e, _bytes_of(tensor))[0], elements.narrow(_bytes_of(tensor))
    e.code.add(f"(memory.fill $data {elements.narrow(address)} (i32.const 0) {size})")
    return replace(tensor, fields=(address, *tensor.sizes))


def take_tensor(e: Emitter, value: Value, user: Op) -> Held:
    """Returns an operand for the op to keep or change. A tensor that is still needed is copied."""
    held: Held = e[value]
    if not isinstance(held, TensorRef):
        return held
    earlier = find_earlier_uses(value, user)
    return held if earlier is not None and user not in earlier else copy_tensor(e, held)


def carry_tensor(e: Emitter, variable: Held, new: Held) -> Held:
    """Moves a tensor that a loop carries out of a place that the next iteration would overwrite.

    It goes to the half of a place of its own in which the old one does not lie.
    """
    if not isinstance(variable, TensorRef) or not isinstance(new, TensorRef):
        return new
    old, address = variable.fields[0], e.code.variable()
    e.code.set((address, old))
    with e.code.when(compare("ne", new.fields[0], old)):
        start, size = _room(e, _bytes_of(new) * 2)
        half = Expr(f"(i64.shr_u {size} {number(1)})")
        e.code.set((address, choose(compare("eq", start, old), start + half, start)))
        _copy_to(e, address, new)
    return replace(new, fields=(address, *new.sizes))


@rule("tensor.empty")
def empty(e: Emitter, op: Op) -> Held:
    type_, given = form_of(op.results[0].type), iter(op.operands)
    sizes = e.indices([next(given) if size is None else size for size in type_.shape])
    if 0 in type_.shape:
        raise Unsuited
    cause = e.compiler.meanings[op](*[np.int64(1)] * len(op.operands)).cause
    unset = e.arrays.array(Lanes(np.int64(e.frame.poison(cause, type_.element)), type_.element))
    result = _new_tensor(e, op.results[0], sizes)
    e.arrays.copy(source_of(e, result).array, unset.along([None] * len(sizes)), sizes)
    return result


@rule("tensor.cast", "tensor.expand_shape", "tensor.collapse_shape")
def reshape(e: Emitter, op: Op) -> Held:
    sizes = old = e[op.operands[0]].sizes
    if "static_output_shape" in op.attributes:
        sizes = e.mixed(op, "static_output_shape", op.operands[1:])
        e.code.guard(
            *(compare("lt_s", n, 0) for n in sizes), compare("ne", product(sizes), product(old))
        )
    elif "reassociation" in op.attributes:
        sizes = [product(old[dim] for dim in group) for group in op.attributes["reassociation"]]
    tensor = take_tensor(e, op.operands[0], op)
    assert isinstance(tensor, TensorRef)
    return _with_sizes(e, form_of(op.results[0].type), tensor.fields[0], sizes)


def slice_elements(e: Emitter, op: Op, whole: Held, small: Value) -> tuple[ArrayView, Point, Point]:
    """Returns a slice's elements, its sizes, and those that the `small` tensor has of them."""
    source, (start, sizes, steps) = source_of(e, whole), slice_of(e, op)
    guard_slice(e, (start, sizes, steps), source.sizes)
    strides = [stride * step for stride, step in zip(source.array.strides, steps, strict=True)]
    shape, kept = form_of(small.type).shape, list[Expr]()
    for static, size in zip(op.attributes["static_sizes"], sizes, strict=True):
        kept += [size] * (static != 1 or shape[len(kept) : len(kept) + 1] == (1,))
    return ArrayView(e.code.let(source.array.at(start)), strides, source.array.type), sizes, kept


@rule("tensor.extract_slice")
def extract_slice(e: Emitter, op: Op) -> Held:
    part, sizes, kept = slice_elements(e, op, e[op.operands[0]], op.results[0])
    result = _new_tensor(e, op.results[0], kept)
    e.arrays.copy(ArrayView.row_major(result.fields[0], sizes, part.type), part, sizes)
    return result


def write_slice(e: Emitter, op: Op, whole: Held) -> Held:
    piece = e[op.operands[0]]
    part, sizes, kept = slice_elements(e, op, whole, op.operands[0])
    e.code.guard(*(compare("ne", *pair) for pair in zip(kept, piece.sizes, strict=True)))
    e.arrays.copy(part, ArrayView.row_major(piece.fields[0], sizes, part.type), sizes)
    return whole


@rule("tensor.insert_slice")
def insert_slice(e: Emitter, op: Op) -> Held:
    return write_slice(e, op, take_tensor(e, op.operands[1], op))


@rule("tensor.insert")
def insert(e: Emitter, op: Op) -> Held:
    value, tensor, *indices = op.operands
    source = source_of(e, result := take_tensor(e, tensor, op))
    write(e, source, element_at(e, op, source, indices, value.type), e[value])
    return result


@rule("tensor.pad")
def pad(e: Emitter, op: Op) -> Held:
    (tensor,), *dynamic = op.operand_groups()
    *inside, end = op.regions[0][0].ops
    if inside or end.operands[0].owner is end.block or not form_of(op.results[0].type):
        raise Unsuited
    low, high = (
        e.mixed(op, *pair) for pair in zip(("static_low", "static_high"), dynamic, strict=True)
    )
    e.code.guard(*(compare("gt_u", count, _MOST_ELEMENTS) for count in low + high))
    source = source_of(e, tensor)
    sizes = [sum(parts, number(0)) for parts in zip(low, source.sizes, high, strict=True)]
    target = source_of(e, result := _new_tensor(e, op.results[0], sizes))
    e.arrays.copy(
        target.array, e.arrays.array(e[end.operands[0]]).along([None] * len(sizes)), sizes
    )
    e.arrays.copy(target.part(low, range(len(sizes))), source.array, source.sizes)
    return result


def _over_loops(e: Emitter, op: Op, at: int, held: Held, sizes: Point, writes: bool) -> ArrayView:
    """Checks an operand of a linalg op, and returns it with one axis for each loop."""
    source, results = source_of(e, held), indexing_maps(op)[at].results
    terms = [linear_terms(result, len(sizes)) for result in results]
    if any(min([first, *factors]) < 0 for first, factors in terms):
        raise Unsuited
    for result, (first, factors), size in zip(results, terms, source.sizes, strict=True):
        last = sum(((n - 1) * f for n, f in zip(sizes, factors, strict=True)), number(first))
        e.code.guard(compare("ne" if result.kind == "dim" else "gt_s", last + 1, size))
    whole = source.block(e, source.array, source.sizes, writes)
    if op.regions[0][0].arguments[at] in {v for each in op.walk() for v in each.operands}:
        e.arrays.guard_notes(whole, source.sizes)
    steps = replace(whole, address=number(0))
    strides = [steps.at([number(f[dim]) for _, f in terms]) for dim in range(len(sizes))]
    start = whole.at([number(first) for first, _ in terms])
    return ArrayView(e.code.let(start), list(map(e.code.let, strides)), whole.type)


@rule("linalg.generic")
def structured(e: Emitter, op: Op) -> list[Held]:
    """Takes the points one by one in their order, which is right even if operands overlap."""
    maps, body, known = indexing_maps(op), op.regions[0][0], dict[int, Expr]()
    inputs = len(maps) - len(body.ops[-1].operands)
    forms = [form_of(value.type) for value in op.operands]
    if any(
        f is None
        or isinstance(getattr(f, "element", None), VectorType)
        or isinstance(f, VectorType)
        for f in forms
    ):
        raise Unsuited
    if not all(is_linear(result) for map_ in maps for result in map_.results):
        raise Unsuited
    for map_, value in zip(maps, op.operands, strict=True):
        for result, size in zip(map_.results, getattr(e[value], "sizes", ()), strict=True):
            if result.kind == "dim":
                known.setdefault(result.value, size)
    sizes = [known[dim] for dim in range(maps[0].dims)]
    if (count := product(sizes)).constant is not None and count.constant > IN_ORDER_POINTS:
        raise Unsuited
    e.code.guard(*(compare("ge_u", n - 1, IN_ORDER_POINTS) for n in (*sizes, count)))
    operands = [e[v] if at < inputs else take_tensor(e, v, op) for at, v in enumerate(op.operands)]
    arrays = [
        _over_loops(e, op, at, held, sizes, at >= inputs) if isinstance(held, Record) else None
        for at, held in enumerate(operands)
    ]
    with e.arrays.nest(sizes) as point:
        e.state(_Points)[op] = point
        given = zip(arrays, operands, strict=True)
        e.bind(
            body.arguments,
            [elements.load(e.code, x.at(point), x.type) if x else held for x, held in given],
        )
        results = list(map(e.arrays.scalar, e.write_block(body)))
        for array, new in zip(arrays[inputs:], results, strict=True):
            assert array
            elements.store(e.code, array.at(point), new)
    return [held for held in operands[inputs:] if isinstance(held, TensorRef)]


@rule("linalg.index")
def index(e: Emitter, op: Op) -> Held:
    return e.state(_Points)[op.parent][int(op.attributes["dim"])]
