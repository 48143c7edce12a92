"""Rules for ops that compute addresses, and views of buffers."""

import math
from collections.abc import Sequence
from dataclasses import replace

from workbench.interpreter.dialects.llvm.memory import address_steps
from workbench.interpreter.dialects.memref.views import kept_dimensions
from workbench.interpreter.fast.wasm.arrays import ArrayView
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, choose, compare, number
from workbench.interpreter.fast.wasm.elements import read_signed, size_of
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.arithmetic import map_elements
from workbench.interpreter.fast.wasm.rules.formulas import product
from workbench.interpreter.fast.wasm.values import Descriptor, Held, form_of, static_fields
from workbench.ir.flags import promises_of
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, VectorType, element_of


def view_of(e: Emitter, memref: Value | Held) -> Descriptor:
    """Returns a memref, after a guard against its having a handle."""
    held = e[memref] if isinstance(memref, Value) else memref
    if not isinstance(held, Descriptor):
        raise Unsuited
    e.code.guard(compare("ne", held.fields[0], 0))
    return held


def describe(e: Emitter, type_: MemRefType, *numbers: Expr) -> Descriptor:
    """Makes a memref of its address, offset, sizes and strides, if its type agrees with them."""
    pairs = list(zip(static_fields(type_), (number(0), *numbers), strict=True))
    e.code.guard(*(compare("ne", field, static) for static, field in pairs if static is not None))
    return Descriptor(type_, tuple(field if n is None else number(n) for n, field in pairs))


def elements_of(view: Descriptor) -> tuple[ArrayView, list[Expr]]:
    """Returns a memref's scalars and their sizes. The axes of a vector element come last."""
    cell = view.type.element.shape if isinstance(view.type.element, VectorType) else ()
    type_, sizes = element_of(view.type), list(map(number, cell))
    item = math.prod(cell) * size_of(type_)
    inner = ArrayView.row_major(view.fields[1] + view.fields[2] * item, sizes, type_)
    strides = [*(stride * item for stride in view.strides), *inner.strides]
    return ArrayView(inner.address, strides, type_), [*view.sizes, *sizes]


def _result(e: Emitter, op: Op, address: Expr, offset: Expr, *rest: Sequence[Expr]) -> Descriptor:
    numbers = (each for row in rest for each in row)
    return describe(e, form_of(op.results[0].type), address, offset, *numbers)


def slice_of(e: Emitter, op: Op) -> list[list[Expr]]:
    """Returns the offsets, sizes and strides that an op names."""
    names = ("static_offsets", "static_sizes", "static_strides")
    return [e.mixed(op, *pair) for pair in zip(names, op.operand_groups()[-3:], strict=True)]


def guard_slice(e: Emitter, part: Sequence[Sequence[Expr]], sizes: Sequence[Expr]) -> None:
    """Guards against a slice that is empty or does not lie within these sizes."""
    for first, count, step, size in zip(*part, sizes, strict=True):
        is_odd = compare("ge_u", count - 1, 2**31), compare("ge_u", step - 1, 2**31)
        ends = (first, first + (count - 1) * step)
        e.code.guard(*is_odd, *(compare("ge_u", end, size) for end in ends))


@rule("memref.subview")
def subview(e: Emitter, op: Op) -> Held:
    source, part = view_of(e, op.operands[0]), slice_of(e, op)
    (offsets, sizes, steps), kept = part, kept_dimensions(e.compiler.sites[op])
    guard_slice(e, part, source.sizes)
    offset = sum((at * n for at, n in zip(offsets, source.strides, strict=True)), source.fields[2])
    strides = [source.strides[dim] * steps[dim] for dim in kept]
    return _result(e, op, source.fields[1], offset, [sizes[dim] for dim in kept], strides)


@rule("memref.reinterpret_cast")
def reinterpret_cast(e: Emitter, op: Op) -> Held:
    (offset,), sizes, strides = slice_of(e, op)
    return _result(e, op, view_of(e, op.operands[0]).fields[1], offset, sizes, strides)


@rule("memref.cast", "memref.memory_space_cast")
def cast(e: Emitter, op: Op) -> Held:
    return describe(e, form_of(op.results[0].type), *view_of(e, op.operands[0]).fields[1:])


@rule("memref.transpose")
def transpose(e: Emitter, op: Op) -> Held:
    source = view_of(e, op.operands[0])
    order = [result.value for result in op.attributes["permutation"].results]
    rows = ([row[dim] for dim in order] for row in (source.sizes, source.strides))
    return _result(e, op, *source.fields[1:3], *rows)


@rule("memref.assume_alignment")
def assume_alignment(e: Emitter, op: Op) -> Held:
    view = view_of(e, op.operands[0])
    guard_alignment(e, op, elements_of(view)[0].address)
    return view


def guard_alignment(e: Emitter, op: Op, address: Expr) -> None:
    if (alignment := op.attributes.get("alignment") or 1) > 1:
        e.code.guard(compare("ne", Expr(f"(i64.and {address} {number(alignment - 1)})"), 0))


@rule("memref.extract_strided_metadata")
def strided_metadata(e: Emitter, op: Op) -> list[Held]:
    _, address, *numbers = view_of(e, op.operands[0]).fields
    return [_result(e, op, address, number(0)), *numbers]


@rule("memref.extract_aligned_pointer_as_index")
def aligned_pointer(e: Emitter, op: Op) -> Held:
    address: Expr = view_of(e, op.operands[0]).fields[1]
    return address


@rule("memref.dim", "tensor.dim")
def dim(e: Emitter, op: Op) -> Held:
    whole, axis = e[op.operands[0]], e.index(op.operands[1])
    sizes = (view_of(e, whole) if isinstance(whole, Descriptor) else whole).sizes
    e.code.guard(compare("ge_u", axis, len(sizes)))
    size = number(0)
    for at, each in enumerate(sizes):
        size = choose(compare("eq", axis, at), each, size)
    return size


def _dense(e: Emitter, op: Op, address: Expr, dynamic: Sequence[Value]) -> Descriptor:
    rest = iter(dynamic)
    sizes = e.indices([next(rest) if n is None else n for n in form_of(op.results[0].type).shape])
    strides = [product(sizes[axis + 1 :]) for axis in range(len(sizes))]
    return _result(e, op, address, number(0), sizes, strides)


@rule("vector.type_cast", "memref.view")
def view(e: Emitter, op: Op) -> Held:
    source, *numbers = op.operands
    first = elements_of(view_of(e, source))[0].address
    return _dense(e, op, sum(e.indices(numbers[:1]), first), numbers[1:])


@rule("memref.expand_shape")
def expand_shape(e: Emitter, op: Op) -> Held:
    source, sizes = view_of(e, op.operands[0]), e.mixed(op, "static_output_shape", op.operands[1:])
    strides = [number(1)] * len(sizes)
    groups = op.attributes["reassociation"]
    for group, size, stride in zip(groups, source.sizes, source.strides, strict=True):
        e.code.guard(compare("ne", product(sizes[dim] for dim in group), size))
        for dim in group:
            strides[dim] = stride * product(sizes[dim + 1 : group[-1] + 1])
    return _result(e, op, *source.fields[1:3], sizes, strides)


@rule("memref.collapse_shape")
def collapse_shape(e: Emitter, op: Op) -> Held:
    source, sizes, strides = view_of(e, op.operands[0]), [], []
    groups = zip(op.attributes["reassociation"], form_of(op.results[0].type).strides, strict=True)
    for group, static in groups:
        stride = source.strides[group[0]]
        for dim in group[1:]:
            stride = choose(compare("eq", source.sizes[dim], 1), stride, source.strides[dim])
        sizes.append(product(source.sizes[dim] for dim in group))
        strides.append(stride if static is None else number(static))
    return _result(e, op, *source.fields[1:3], sizes, strides)


@rule("llvm.getelementptr")
def address(e: Emitter, op: Op) -> Held:
    fixed, scales = address_steps(op)

    def add(base: Expr, *indices: Expr) -> Expr:
        if base.is_wide:
            raise Unsuited
        e.code.guard(*(each.note for each in (base, *indices)))
        if "nuw" in promises_of(op):
            e.code.guard(*(compare("lt_s", index, 0) for index in (*indices, number(fixed))))
        steps = (read_signed(index) * scale for index, scale in zip(indices, scales, strict=True))
        return replace(sum(steps, base + fixed), note="")

    return map_elements(e, op, add)
